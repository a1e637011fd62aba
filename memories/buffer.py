"""Telemetry waits here, so that a request only appends and a background thread does the writing."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

Event = TypeVar("Event")


class Buffer(Generic[Event]):
    """Safe to share between threads. When full it drops its oldest event, so a stall never costs memory."""

    def __init__(self, write: Callable[[list[Event]], None], *, most: int) -> None:
        self._write = write
        self._events: deque[Event] = deque(maxlen=most)

    def add(self, event: Event) -> None:
        self._events.append(event)

    def flush(self) -> None:
        events = []
        with suppress(IndexError):  # another thread is flushing too
            for _ in range(len(self._events)):
                events.append(self._events.popleft())
        if events:
            self._write(events)
