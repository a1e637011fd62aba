"""What calls return. Each attribute is a field of the HTTP API."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

T = TypeVar("T")


@dataclass(slots=True)
class Page(Generic[T]):
    items: list[T]
    next_cursor: str | None


@dataclass(slots=True)
class Identity:
    space: str
    user_id: str | None
    read_only: bool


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
    created_at: datetime
    updated_at: datetime


@dataclass(slots=True)
class RememberResult:
    stored: bool
    outcome: Literal["stored", "duplicate", "rejected", "secret"]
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
class Profile:
    profile: dict[str, str]
    pinned: list[Memory]


@dataclass(slots=True)
class Erased:
    facts: int
    conversations: int


@dataclass(slots=True)
class Message:
    id: str
    role: str
    content: str | list[dict[str, Any]] | None
    timestamp: datetime
    name: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: str | None = None
    metadata: dict[str, Any] | None = None


@dataclass(slots=True)
class AppendResult:
    messages: list[Message]


@dataclass(slots=True)
class Conversation:
    id: str
    user_id: str


@dataclass(slots=True)
class Context:
    messages: list[dict[str, Any]]
    tokens: int


@dataclass(slots=True)
class Generation:
    content: str
    usage: dict[str, int]
