"""Variant pairs, their groups, and the matcher that finds them in text."""
