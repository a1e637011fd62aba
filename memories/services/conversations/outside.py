"""Mem0 as a further source of recall, when a deployment switches it on."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from django.utils.crypto import salted_hmac
from django.utils.dateparse import parse_datetime

from memories.conf import config
from memories.models import Memory, Owner
from memories.models.conversations import Fingerprint
from memories.screening import mask_secrets
from memories.services import waiting
from memories.services.conversations.claims import wording_of

RESULTS = 10
QUERY_CHARACTERS = 2_000
UNSCORED = 0.5


class Result(NamedTuple):
    id: str
    text: str
    score: float
    created_at: datetime | None


def search(owner: Owner | None, user_id: str, query: str) -> list[Result]:
    # Imported here so that a deployment without Mem0 doesn't pay for an HTTP client.
    from memories.services.mem0 import Mem0

    with waiting.FOR_LLM.seat():
        found = Mem0.from_environment().search(query[-QUERY_CHARACTERS:], user_id, RESULTS)
    results = {_fingerprint(row["memory"]): _result(row, at) for at, row in enumerate(found)}
    for value in Fingerprint.objects.filter(owner=owner, value__in=results).values_list("value", flat=True):
        del results[value]
    return list(results.values())


def remember_forgotten(owner: Owner, memories: Iterable[Memory]) -> None:
    if config().mem0_recall:
        rows = [Fingerprint(owner=owner, value=_fingerprint(memory.text)) for memory in memories]
        Fingerprint.objects.bulk_create(rows, ignore_conflicts=True)


def _fingerprint(text: str) -> str:
    return salted_hmac("memories.forgotten", wording_of(text), algorithm="sha256").hexdigest()


def _result(row: dict[str, Any], at: int) -> Result:
    try:
        created_at = parse_datetime(str(row.get("created_at")))
    except ValueError:
        created_at = None
    score = row["score"] if type(row.get("score")) in (int, float) else UNSCORED
    text = mask_secrets(row["memory"].encode(errors="replace").decode())[0]
    return Result(str(row.get("id") or at), text, min(1.0, max(0.0, score)), created_at)
