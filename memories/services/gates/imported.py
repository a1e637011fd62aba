"""What a fact from a file may do to others. Any other fact is as new as its time says."""

from memories.models import Memory
from memories.models.memory import ImportedAs


def may_outdate(newer: Memory, older: Memory) -> bool:
    """Whether `newer` is known to be the later of the two. If not, it can only flag `older`."""
    if not newer.imported_as:
        return True
    if _stand_together(newer, older):
        return newer.imported_as == ImportedAs.UNDATED_ROW
    return newer.occurred_at is not None


def have_other_subjects(newer: Memory, older: Memory) -> bool:
    """Lines under two headings of one document say nothing about each other."""
    is_note = newer.imported_as == ImportedAs.NOTE
    return is_note and newer.lead_in != older.lead_in and _stand_together(newer, older)


def _stand_together(one: Memory, other: Memory) -> bool:
    """Whether both came in one file of one import, with the same date or none."""
    fields = ("imported_as", "source", "created_at", "occurred_at")
    return all(getattr(one, name) == getattr(other, name) for name in fields)
