"""What workers share through Django's cache."""

from django.core.cache import cache


class JudgeAnswers:
    def get(self, key: str) -> object | None:
        return None

    def set(self, key: str, value: object) -> None:
        return None


def count(key: str, *, seconds: int) -> int:
    """Add one to a counter that lapses after `seconds`, and return its value."""
    try:
        return cache.incr(key)
    except ValueError:
        return 1 if cache.add(key, 1, seconds) else cache.incr(key)
