"""The generation study: questions, the chat client, model servers and results."""
