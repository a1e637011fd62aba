"""What recent selects returned."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from memories.models import Owner
from memories.services.access import Access
from memories.services.inputs import SelectRequest

if TYPE_CHECKING:
    from memories.services.retrieve import Scoring, Selection


def record(access: Access, request: SelectRequest, scoring: "Scoring", selection: "Selection") -> None:
    """Called on the request path."""


def flush() -> None:
    """Called about once a second by each worker, and at shutdown."""


def purge(owners: Iterable[Owner]) -> None:
    """Called inside the transaction that forgets some of these users' facts."""


def prune() -> None:
    """Called hourly."""
