"""Rewriting dialect as the standard language, and translating through it."""
