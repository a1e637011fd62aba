"""What a file holds, whatever its format. `where` locates a record for a person, such as "line 12"."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

EXPORT_FORMAT = "jevmemory"
EXPORT_VERSION = 2
STATUSES = ("active", "evicted", "rejected")
MAX_RECORDS = 1_000_000
KINDS = ("fact", "rule", "safety", "event")


class Unreadable(Exception):
    """One record cannot be read. The message says why, and never quotes the record."""


@dataclass(slots=True)
class FactRecord:
    where: str
    text: str
    user_id: str | None = None
    id: str | None = None
    status: str = "active"
    pinned: bool = False
    key: str | None = None
    tags: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    source: str | None = None
    superseded_by: str | None = None
    occurred_at: datetime | None = None
    expires_at: datetime | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    lead_in: str | None = None
    speaker: str | None = None
    kind: str | None = None
    scope: str | None = None  # when it is None, but not when it is empty, the metadata may name one
    for_every_reply: bool | None = None
    is_dated: bool | None = None
    true_until: datetime | None = None
    forget_at: datetime | None = None
    imported_as: str | None = None
    durability: float | None = None
    eviction_score: float | None = None
    edited_into: str | None = None
    reviews: tuple[Any, ...] = ()
    # It comes from our own export: the gates have ruled on it, and their verdicts came with it.
    judged: bool = False
    # A person chose to keep it, where another product would have filled its store by itself.
    curated: bool = False
    # It stands in a document. Unlike a later row of a table, a later note corrects nothing.
    is_note: bool = False
    account: str | None = None  # in the product that it comes from


@dataclass(slots=True)
class Transcript:
    """A conversation. Its messages have the fields that the API takes."""

    where: str
    id: str
    user_id: str | None = None
    session_id: str | None = None
    scope: str | None = None
    title: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    token_threshold: int | None = None
    archived: bool = False
    summary: str | None = None
    last_summarised_id: str | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    messages: list[dict[str, Any]] = field(default_factory=list)
    capture: bool = False  # facts are still to be taken from it
    account: str | None = None  # in the product that it comes from


@dataclass(frozen=True, slots=True)
class NextMessage:
    """Of the transcript that came last, in a format that has a line for each message."""

    fields: dict[str, Any]


@dataclass(frozen=True, slots=True)
class PassedOver:
    """A file or folder that was not read."""

    name: str
    reason: str


@dataclass(frozen=True, slots=True)
class Skipped:
    where: str
    reason: str


@dataclass(frozen=True, slots=True)
class Notice:
    """Something to know about the file as a whole."""

    message: str


Record = FactRecord | Transcript | NextMessage | Skipped | PassedOver | Notice
