"""The `jevmemory-mcp` server."""
