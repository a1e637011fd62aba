"""The `jevmemory-hook` command for Claude Code.

It starts afresh for every prompt, so it imports only quick parts of the standard library, and never httpx.
"""
