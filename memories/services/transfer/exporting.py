"""Exporting, a page at a time: memory stays constant, and a slow download holds no database snapshot open."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

from django.http import StreamingHttpResponse
from django.utils import timezone
from pydantic import Field

from memories.errors import InvalidInput
from memories.formats import writing
from memories.models import Memory, Owner, Review
from memories.models.conversations import Capture, Conversation
from memories.models.fields import at_offset
from memories.services.base.access import Access
from memories.services.base.inputs import Input, Name
from memories.services.base.paging import every_page
from memories.services.conversations.history.reading import message_snapshot
from memories.services.store.snapshot import Fact, optional_id, snapshot

ROWS_PER_PAGE = 500
LARGE_ROWS_PER_PAGE = 25  # a message may be several megabytes
BYTES_PER_CHUNK = 64 * 1024
FACT_COLUMNS = [
    *(field.name for field in fields(Fact) if field.name not in {"user_id", "superseded_by"}),
    *("superseded_by_id", "edited_into_id", "position", "for_every_reply", "is_dated", "utc_offset"),
    *("forget_at", "imported_as"),
]
CONVERSATION_FIELDS = (
    *("session_id", "scope", "title", "metadata", "token_threshold", "archived"),
    *("summary", "created_at", "updated_at"),
)
Records = Iterator[dict[str, Any]]


class ExportOptions(Input):
    format: Literal["jsonl", "jev-memory", "csv"] = "jsonl"
    user_id: Name | None = Field(
        None, description="Only this user. Otherwise the key's user, or the whole space."
    )


@dataclass(frozen=True)
class Export:
    chunks: Iterator[bytes]
    content_type: str
    filename: str

    def as_download(self) -> StreamingHttpResponse:
        headers = {
            "Content-Disposition": f'attachment; filename="{self.filename}"',
            "Cache-Control": "no-store",
        }
        return StreamingHttpResponse(self.chunks, content_type=self.content_type, headers=headers)


def export(access: Access, *, format: str = "jsonl", user_id: str | None = None) -> Export:
    """Without `user_id`, the key's user or the whole space. Rows are read as `chunks` is."""
    request = ExportOptions.parse(format=format, user_id=user_id)
    owners = Owner.objects.filter(space=access.space)
    if request.user_id or access.bound_user:
        owners = owners.filter(user_id=access.reader(request.user_id))
    elif request.format == "jev-memory" and owners.filter(active_count__gt=0)[1:].exists():
        raise InvalidInput("user_id: required, since a jev-memory file cannot tell users apart.")
    form = EXPORT_FORMATS[request.format]
    rows = every_page(owners, ["user_id"], ROWS_PER_PAGE)
    records = (record for page in rows for owner in page for record in form.records(owner))
    return Export(
        _in_chunks(form.write(records)), form.content_type, f"{access.space.name}-memories.{form.suffix}"
    )


def _in_chunks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    chunk = bytearray()
    for piece in pieces:
        chunk += piece
        if len(chunk) >= BYTES_PER_CHUNK:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


def _fact_pages(owner: Owner) -> Iterator[list[Any]]:
    return every_page(
        Memory.objects.filter(owner=owner).values_list(*FACT_COLUMNS, named=True), ["position"], ROWS_PER_PAGE
    )


def _fields_of(shown: Any) -> dict[str, Any]:
    """Like `asdict`, without its slow deep copy."""
    return {name: getattr(shown, name) for name in shown.__dataclass_fields__}


def _record(row: Any, owner: Owner) -> dict[str, Any]:
    """Unlike a reply, it keeps the speaker's clock, and names no kind that is still to be judged."""
    occurred_at = row.occurred_at and at_offset(row.occurred_at, row.utc_offset)
    return _fields_of(snapshot(row, owner.user_id)) | {"kind": row.kind or None, "occurred_at": occurred_at}


def _facts(owner: Owner) -> Records:
    return (_record(row, owner) for page in _fact_pages(owner) for row in page)


def _current_facts(owner: Owner) -> Records:
    """jev-memory knows no status or expiry, and would use whatever its file holds."""
    now = timezone.now()
    for fact in _facts(owner):
        if fact["status"] == "active" and (
            fact["pinned"] or not fact["expires_at"] or fact["expires_at"] > now
        ):
            yield fact


def _everything(owner: Owner) -> Records:
    for page in _fact_pages(owner):
        cases = _cases_of([row.id for row in page])
        for row in page:
            links = {"edited_into": optional_id(row.edited_into_id), "reviews": cases[row.id]}
            traits = {"for_every_reply": row.for_every_reply, "is_dated": row.is_dated}
            traits |= {"forget_at": row.forget_at, "imported_as": row.imported_as or None}
            yield {"type": "memory", **_record(row, owner), **traits, **links}
    for page in every_page(owner.conversations.all(), ["public_id"], LARGE_ROWS_PER_PAGE):
        for conversation in page:
            yield from _transcript(conversation, owner)


def _transcript(conversation: Conversation, owner: Owner) -> Records:
    yield {
        "type": "conversation",
        "id": conversation.public_id,
        "user_id": owner.user_id,
        **{name: getattr(conversation, name) for name in CONVERSATION_FIELDS},
        "summarized_up_to_message_id": conversation.last_summarised_id or None,
    }
    for page in every_page(conversation.messages.all(), ["position"], LARGE_ROWS_PER_PAGE):
        captured = defaultdict(list)
        for capture in Capture.objects.filter(message__in=page).order_by("memory__position"):
            captured[capture.message_id].append(str(capture.memory_id))
        for message in page:
            yield {
                "type": "message",
                "conversation_id": conversation.public_id,
                "user_id": owner.user_id,
                **_fields_of(message_snapshot(message)),
                "timestamp": message.local_timestamp,
                **({"extras": message.extras} if message.extras else {}),
                "withheld": message.withheld,
                "captured": captured[message.pk],
            }


def _cases_of(memory_ids: list[Any]) -> dict[Any, list[dict[str, Any]]]:
    cases = defaultdict(list)
    for review in Review.objects.filter(memory__in=memory_ids).order_by("kind", "cause"):
        case = {name: getattr(review, name) for name in ("kind", "cause", "score", "threshold", "reason")}
        case |= {"other": optional_id(review.other_id), "settled": review.settled_in is not None}
        cases[review.memory_id].append(case)
    return cases


class Format(NamedTuple):
    records: Callable[[Owner], Records]
    write: Callable[[Records], Iterator[bytes]]
    content_type: str
    suffix: str


EXPORT_FORMATS = {
    "jsonl": Format(_everything, writing.write_jsonl, "application/x-ndjson", "jsonl"),
    "jev-memory": Format(_current_facts, writing.write_jev_memory, "application/json", "json"),
    "csv": Format(_facts, writing.write_csv, "text/csv; charset=utf-8", "csv"),
}
