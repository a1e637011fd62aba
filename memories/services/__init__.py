"""The gates and every other action. The names here are the interface for Django projects."""

from memories.services.base.access import Access
from memories.services.base.inputs import Candidate
from memories.services.curation.facts import replace, restore, set_pinned, update
from memories.services.forgetting import erase, forget
from memories.services.gates.evict import compact
from memories.services.gates.retrieve import select
from memories.services.gates.write import remember, remember_many
from memories.services.store.reading import get_memory, list_memories, profile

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
