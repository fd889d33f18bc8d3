"""The dialect gap of translation and speech systems, and what explains it."""
