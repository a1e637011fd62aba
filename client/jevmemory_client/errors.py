"""Named errors, one for each code the server uses."""

from collections.abc import Mapping


class JevMemoryError(Exception):
    """`status` is the HTTP status, if there was a reply. `retry_after` is the server's advice, in seconds."""

    code = "ERROR"
    status: int | None = None
    retry_after: float | None = None


class InvalidInput(JevMemoryError):
    code = "INVALID_INPUT"


class LimitExceeded(JevMemoryError):
    code = "LIMIT_EXCEEDED"


class SecretRefused(JevMemoryError):
    code = "SECRET_REFUSED"


class Unauthorized(JevMemoryError):
    code = "UNAUTHORIZED"


class Forbidden(JevMemoryError):
    code = "FORBIDDEN"


class NotFound(JevMemoryError):
    code = "NOT_FOUND"


class Conflict(JevMemoryError):
    code = "CONFLICT"


class RateLimited(JevMemoryError):
    code = "RATE_LIMITED"


class UnexpectedReply(JevMemoryError):
    """Whatever answered did not speak the jevmemory API."""

    code = "UNEXPECTED_REPLY"


class Unavailable(JevMemoryError):
    code = "UNAVAILABLE"


class JudgeUnavailable(Unavailable):
    code = "JUDGE_UNAVAILABLE"


class LLMUnavailable(Unavailable):
    code = "LLM_UNAVAILABLE"


class StorageError(Unavailable):
    code = "STORAGE_ERROR"


class ConfigError(Unavailable):
    code = "CONFIG_ERROR"


class ConnectionFailed(Unavailable):
    """The server could not be reached, or its reply was cut off."""

    code = "CONNECTION_FAILED"


_BY_CODE = {kind.code: kind for kind in (*JevMemoryError.__subclasses__(), *Unavailable.__subclasses__())}


def from_json(described: Mapping[str, str]) -> JevMemoryError:
    """The error for the server's `{"code", "message"}` object."""
    error = _BY_CODE.get(described["code"], JevMemoryError)(described["message"])
    error.code = described["code"]
    return error
