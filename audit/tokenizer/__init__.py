"""Tokenizers: loading, exact token counts, fertility and vocabulary extension."""
