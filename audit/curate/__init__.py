"""Act on an audit: filter, rebalance and check."""
