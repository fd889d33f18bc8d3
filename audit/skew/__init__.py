"""The scan: its measure, its statistics and its results."""
