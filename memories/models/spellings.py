"""The index behind the search for words: ordinary rows, which every database deletes with their fact."""

from collections.abc import Iterable
from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import QuerySet

from memories.search.spellings import stored_spellings


class Spelling(models.Model):
    owner = models.ForeignKey(
        "Owner", models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False
    )
    memory = models.ForeignKey("Memory", models.CASCADE, related_name="+", db_index=False)
    # Bytes, because a range of strings would depend on the database's collation.
    word = models.BinaryField()

    class Meta:
        indexes = [
            models.Index(fields=["owner", "word"], name="memories_spellings"),
            models.Index(fields=["memory", "word"], name="memories_spellings_of_fact"),
        ]

    def __str__(self) -> str:
        return f"Spelling {self.pk}"


def starting_with(start: bytes) -> QuerySet[Spelling]:
    return Spelling.objects.filter(word__gte=start, word__lt=start + b"\xff")


def write_spellings(facts: Iterable[Any], connection: BaseDatabaseWrapper) -> None:
    """Index the words of new facts. A model instance for each word would double the cost of a write."""
    as_stored = Spelling._meta.get_field("memory").get_db_prep_save
    rows = []
    for fact in facts:
        memory_id = as_stored(fact.pk, connection)
        words = stored_spellings(f"{fact.speaker} {fact.lead_in} {fact.text}")
        rows += [(fact.owner_id, memory_id, word) for word in words]
    if rows:
        with connection.cursor() as cursor:
            cursor.executemany(
                "INSERT INTO memories_spelling (owner_id, memory_id, word) VALUES (%s, %s, %s)", rows
            )
