"""The gates and every other action. The names here are the interface for Django projects."""

from memories.services.access import Access
from memories.services.evict import compact
from memories.services.facts.curation import replace, restore, set_pinned, update
from memories.services.facts.forgetting import erase, forget
from memories.services.facts.reading import get_memory, list_memories, profile
from memories.services.inputs import Candidate
from memories.services.retrieve import select
from memories.services.write import remember, remember_many

__all__ = [
    "Access",
    "Candidate",
    "compact",
    "erase",
    "forget",
    "get_memory",
    "list_memories",
    "profile",
    "remember",
    "remember_many",
    "replace",
    "restore",
    "select",
    "set_pinned",
    "update",
]
