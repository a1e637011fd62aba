"""What recent selects returned, and how much work each gate did."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from time import time
from typing import Any, NamedTuple

import orjson
from django.db import transaction
from django.db.models import Count, Max, Sum
from django.utils import timezone

from memories.buffer import Buffer
from memories.judges.base import State, Usage
from memories.models import Owner, Space, Tombstone
from memories.models.activity import SHARED, CompactionRun, Tally, Trace
from memories.models.chunks import in_chunks
from memories.models.conversations import PassageRemoval
from memories.models.journal import Activity
from memories.models.prepared import write_rows
from memories.screening import mask_secrets
from memories.search import content_text
from memories.services.base.access import Access
from memories.services.base.inputs import SelectRequest
from memories.services.base.telemetry.tallies import Call, add_to_tallies

KEPT = timedelta(days=7)
ACTIVITIES_KEPT = timedelta(days=30)
TALLIES_KEPT = timedelta(days=90)
MOST_PER_SPACE = 500_000
MOST_BYTES_PER_SPACE = 256 * 2**20
ROW_BYTES = 200
DROPPED_AT_ONCE = 2_000
MOST_QUEUED = 4_000
STATE_CHARACTERS = 8_000
MOST_EXPLAINED = 10
REPLAYED_OPTIONS = {
    "token_budget",
    "limit",
    "min_score",
    "tags",
    "metadata",
    "scope",
    "as_of",
    "exhaustive",
    "max_questions_per_call",
    "heading",
}


class Explanation(NamedTuple):
    reasons: Mapping[str, str]
    signals: dict[str, Any]  # of the best facts, selected or dropped
    dropped: list[tuple[str, float]]  # the best of them


class Selected(NamedTuple):
    actor: str
    owners: list[Owner]  # at the revisions that the select saw
    request: SelectRequest
    is_cut: bool
    scores: list[tuple[str, float]]
    dropped: int
    degraded: bool
    explanation: Explanation


def count(access: Access, user_id: str | None, gate: Tally.Gate, usage: Usage, ms: float) -> None:
    _buffer.add((Call(access.space.pk, access.reader(user_id), gate, time(), usage, ms), None))


def record(
    access: Access,
    request: SelectRequest,
    owners: list[Owner],
    *,
    scores: list[tuple[str, float]],
    dropped: int,
    explanation: Explanation,
    degraded: bool,
    usage: Usage,
    ms: float,
    prompt_tokens: int,
    saved_tokens: int,
) -> None:
    user_id = access.reader(request.user_id)
    # Without a row for the user, there is nothing by which erasing them could find the trace.
    if not owners or owners[0].user_id != user_id:
        return
    call = Call(access.space.pk, user_id, Tally.Gate.RETRIEVE, time(), usage, ms, prompt_tokens, saved_tokens)
    ending = _ending(request.state)
    if is_cut := ending is not request.state:
        request = request.model_copy(update={"state": ending})
    _buffer.add(
        (call, Selected(access.actor, owners, request, is_cut, scores, dropped, degraded, explanation))
    )


def _ending(state: State) -> State:
    """The end of a long state. It is cut again after masking, which drops any secret that this cut split."""
    most = 2 * STATE_CHARACTERS
    if isinstance(state, str):
        return state if len(state) <= most else state[-most:]
    if len(orjson.dumps(state)) <= most:
        return state
    if isinstance(state, list) and len(state) > 1:
        return _ending(state[len(state) // 2 :])
    last = state[0] if isinstance(state, list) else state
    said = content_text(last.get("content")) if isinstance(last, dict) and "role" in last else ""
    # Anything else stays JSON, since a field's name may be what gives a secret away.
    return (said or orjson.dumps(last).decode())[-most:]


def _write(events: list[tuple[Call, Selected | None]]) -> None:
    # Masking a state is slow, so it is done before the users are locked.
    _save([(call, selected, selected and _trace(call, selected)) for call, selected in events])


_buffer = Buffer(_write, most=MOST_QUEUED)
flush = _buffer.flush


@transaction.atomic
def _save(events: list[tuple[Call, Selected | None, Trace | None]]) -> None:
    """Write under the users' locks, so that a forgetting comes wholly before this or wholly after it."""
    read = [owner for _, selected, _ in events if selected for owner in selected.owners]
    involved = Owner.objects.filter(
        space__in={call.space_id for call, _, _ in events},
        user_id__in={call.user_id for call, _, _ in events} | {owner.user_id for owner in read},
    )
    locked = {_name(owner): owner for owner in involved.select_for_update(skip_locked=True)}
    busy = set(involved.values_list("space_id", "user_id")) - locked.keys()
    forgotten, removed = _last_forgettings(read), _last_removals(read)

    def is_current(seen: Owner) -> bool:
        owner = locked.get(_name(seen))
        is_same = owner is not None and owner.created_at == seen.created_at
        has_lost_text = forgotten.get(seen.pk, 0) > seen.revision
        return is_same and not has_lost_text and removed.get(seen.pk, 0) <= seen.messages_revision

    calls, traces = [], []
    for call, selected, trace in events:
        name = (call.space_id, call.user_id)
        if name in busy or (selected and not busy.isdisjoint(map(_name, selected.owners))):
            _buffer.add((call, selected))
        elif name in locked and locked[name].created_at.timestamp() <= call.time:
            calls.append((locked[name], call))
            if selected and trace and all(map(is_current, selected.owners)):
                traces.append(trace)
    write_rows(traces)
    add_to_tallies(calls)


def _name(owner: Owner) -> tuple[int, str]:
    return owner.space_id, owner.user_id


def _last_forgettings(owners: list[Owner]) -> dict[int, int]:
    since = min((owner.revision for owner in owners), default=0)
    recent = Tombstone.objects.filter(owner__in={owner.pk for owner in owners}, revision__gt=since)
    return dict(recent.values_list("owner").annotate(Max("revision")))


def _last_removals(owners: list[Owner]) -> dict[int, int]:
    removals = PassageRemoval.objects.filter(owner__in={owner.pk for owner in owners})
    return dict(removals.values_list("owner", "revision"))


def _trace(call: Call, selected: Selected) -> Trace:
    state, _ = mask_secrets(selected.request.state)
    options, _ = mask_secrets(
        selected.request.model_dump(mode="json", include=REPLAYED_OPTIONS, exclude_defaults=True)
    )
    is_long_text = isinstance(state, str) and len(state) > STATE_CHARACTERS
    text = state[-STATE_CHARACTERS:] if isinstance(state, str) else orjson.dumps(state).decode()
    trace = Trace(
        space_id=call.space_id,
        owner_id=selected.owners[0].pk,
        actor=selected.actor,
        state=text.replace("\0", "\N{REPLACEMENT CHARACTER}"),
        is_cut=selected.is_cut or is_long_text,
        is_text=isinstance(state, str),
        options=options,
        details=_details(selected.explanation),
        also_from=[owner.user_id for owner in selected.owners[1:]] or None,
        selected=" ".join(f"{id_}:{score:.3f}" for id_, score in selected.scores),
        dropped=selected.dropped,
        prompt_tokens=call.prompt_tokens,
        degraded=selected.degraded,
        ms=call.ms,
        created_at=datetime.fromtimestamp(call.time, UTC),
    )
    varying = [trace.state, trace.options, trace.details, trace.also_from, trace.selected]
    trace.size = ROW_BYTES + len(orjson.dumps(varying))
    return trace


def _details(explanation: Explanation) -> dict[str, Any]:
    return {
        "reasons": {id_: why for id_, why in explanation.reasons.items() if why != "relevant"},
        "signals": {
            id_: [round(float(v), 2) for v in parts] for id_, parts in explanation.signals.items() if parts
        },
        "dropped": [[id_, round(score, 3)] for id_, score in explanation.dropped],
    }


def purge(owners: Iterable[Owner], *, before: datetime | None = None) -> None:
    """Drop every trace that read these users' facts: a state may quote or paraphrase any of them."""
    traces = Trace.objects.filter(created_at__lt=before) if before else Trace.objects.all()
    for owner in owners:
        traces.filter(owner=owner).delete()
        traces.filter(SHARED, space=owner.space_id, also_from__includes=owner.user_id).delete()


def purge_in_steps(owner: Owner) -> None:
    """Delete most of a user's traces beforehand, so that `purge` is quick under the user's lock."""
    for chunk in in_chunks(owner.traces.values_list("pk", flat=True)):
        Trace.objects.filter(pk__in=chunk).delete()


def prune() -> None:
    now = timezone.now()
    Trace.objects.filter(created_at__lt=now - KEPT).delete()
    for space in Space.objects.all():
        _drop_oldest(space)
    CompactionRun.objects.filter(created_at__lt=now - KEPT).delete()
    Activity.objects.filter(created_at__lt=now - ACTIVITIES_KEPT).delete()
    Tally.objects.filter(day__lt=now - TALLIES_KEPT).delete()


def _drop_oldest(space: Space) -> None:
    """Until the space is within both limits."""
    held = space.traces.aggregate(rows=Count("pk"), bytes=Sum("size", default=0))
    rows, size = held["rows"], held["bytes"]
    while rows > MOST_PER_SPACE or size > MOST_BYTES_PER_SPACE:
        dropped = []
        for pk, its_size in space.traces.order_by("pk").values_list("pk", "size")[:DROPPED_AT_ONCE]:
            if rows > MOST_PER_SPACE or size > MOST_BYTES_PER_SPACE:
                rows, size = rows - 1, size - its_size
                dropped.append(pk)
        if not dropped:
            return
        space.traces.filter(pk__lte=dropped[-1]).delete()
