"""Sources (paths, globs, URLs, the Hub, memory) to units to Arrow batches."""
