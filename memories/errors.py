"""Named errors. Entrances translate them once, at the edge. Messages never quote users' text."""

from collections.abc import Mapping, Sequence
from typing import Any


class JevMemoryError(Exception):
    code = "ERROR"
    status = 400
    retry_after: str | None = None


class InvalidInput(JevMemoryError):
    code = "INVALID_INPUT"
    status = 422
    faults: Sequence[Mapping[str, Any]] = ()  # Pydantic's, for an entrance that words them itself


class LimitExceeded(JevMemoryError):
    code = "LIMIT_EXCEEDED"
    status = 413


class SecretRefused(JevMemoryError):
    code = "SECRET_REFUSED"
    status = 422


class Unauthorized(JevMemoryError):
    code = "UNAUTHORIZED"
    status = 401


class Forbidden(JevMemoryError):
    code = "FORBIDDEN"
    status = 403


class NotFound(JevMemoryError):
    code = "NOT_FOUND"
    status = 404


class MethodNotAllowed(JevMemoryError):
    code = "METHOD_NOT_ALLOWED"
    status = 405


class Conflict(JevMemoryError):
    code = "CONFLICT"
    status = 409


class RateLimited(JevMemoryError):
    code = "RATE_LIMITED"
    status = 429
    retry_after = "1"


class CallerGone(JevMemoryError):
    """Only the log and the metrics see it. The status is nginx's for the same event."""

    code = "CALLER_GONE"
    status = 499


class Unavailable(JevMemoryError):
    code = "UNAVAILABLE"
    status = 503


class JudgeUnavailable(Unavailable):
    code = "JUDGE_UNAVAILABLE"


class LLMUnavailable(Unavailable):
    code = "LLM_UNAVAILABLE"


class StorageError(Unavailable):
    code = "STORAGE_ERROR"
    retry_after = "1"


class DatabaseUnavailable(StorageError):
    def __init__(self, message: str = "The database is unavailable or full. Try again.") -> None:
        super().__init__(message)


class ConfigError(Unavailable):
    code = "CONFIG_ERROR"
