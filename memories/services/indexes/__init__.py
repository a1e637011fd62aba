"""What each process keeps of users' rows in memory, and how it stays current."""

from memories.services.indexes.cache import sweep

__all__ = ["sweep"]
