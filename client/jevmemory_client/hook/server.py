"""The hook's calls to the server."""

import json
import os
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import urlencode, urlsplit

from .. import errors
from .._address import API_ROOT, MOST_ALSO_FROM, request_headers, server_url
from .files import hook_folder

# The hook itself gives up far sooner. This bounds the background capture and `setup`.
TIMEOUT_SECONDS = 60


def connection_file() -> Path:
    return hook_folder() / "connection.json"


class Server(NamedTuple):
    url: str
    api_key: str
    user_id: str | None

    @classmethod
    def configured(cls) -> Self:
        """What `setup` saved, or else the environment's URL and key.

        The two are never mixed: a repository can set variables, and must not redirect the saved key.
        """
        try:
            return cls(**json.loads(connection_file().read_bytes()))
        except FileNotFoundError:
            return cls(server_url(None), os.environ.get("JEVMEMORY_API_KEY", "").strip(), None)
        except (OSError, ValueError, TypeError):
            raise errors.ConfigError(
                f"Cannot read {connection_file()}. Run `jevmemory-hook setup`."
            ) from None

    def get(self, path: str, **query: str | None) -> Any:
        query = {name: value for name, value in query.items() if value is not None}
        return self._request("GET", f"{path}?{urlencode(query)}", None)

    def post(self, path: str, **fields: Any) -> Any:
        return self._request("POST", path, json.dumps({"user_id": self.user_id, **fields}).encode())

    def identify(self) -> dict[str, Any]:
        """The reply of `/whoami`, with the user whose memory the hook uses."""
        identity = self.get("/whoami")
        users = {self.user_id, identity["user_id"]} - {None}
        if not users:
            raise errors.Forbidden("The key is not bound to a user. Run `jevmemory-hook setup --user NAME`.")
        if len(users) > 1:
            raise errors.Forbidden("The key is bound to a user other than --user.")
        return identity | {
            "user_id": users.pop(),
            "granted_users": identity["granted_users"][:MOST_ALSO_FROM],
        }

    def _request(self, method: str, path: str, body: bytes | None) -> Any:
        url = urlsplit(self.url)
        address = url.netloc.rpartition("@")[2]
        connection = (HTTPSConnection if url.scheme == "https" else HTTPConnection)(
            address, timeout=TIMEOUT_SECONDS
        )
        try:
            connection.request(method, f"{url.path}{API_ROOT}{path}", body, request_headers(self.api_key))
            response = connection.getresponse()
            reply = json.loads(response.read())
            if response.status >= 300:
                raise errors.from_json(reply["error"])
        except (OSError, HTTPException) as error:
            raise errors.ConnectionFailed(f"No reply from {address} ({type(error).__name__}).") from error
        except (ValueError, LookupError, TypeError) as error:
            raise errors.UnexpectedReply(f"The reply from {address} is not jevmemory's.") from error
        finally:
            connection.close()
        return reply
