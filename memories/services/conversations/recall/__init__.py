"""Finding what a user said earlier: in the passages of their messages, and optionally in Mem0."""
