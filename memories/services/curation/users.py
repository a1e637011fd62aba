"""Erasing a user by hand."""

from memories.services import forgetting
from memories.services.base.access import Access
from memories.services.curation import activity
from memories.services.curation.choice import counted


def erase_user(access: Access, user_id: str | None = None) -> str:
    """Erase them, list it among the space's activity, and say what went."""
    erased = forgetting.erase(access, user_id)
    went = f"{counted(erased.facts, 'fact')} and {counted(erased.conversations, 'conversation')}"
    activity.note(access, f"Erased a user, with {went}.")
    return went
