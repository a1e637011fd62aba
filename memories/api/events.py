"""Replies that are server-sent events."""

from collections.abc import Iterable

from django.http import StreamingHttpResponse

from memories.api.edge import Error, ErrorDetail
from memories.errors import JevMemoryError
from memories.services.store.snapshot import to_json

EVENTS = "text/event-stream"
EVENT = {"type": "object", "properties": {"data": {"type": "string"}}, "required": ["data"]}


def event_stream(events: Iterable[bytes], headers: dict[str, str] | None = None) -> StreamingHttpResponse:
    unbuffered = {"content-type": EVENTS, "Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingHttpResponse(events, headers=unbuffered | (headers or {}))


def event(data: object) -> bytes:
    # Many readers of lines break at these too.
    line = to_json(data).replace("\u2028".encode(), rb"\u2028").replace("\u2029".encode(), rb"\u2029")
    return b"data: " + line.replace("\x85".encode(), rb"\u0085") + b"\n\n"


def error_event(error: JevMemoryError) -> bytes:
    return event(Error(ErrorDetail(error.code, str(error))))
