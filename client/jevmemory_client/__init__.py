"""A typed client for jevmemory. The types of replies are in `results`, and of arguments in `options`."""

from importlib import import_module
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from .client import AsyncJevMemory, JevMemory
    from .results import Memory, Message
else:
    # `jevmemory-hook` starts on every prompt, and importing httpx would take most of its time.
    _MODULES = {
        "AsyncJevMemory": ".client",
        "JevMemory": ".client",
        "Memory": ".results",
        "Message": ".results",
    }

    def __getattr__(name: str) -> type:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)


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
