from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field

from memories.services.base.inputs import Input

Item = TypeVar("Item")
PAGE_SIZE = 50


class Paged(Input):
    page: Annotated[int, Field(ge=1, le=1_000_000)] = 1


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    number: int
    has_next: bool

    @property
    def first(self) -> int:
        return (self.number - 1) * PAGE_SIZE + 1

    @property
    def last(self) -> int:
        return self.first + len(self.items) - 1


def page_of(rows: Any, number: int) -> Page[Any]:
    """One page of a queryset or a list. Unlike Django's paginator, it never counts the whole table."""
    start = (number - 1) * PAGE_SIZE
    items = list(rows[start : start + PAGE_SIZE + 1])
    return Page(items[:PAGE_SIZE], number, len(items) > PAGE_SIZE)
