"""Where the server is and which key it gets. The hook uses this too, so it must not import httpx."""

import os
from contextlib import suppress
from urllib.parse import urlsplit

from .errors import InvalidInput, Unauthorized

DEFAULT_URL = "http://127.0.0.1:8000"
API_ROOT = "/api/v1"
# The most users that the server takes in `also_from`.
MOST_ALSO_FROM = 32


def server_url(url: str | None) -> str:
    """`url`, else JEVMEMORY_URL, else the default, without the API's path."""
    url = (url or os.environ.get("JEVMEMORY_URL") or DEFAULT_URL).strip().rstrip("/").removesuffix(API_ROOT)
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url
    raise InvalidInput(f"The server's URL must look like {DEFAULT_URL}, with http:// or https://.")


def request_headers(api_key: str) -> dict[str, str]:
    # An HTTP library would quote a malformed key in its own error.
    if not (api_key and api_key.isascii() and api_key.isprintable()):
        raise Unauthorized("The API key is missing or malformed. Set JEVMEMORY_API_KEY.")
    return {"Authorization": f"Bearer {api_key}", "Content-Type": "application/json"}
