"""Logs as JSON lines on standard error. Paths and exception messages can hold users' text, and stay out."""

import logging
import sys
import threading
import time
import traceback
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

from memories.buffer import Buffer

OUR_LOGGERS = ("memories", "jevmemory_site")
WRITE_EVERY_SECONDS = 0.2

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
_access = logging.getLogger("jevmemory_site.requests")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _message(record),
            "request_id": request_id.get(),
        }
        if record.exc_info and record.exc_info[1]:
            line["errors"] = _errors(record.exc_info[1])
        return orjson.dumps({name: value for name, value in line.items() if value}).decode()


def _message(record: logging.LogRecord) -> str:
    if record.name.startswith(OUR_LOGGERS):
        return record.getMessage()
    if record.name.startswith(("django.request", "django.security")):
        return "The request failed"
    # Other libraries put what they were handling in the arguments, or in a traceback below.
    return str(record.msg).partition("\n")[0]


def _errors(error: BaseException | None) -> list[dict[str, Any]]:
    """The error and its causes, each with its type, its code and where it was raised."""
    described: list[dict[str, Any]] = []
    while error is not None and len(described) < 5:
        codes = (getattr(error, name, None) for name in ("sqlstate", "sqlite_errorname", "errno"))
        frames = traceback.walk_tb(error.__traceback__)
        described.append(
            {
                "type": f"{type(error).__module__}.{type(error).__qualname__}",
                "code": next(filter(None, codes), None),
                "stack": [f"{frame.f_globals.get('__name__')}:{line}" for frame, line in frames],
            }
        )
        error = error.__cause__ or error.__context__
    return described


def note_request(endpoint: str, status: int, ms: float, space: str | None) -> None:
    """Queue the request's line. `logging` would take ten times as long, and wait for the write."""
    if _access.isEnabledFor(logging.INFO):
        _requests.add(
            {
                "time": datetime.now(UTC),
                "level": "info",
                "message": endpoint,
                "request_id": request_id.get(),
                "status": status,
                "ms": round(ms, 2),
                "space": space,
            }
        )


def _write(requests: list[dict[str, Any]]) -> None:
    # A line at a time, since only a short write is safe from the other workers' writes.
    with suppress(OSError):
        for request in requests:
            sys.stderr.write(orjson.dumps(request).decode() + "\n")


_requests = Buffer(_write, most=10_000)
write_requests = _requests.flush


def keep_writing_requests() -> None:
    while True:
        time.sleep(WRITE_EVERY_SECONDS)
        write_requests()


def log_thread_failure(failure: threading.ExceptHookArgs) -> None:
    logging.getLogger(__name__).error("A thread failed", exc_info=failure.exc_value)
