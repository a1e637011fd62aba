"""What Mem0's API means in our terms. `memories.api.mem0` is its entrance."""
