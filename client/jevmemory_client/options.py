"""The types of the calls' arguments. Each key is a field of the HTTP API."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Required, TypedDict

State = str | Mapping[str, Any] | Sequence[Any]
Content = str | Sequence[Mapping[str, Any]]
Metadata = Mapping[str, Any]
Time = datetime | str
Kind = Literal["fact", "event", "rule", "safety"]
StatusFilter = Literal["active", "evicted", "rejected", "all"]


class NewMemory(TypedDict, total=False):
    """An item of `remember_many`: the arguments of `remember`."""

    text: Required[str]
    user_id: str | None
    scope: str | None
    lead_in: str | None
    speaker: str | None
    kind: Kind | None
    state: State | None
    pin: bool
    force: bool
    key: str | None
    tags: Sequence[str]
    metadata: Metadata
    source: str | None
    occurred_at: Time | None
    expires_at: Time | None


class NewMessage(TypedDict, total=False):
    role: Required[str]
    content: Content | None
    id: str
    name: str
    tool_calls: Sequence[Mapping[str, Any]]
    tool_call_id: str
    timestamp: Time
    metadata: Metadata
