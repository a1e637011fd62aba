from typing import NamedTuple

from django.urls import reverse


class Section(NamedTuple):
    name: str  # of its address, and of its icon
    label: str
    key: str  # pressed after `g`
    group: str


SECTIONS = [
    Section("overview", "Overview", "o", "Memory"),
    Section("users", "Users", "u", "Memory"),
    Section("facts", "Facts", "f", "Memory"),
    Section("review", "Review", "r", "Memory"),
    Section("conversations", "Conversations", "v", "Memory"),
    Section("preview", "Preview", "p", "Gates"),
    Section("traces", "Traces", "t", "Gates"),
    Section("compaction", "Compaction", "c", "Gates"),
    Section("thresholds", "Thresholds", "h", "Gates"),
    Section("corrections", "Corrections", "l", "Gates"),
    Section("activity", "Activity", "a", "Space"),
    Section("transfer", "Import and export", "i", "Space"),
    Section("keys", "Keys and access", "k", "Space"),
]


def section_at(path: str) -> Section:
    """The overview is at the root, so it is what remains when no other section matches."""
    return next((s for s in SECTIONS[1:] if path.startswith(reverse(f"memories:{s.name}"))), SECTIONS[0])
