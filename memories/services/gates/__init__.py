"""The three gates: write, retrieve and evict."""
