"""A client for Mem0's hosted platform: its listing, for imports, and its search, for recall."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import httpx

from memories.errors import ConfigError, Unavailable
from memories.retries import wait_before_retry

PLATFORM_URL = "https://api.mem0.ai"
PAGE_SIZE = 100
PAGE_TIMEOUT_SECONDS = 60.0
PAGE_RETRIES = 5
LONGEST_WAIT_SECONDS = 120.0
# A search holds up a conversation's turn, so it gives up much sooner than a listing, and is not retried.
SEARCH_TIMEOUT_SECONDS = 5.0
EVERY_USER = "*"


class Mem0Unavailable(Unavailable):
    code = "MEM0_UNAVAILABLE"


@dataclass(frozen=True)
class Mem0:
    api_key: str = field(repr=False)
    base_url: str = PLATFORM_URL

    @classmethod
    def from_environment(cls) -> "Mem0":
        api_key = os.environ.get("MEM0_API_KEY", "").strip()
        if not api_key:
            raise ConfigError("Set MEM0_API_KEY to read from Mem0.")
        return cls(api_key, os.environ.get("JEVMEMORY_MEM0_URL") or PLATFORM_URL)

    def search(self, query: str, user_id: str, limit: int) -> list[dict[str, Any]]:
        """One user's best matches, each with at least a `memory` text, and usually `id` and `score`."""
        if user_id == EVERY_USER or not query.strip():
            return []
        body = {"query": query.strip(), "filters": {"user_id": user_id}, "top_k": limit, "latest_only": True}
        with self._client(SEARCH_TIMEOUT_SECONDS) as client:
            results = _read(_post(client, "/v3/memories/search/", body))["results"]
        return [
            result
            for result in results
            if isinstance(result, dict)
            and isinstance(result.get("memory"), str)
            and result.get("user_id") in (None, user_id)
            and not result.get("replaced_by")
        ][:limit]

    def listing(self, user_id: str | None = None) -> Iterator[Any]:
        """Every record of one user, or of all users, expired ones included."""
        body = {"filters": {"user_id": user_id or EVERY_USER}, "show_expired": True}
        previous = None
        with self._client(PAGE_TIMEOUT_SECONDS) as client:
            # Pages are asked for by number. Following `next` would send the key wherever it points.
            for page in count(1):
                reply = _read(_page(client, body, page))
                if reply["results"] == previous:
                    raise Mem0Unavailable("Mem0 sent the same page twice.")
                previous = reply["results"]
                yield from previous
                if not reply.get("next"):
                    return

    def _client(self, timeout: float) -> httpx.Client:
        headers = {"Authorization": f"Token {self.api_key}"}
        return httpx.Client(base_url=self.base_url, headers=headers, timeout=timeout)


def _post(
    client: httpx.Client, path: str, body: dict[str, Any], **query: int
) -> httpx.Response | httpx.RequestError:
    try:
        return client.post(path, json=body, params=query)
    except httpx.RequestError as error:
        return error


def _page(client: httpx.Client, body: dict[str, Any], page: int) -> httpx.Response | httpx.RequestError:
    for attempt in range(PAGE_RETRIES + 1):
        outcome = _post(client, "/v3/memories/", body, page=page, page_size=PAGE_SIZE)
        wait = wait_before_retry(outcome, attempt)
        if wait is None or wait > LONGEST_WAIT_SECONDS or attempt == PAGE_RETRIES:
            break
        time.sleep(wait)
    return outcome


def _read(response: httpx.Response | httpx.RequestError) -> dict[str, Any]:
    if isinstance(response, httpx.RequestError):
        raise Mem0Unavailable(f"Mem0 could not be reached ({type(response).__name__}).")
    if response.status_code in (401, 403):
        raise ConfigError("Mem0 refused the key in MEM0_API_KEY.")
    if not response.is_success:
        raise Mem0Unavailable(f"Mem0 answered with status {response.status_code}.")
    try:
        reply = response.json()
    except ValueError:
        reply = None
    if not isinstance(reply, dict) or not isinstance(reply.get("results"), list):
        raise Mem0Unavailable("Mem0's reply holds no list of results.")
    return reply
