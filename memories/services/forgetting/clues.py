"""Passing over the many rows that cannot hold a forgotten fact, without parsing them."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from memories.services.conversations.suppression.folding import STOP, Folded, roughly_folded
from memories.services.conversations.suppression.gone import Gone
from memories.words import is_content

# Testing a row for more words than this would take longer than parsing it.
MOST_CLUES = 100
# A clue is the first letters of a word, so that the word's other forms are found too.
CLUE_LETTERS = 4
ROWS_PER_READ = 200


class Clues:
    def __init__(self, facts: Iterable[Gone]) -> None:
        self._clues: set[str] = set()
        for text in (text for fact in facts for text in (fact.text, *fact.telling)):
            words = [word for word in Folded(text).words if word != STOP]
            chosen = [*filter(is_content, words)] or sorted(words, key=len)[-1:]
            self._clues.update(word[: max(3, min(CLUE_LETTERS, len(word) - 1))] for word in chosen)

    def rows(self, rows: QuerySet[Any], searched: Iterable[str], *columns: str) -> Iterator[tuple[Any, ...]]:
        """These columns of each row, after whether any of its searched ones may hold a fact."""
        as_text = [Cast(name, TextField()) for name in searched]
        for row in rows.values_list(*columns, *as_text).iterator(ROWS_PER_READ):
            yield self._may_be_in("\n".join(filter(None, row[len(columns) :]))), *row[: len(columns)]

    def _may_be_in(self, text: str) -> bool:
        if len(self._clues) > MOST_CLUES:
            return True
        folded = roughly_folded(text)
        return any(clue in folded for clue in self._clues)
