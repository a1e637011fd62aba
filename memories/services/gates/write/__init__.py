"""The write gate: is this fact durable, and what does it supersede?"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from memories import limits
from memories.errors import LimitExceeded
from memories.judges.base import State, Usage
from memories.models.activity import Tally
from memories.services.base.access import Access
from memories.services.base.inputs import Candidate
from memories.services.base.stopwatch import Stopwatch
from memories.services.base.telemetry import traces
from memories.services.gates.reading import Understanding
from memories.services.gates.write.admission import Remembered, admit
from memories.services.gates.write.drafts import Draft, draft_all
from memories.services.gates.write.judging import judge_drafts
from memories.services.gates.write.lookup import look_up
from memories.services.store.change import changing

__all__ = ["Remembered", "RememberedBatch", "admit", "prepare", "remember", "remember_many"]


@dataclass(frozen=True)
class RememberedBatch:
    results: list[Remembered]
    usage: Usage
    ms: float


def remember(
    access: Access,
    text: str,
    *,
    user_id: str | None = None,
    lead_in: str | None = None,
    speaker: str | None = None,
    kind: str | None = None,
    scope: str | None = None,
    state: State | None = None,
    pin: bool = False,
    force: bool = False,
    key: str | None = None,
    tags: list[str] | None = None,
    metadata: dict[str, Any] | None = None,
    source: str | None = None,
    occurred_at: datetime | str | None = None,
    expires_at: datetime | str | None = None,
) -> Remembered:
    """Offer one text. `Candidate` describes the arguments."""
    candidate = Candidate.parse(
        text=text,
        user_id=user_id,
        lead_in=lead_in,
        speaker=speaker,
        kind=kind,
        scope=scope,
        state=state,
        pin=pin,
        force=force,
        key=key,
        tags=tags,
        metadata=metadata,
        source=source,
        occurred_at=occurred_at,
        expires_at=expires_at,
    )
    return remember_many(access, [candidate]).results[0]


def remember_many(
    access: Access, candidates: Sequence[Candidate], *, dry_run: bool = False
) -> RememberedBatch:
    """Offer texts as if one by one, but store all of them or none."""
    stopwatch = Stopwatch()
    drafts, usage = prepare(access, candidates)
    with changing(access, {draft.user_id for draft in drafts}, dry_run=dry_run) as change:
        results = admit(change, drafts)
    ms = stopwatch.ms()
    for result in results:
        result.ms = ms
    if len(results) == 1:
        results[0].usage = usage
    if drafts:
        traces.count(access, drafts[0].user_id, Tally.Gate.WRITE, usage, ms)
    return RememberedBatch(results, usage, ms)


def prepare(
    access: Access, candidates: Sequence[Candidate], *, captured: Sequence[Understanding] | None = None
) -> tuple[list[Draft], Usage]:
    """Do the slow part of a write, which must stay outside the transaction that `admit` runs in.

    Spans of a message were read with the rest of it, and come with what the reader made of each.
    """
    access.require_write()
    if len(candidates) > limits.BATCH_ITEMS:
        raise LimitExceeded(f"A batch may hold at most {limits.BATCH_ITEMS:,} items.")
    drafts = draft_all(access, candidates, captured)
    look_up(access, drafts)
    return drafts, judge_drafts(access.space, drafts)
