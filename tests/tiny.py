"""A real BERT with random weights, small enough to train in a second."""

import string


def tiny_bert(folder, hidden=32):
    import torch
    import transformers

    letters = string.ascii_lowercase + "äöü"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    tokenizer = transformers.BertTokenizer(
        {piece: at for at, piece in enumerate(pieces)}, strip_accents=False
    )
    torch.manual_seed(0)
    sizes = {
        "hidden_size": hidden,
        "intermediate_size": hidden,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(
        folder
    )
    tokenizer.save_pretrained(folder)
    return str(folder)
