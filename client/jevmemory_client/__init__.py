"""A typed client for jevmemory. Reply types are in `results`, and the options of calls in `options`."""

from .client import AsyncJevMemory, JevMemory
from .errors import (
    ConfigError,
    Conflict,
    ConnectionFailed,
    Forbidden,
    InvalidInput,
    JevMemoryError,
    JudgeUnavailable,
    LimitExceeded,
    LLMUnavailable,
    NotFound,
    RateLimited,
    SecretRefused,
    StorageError,
    Unauthorized,
    Unavailable,
    UnexpectedReply,
)
from .results import Memory, Message

__all__ = [
    "AsyncJevMemory",
    "ConfigError",
    "Conflict",
    "ConnectionFailed",
    "Forbidden",
    "InvalidInput",
    "JevMemory",
    "JevMemoryError",
    "JudgeUnavailable",
    "LLMUnavailable",
    "LimitExceeded",
    "Memory",
    "Message",
    "NotFound",
    "RateLimited",
    "SecretRefused",
    "StorageError",
    "Unauthorized",
    "Unavailable",
    "UnexpectedReply",
]
