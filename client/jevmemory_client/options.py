"""What a call may carry. Each name is a field of the HTTP API."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Required, TypedDict

State = str | Mapping[str, Any] | Sequence[Any]
Content = str | Sequence[Mapping[str, Any]]


class UserOption(TypedDict, total=False):
    user_id: str | None


class RememberOptions(UserOption, total=False):
    state: State | None
    pin: bool
    force: bool
    key: str | None
    tags: Sequence[str]
    metadata: Mapping[str, Any]
    source: str | None
    occurred_at: datetime | str | None
    expires_at: datetime | str | None


class NewMemory(RememberOptions):
    text: str


class SelectOptions(UserOption, total=False):
    token_budget: int | None
    limit: int | None
    min_score: float | None
    tags: Sequence[str]
    metadata: Mapping[str, Any]
    also_from: Sequence[str]
    exhaustive: bool
    max_questions_per_call: int | None
    heading: str | None


class CompactOptions(UserOption, total=False):
    dry_run: bool
    max_questions_per_call: int | None


class MemoryChanges(TypedDict, total=False):
    pinned: bool
    tags: Sequence[str]
    metadata: Mapping[str, Any]
    expires_at: datetime | str | None


class PageOptions(UserOption, total=False):
    page_size: int
    cursor: str | None


class ListOptions(PageOptions, total=False):
    status: Literal["active", "evicted", "rejected", "all"]
    q: str | None
    tag: str | Sequence[str]
    key: str
    key_prefix: str


class HistoryOptions(PageOptions, total=False):
    order: Literal["asc", "desc"]


class ConversationsOptions(PageOptions, total=False):
    archived: bool | None
    session_id: str | None


class NewMessage(TypedDict, total=False):
    role: Required[str]
    content: Content | None
    id: str
    name: str
    tool_calls: Sequence[Mapping[str, Any]]
    tool_call_id: str
    timestamp: datetime | str
    metadata: Mapping[str, Any]


class AppendOptions(UserOption, total=False):
    session_id: str
    title: str
    metadata: Mapping[str, Any]
    token_threshold: int | None
    capture: bool


class ContextOptions(UserOption, total=False):
    input: Content | None
    token_budget: int | None


class GenerateOptions(AppendOptions, total=False):
    model: str | None
    temperature: float | None
    token_budget: int | None
