"""Thin wrappers that put the scorer into other tools' pipelines."""
