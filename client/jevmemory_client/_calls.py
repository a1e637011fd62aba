"""What the calls on facts and on conversations share."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from ._decode import decoder
from .results import Page

T = TypeVar("T")

LARGEST_PAGE = 200


def into(shape: type[T]) -> Callable[[Any], T]:
    return decoder(cast(Hashable, shape))


def page_of(shape: type[T]) -> Callable[[Any], Page[T]]:
    return lambda body: Page([*map(into(shape), body["items"])], body["next_cursor"])


def no_result(body: object) -> None:
    return None


def given(**fields: Any) -> dict[str, Any]:
    """The fields that are not None. The server has a default for the rest."""
    return {name: value for name, value in fields.items() if value is not None}


class Calls:
    user_id: str | None

    def _for_user(self, user_id: str | None = None, **fields: Any) -> dict[str, Any]:
        """The fields to send, with the client's user unless the call names one."""
        return given(user_id=self.user_id if user_id is None else user_id, **fields)
