"""What the neural parts share: pretrained models, the training loop and saved models."""
