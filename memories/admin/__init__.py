"""Django's admin, for bulk edits. Every change goes through the services."""

from memories.admin import conversations, facts, spaces

__all__ = ["conversations", "facts", "spaces"]
