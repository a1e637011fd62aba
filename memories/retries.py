"""Whether to call a remote service again, and how soon."""

import random
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx

FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS = 0.5, 5.0
RETRIED_CLIENT_ERRORS = {408, 409, 429}


def wait_before_retry(outcome: httpx.Response | httpx.RequestError, attempt: int) -> float | None:
    """Seconds to wait, or `None` when another attempt would change nothing."""
    if isinstance(outcome, httpx.Response):
        if not outcome.is_server_error and outcome.status_code not in RETRIED_CLIENT_ERRORS:
            return None
        if (hint := _hinted_wait(outcome.headers)) is not None and hint >= 0:
            return hint
    return min(FIRST_BACKOFF_SECONDS * 2**attempt, LONGEST_BACKOFF_SECONDS) * random.uniform(0.75, 1)


def _hinted_wait(headers: httpx.Headers) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
