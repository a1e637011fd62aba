"""One action on any number of facts, as the dashboard and the admin offer it."""

from collections.abc import Iterable
from functools import partial
from typing import Literal, NamedTuple
from uuid import UUID

from django.template.defaultfilters import pluralize

from memories.errors import Conflict
from memories.models import Memory, Status
from memories.services.base.access import Access
from memories.services.base.inputs import Input, Moment, Tags
from memories.services.forgetting import forget_all
from memories.services.store import editing
from memories.services.store.batches import Applied, Step, apply_to_all
from memories.services.store.change import Change


class BulkAction(Input):
    do: Literal["pin", "unpin", "evict", "restore", "store", "reject", "tag", "expire", "forget"]
    tags: Tags = []
    expires_at: Moment | None = None


class Outcome(NamedTuple):
    message: str
    change_id: UUID | None  # None when there is nothing to undo


def apply_action(access: Access, action: BulkAction, memory_ids: Iterable[UUID]) -> Outcome:
    if action.do == "forget":
        return Outcome(f"Forgot {_facts(forget_all(access, memory_ids))}.", None)
    steps: dict[str, tuple[str, Step]] = {
        "pin": ("Pinned", partial(editing.set_pinned, pinned=True)),
        "unpin": ("Unpinned", partial(editing.set_pinned, pinned=False)),
        "evict": ("Evicted", editing.evict),
        "restore": ("Restored", partial(_restore_if, status=Status.EVICTED)),
        "store": ("Stored", partial(_restore_if, status=Status.REJECTED)),
        "reject": ("Rejected", editing.reject),
        "tag": ("Tagged", partial(editing.add_tags, tags=action.tags)),
        "expire": ("Set the expiry of", partial(editing.set_expiry, expires_at=action.expires_at)),
    }
    verb, step = steps[action.do]
    applied = apply_to_all(access, memory_ids, step)
    return Outcome(summary(verb, applied), applied.change_id if applied.changed else None)


def summary(verb: str, applied: Applied) -> str:
    """Say what was done and what was skipped. If every fact refused, that is a failure."""
    if not applied.changed:
        if applied.refusals:
            raise Conflict(" ".join(applied.refusals))
        return "Nothing needed changing."
    skipped = [f"Skipped {_facts(count)}: {reason}" for reason, count in applied.refusals.items()]
    return " ".join([f"{verb} {_facts(applied.changed)}.", *skipped])


def names_from(text: str) -> list[str]:
    """Tags or user ids, as a person types them: separated by commas."""
    return [name.strip() for name in text.split(",") if name.strip()]


def _restore_if(change: Change, memory: Memory, status: Status) -> None:
    """Restoring a mix of facts must not also store the rejected ones, which would teach the write gate."""
    if memory.status == status:
        editing.restore(change, memory)


def _facts(count: int) -> str:
    return f"{count:,} fact{pluralize(count)}"
