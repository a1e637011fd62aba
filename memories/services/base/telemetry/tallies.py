"""Daily totals of the gates' work."""

from datetime import UTC, datetime
from typing import NamedTuple

from memories.judges.base import Usage
from memories.models import Owner
from memories.models.activity import Tally

TOTALS = ["requests", "ms", "judge_calls", "judge_tokens", "prompt_tokens", "saved_tokens"]


class Call(NamedTuple):
    space_id: int
    user_id: str
    gate: Tally.Gate
    time: float
    usage: Usage
    ms: float
    prompt_tokens: int = 0
    saved_tokens: int = 0


def add_to_tallies(calls: list[tuple[Owner, Call]]) -> None:
    """Add the calls to their users' daily totals. The caller holds those users' locks."""
    keys = [
        (owner.pk, datetime.fromtimestamp(call.time, UTC).date(), call.gate.value) for owner, call in calls
    ]
    stored = Tally.objects.filter(owner__in={key[0] for key in keys}, day__in={key[1] for key in keys})
    rows = stored.values("space_id", "owner_id", "day", "gate", *TOTALS)
    tallies = {(row["owner_id"], row["day"], row["gate"]): Tally(**row) for row in rows}
    for key, (_, call) in zip(keys, calls, strict=True):
        if key not in tallies:
            tallies[key] = Tally(space_id=call.space_id, owner_id=key[0], day=key[1], gate=key[2])
        tally = tallies[key]
        tally.requests += 1
        tally.ms += call.ms
        tally.judge_calls += call.usage.calls
        tally.judge_tokens += call.usage.total_tokens
        tally.prompt_tokens += call.prompt_tokens
        tally.saved_tokens += call.saved_tokens
    Tally.objects.bulk_create(
        tallies.values(), update_conflicts=True, unique_fields=["owner", "day", "gate"], update_fields=TOTALS
    )
