from typing import Annotated
from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router
from pydantic import Field

from memories import limits
from memories.api.edge import Request, query_of, replies, reply
from memories.errors import LimitExceeded
from memories.services.base.inputs import Candidate, CompactRequest, Input, ListRequest, SelectRequest
from memories.services.curation.compactions import CompactionStatus, compaction_status, start_compaction
from memories.services.gates import evict
from memories.services.gates.evict import Compaction
from memories.services.gates.retrieve import Selection, select_for
from memories.services.gates.write import Remembered, RememberedBatch, remember_many
from memories.services.store import reading

router = Router(tags=["gates"])


class Batch(Input):
    items: Annotated[list[Candidate], Field(max_length=limits.BATCH_ITEMS)]


@router.post("/select", response=replies(Selection))
def select(request: Request, body: SelectRequest) -> HttpResponse:
    """The retrieve gate: the facts that fit this turn and this token budget."""
    return reply(select_for(request.auth, body))


@router.post("/memories", response=replies(Remembered))
def remember(request: Request, body: Candidate) -> HttpResponse:
    """The write gate: store a text verbatim if it is a durable fact."""
    return reply(remember_many(request.auth, [body]).results[0])


# Ninja needs the methods of one path on one router.
@router.get("/memories", response=replies(reading.FactPage), tags=["memories"])
def list_memories(request: Request, query: Query[ListRequest]) -> HttpResponse:
    """A user's facts, oldest first."""
    query = ListRequest.parse(**query_of(request, "tag"))
    return reply(reading.list_memories(request.auth, **dict(query)))


@router.post("/memories/batch", response=replies(RememberedBatch))
def remember_batch(request: Request, body: Batch) -> HttpResponse:
    """The write gate for many texts, as if sent one by one. On any error, none is stored."""
    return reply(remember_many(request.auth, body.items))


@router.post("/compact", response=replies(Compaction))
def compact(request: Request, body: CompactRequest = CompactRequest()) -> HttpResponse:  # noqa: B008
    """The evict gate: evict stale facts and flag doubtful ones."""
    Input.parse(**query_of(request))  # so that `?dry_run=true` cannot start a real run
    if len(evict.uncompared(request.auth, body.user_id)) > limits.COMPACTED_AT_ONCE:
        raise LimitExceeded(
            f"More than {limits.COMPACTED_AT_ONCE:,} facts have yet to be compared. "
            "Compact them in the background, with POST /compactions."
        )
    return reply(evict.compact(request.auth, **dict(body)))


@router.post("/compactions", response=replies(CompactionStatus, 202))
def compact_in_background(request: Request, body: CompactRequest = CompactRequest()) -> HttpResponse:  # noqa: B008
    """The evict gate in the background, for a store of any size. It outlives a restart."""
    Input.parse(**query_of(request))
    return reply(start_compaction(request.auth, body), 202)


@router.get("/compactions/{id}", response=replies(CompactionStatus))
def get_compaction(request: Request, id: UUID) -> HttpResponse:
    """Its progress and, once its `state` is `done`, the ids of what it evicted and flagged."""
    return reply(compaction_status(request.auth, id))
