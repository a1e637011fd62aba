"""What calls return. Each attribute is a field of the HTTP API."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from .options import Kind

T = TypeVar("T")
Outcome = Literal["stored", "duplicate", "rejected", "secret"]
Reason = Literal["pinned", "relevant", "rule", "may_apply", "past"]


@dataclass(slots=True)
class Page(Generic[T]):
    items: list[T]
    next_cursor: str | None


@dataclass(slots=True)
class Identity:
    space: str
    user_id: str | None
    granted_users: list[str]
    read_only: bool


@dataclass(slots=True)
class User:
    user_id: str
    active_facts: int
    conversations: int
    created_at: datetime


@dataclass(slots=True)
class Link:
    url: str
    expires_at: datetime


@dataclass(slots=True)
class Usage:
    input_tokens: int
    output_tokens: int
    total_tokens: int
    calls: int


@dataclass(slots=True)
class Memory:
    id: str
    text: str
    user_id: str
    status: Literal["active", "evicted", "rejected"]
    kind: Kind
    scope: str | None
    lead_in: str | None
    speaker: str | None
    pinned: bool
    key: str | None
    tags: list[str]
    metadata: dict[str, Any]
    source: str | None
    durability: float | None
    eviction_score: float | None
    superseded_by: str | None
    review: str | None
    occurred_at: datetime | None
    expires_at: datetime | None
    true_until: datetime | None
    created_at: datetime
    updated_at: datetime


@dataclass(slots=True)
class RememberResult:
    stored: bool
    outcome: Outcome
    memory: Memory | None
    durability: float | None
    reason: str
    superseded: list[Memory]
    usage: Usage
    ms: float


@dataclass(slots=True)
class BatchResult:
    results: list[RememberResult]
    usage: Usage
    ms: float


@dataclass(slots=True)
class Dropped:
    memory: Memory
    score: float
    tokens: int


@dataclass(slots=True)
class SelectResult:
    memories: list[Memory]
    reasons: dict[str, Reason]
    scores: dict[str, float]
    tokens: dict[str, int]
    dropped_for_budget: list[Dropped]
    prompt: str
    prompt_tokens: int
    over_budget: bool
    degraded: bool
    usage: Usage
    ms: float


@dataclass(slots=True)
class CompactResult:
    evicted: list[Memory]
    flagged: list[Memory]
    kept: list[str]
    eviction_scores: dict[str, float]
    usage: Usage
    ms: float


@dataclass(slots=True)
class CompactionStatus:
    """`state` is "running", "done" or "failed". `evicted` and `flagged` are ids, given once it is done."""

    id: str
    user_id: str
    state: str
    done: int
    total: int
    is_applied: bool
    evicted: list[str]
    flagged: list[str]
    error: str | None


@dataclass(slots=True)
class History:
    items: list[Memory]
    truncated: bool


@dataclass(slots=True)
class Profile:
    profile: dict[str, str]
    pinned: list[Memory]
    rules: list[Memory]
    safety: list[Memory]


@dataclass(slots=True)
class Erased:
    facts: int
    conversations: int


@dataclass(slots=True)
class Message:
    id: str
    role: str
    content: str | list[dict[str, Any]] | None
    name: str | None
    tool_calls: list[dict[str, Any]] | None
    tool_call_id: str | None
    timestamp: datetime
    metadata: dict[str, Any]
    tokens: int
    masked: int
    extras: dict[str, Any]  # the other fields that it came with


@dataclass(slots=True)
class Captured:
    message_id: str
    outcome: Outcome
    memory: Memory | None
    reason: str
    superseded: list[Memory]


@dataclass(slots=True)
class AppendResult:
    messages: list[Message]
    added: int
    masked: int
    captured: list[Captured]


@dataclass(slots=True)
class Conversation:
    id: str
    user_id: str
    scope: str | None
    session_id: str | None
    title: str | None
    metadata: dict[str, Any]
    archived: bool
    message_count: int
    total_tokens: int
    token_threshold: int | None
    last_token_count: int
    summary: str | None
    summarized_up_to_message_id: str | None
    created_at: datetime
    updated_at: datetime


@dataclass(slots=True)
class Context:
    messages: list[dict[str, Any]]
    tokens: int
    token_budget: int
    over_budget: bool
    degraded: bool
    layers: dict[str, Any]
    ms: float
    system: str | None = None


@dataclass(slots=True)
class Generation:
    content: str
    usage: Usage
    model: str
    messages: list[Message]
    captured: list[Captured]
    masked: int
    degraded: bool
