"""What the groups of calls share."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar, cast

from ._decode import decoder
from ._protocol import Call
from .results import Page

T = TypeVar("T")

LARGEST_PAGE = 200


def into(shape: type[T]) -> Callable[[Any], T]:
    return decoder(cast(Hashable, shape))


def nothing(body: object) -> None:
    return None


class Calls:
    user_id: str | None

    def _fields(self, options: Mapping[str, Any], **required: Any) -> dict[str, Any]:
        """The fields to send, with the client's user unless the call names one."""
        fields = {name: value for name, value in options.items() if value is not None} | required
        return fields if self.user_id is None else {"user_id": self.user_id} | fields

    def _listing(self, path: str, shape: type[T], options: Mapping[str, Any]) -> Call[Page[T]]:
        query = self._fields(options)
        query["limit"] = query.pop("page_size", LARGEST_PAGE)
        item = into(shape)
        return Call("GET", path, lambda body: Page([*map(item, body["items"])], body["next_cursor"]), query)
