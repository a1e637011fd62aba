"""Mem0 as a further source of recall, when a deployment switches it on."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from django.utils.crypto import salted_hmac
from django.utils.dateparse import parse_datetime

from memories.conf import config
from memories.models import Memory, Owner, Space
from memories.models.conversations import Fingerprint
from memories.screening import mask_secrets
from memories.services.base import waiting
from memories.services.conversations.recall.index import Recalled
from memories.services.conversations.suppression.claims import wording_of
from memories.services.conversations.suppression.gone import Place
from memories.services.conversations.suppression.retired import open_retired

RESULTS = 10
QUERY_CHARACTERS = 2_000
UNSCORED = 0.5


def serves(space: Space) -> bool:
    """Whether this space may ask Mem0. Only one may, or two spaces would read each other's users there."""
    return config().mem0_recall and space.name == config().mem0_space


def search(owner: Owner | None, user_id: str, query: str) -> list[Recalled]:
    """Mem0's results, less its copies of the user's forgotten and evicted facts."""
    # Imported here so that a deployment without Mem0 doesn't pay for an HTTP client.
    from memories.services.base.mem0 import Mem0

    with waiting.FOR_LLM.slot():
        rows = Mem0.from_environment().search(query[-QUERY_CHARACTERS:], user_id, RESULTS)
    found = {_fingerprint(row["memory"]): _recalled(row, at) for at, row in enumerate(rows)}
    if owner is None:
        return list(found.values())
    for value in Fingerprint.objects.filter(owner=owner, value__in=found).values_list("value", flat=True):
        del found[value]
    with open_retired(owner) as retired:
        return [
            replace(item, text=text)
            for item in found.values()
            if (text := retired.hide(item.text, Place())[0])
        ]


def block_copies(space: Space, memories: Iterable[Memory]) -> None:
    """Keep Mem0's copies of these forgotten facts out of recall."""
    if serves(space):
        rows = [Fingerprint(owner=memory.owner, value=_fingerprint(memory.text)) for memory in memories]
        Fingerprint.objects.bulk_create(rows, ignore_conflicts=True)


def _fingerprint(text: str) -> str:
    return salted_hmac("memories.forgotten", wording_of(text), algorithm="sha256").hexdigest()


def _recalled(row: dict[str, Any], at: int) -> Recalled:
    try:
        created_at = parse_datetime(str(row.get("created_at")))
    except ValueError:
        created_at = None
    score = min(1.0, max(0.0, row["score"])) if type(row.get("score")) in (int, float) else UNSCORED
    text = mask_secrets(row["memory"].encode(errors="replace").decode())[0]
    return Recalled("mem0", str(row.get("id") or at), None, None, None, text, created_at, score)
