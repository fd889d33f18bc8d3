"""Dialect identification, augmentation, and the intent and slot model."""
