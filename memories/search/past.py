"""Turns that ask about the past."""

from typing import Any

import numpy as np

from memories.encoder import Encoder
from memories.search.date_words import find_ago
from memories.search.dates import Period, period
from memories.search.query import Query, Subquery, build_query
from memories.search.ranking import Parts, Scored

ABOUT_PAST = 0.5
QUESTION_MARKS = ("?", "？", "؟")
# With no match as good as this, a turn that names a period is asking for what was said in it.
CLEAR_MATCH = 0.45
SAID_THEN = 0.3
SAID_AT_ANOTHER_TIME = 0.4


def is_about_past(subquery: Subquery) -> bool:
    return subquery.asks_about_past >= ABOUT_PAST


def looks_back(subquery: Subquery) -> bool:
    """Whether a period in it may say when something was said. "What did I say last week?" is not about
    facts that have ended, so the encoder does not take it for a turn about the past."""
    return is_about_past(subquery) or subquery.text.rstrip().endswith(QUESTION_MARKS)


def period_of(subquery: Subquery, now: float) -> Period | None:
    return period(subquery.text, now, about_past=looks_back(subquery))


def read_turn(encoder: Encoder, state: Any) -> Query:
    """The query for a state. Its "last week" is matched with the items' times, and not with their words."""
    subqueries = build_query(encoder, state).subqueries
    return Query([_without_period(encoder, part) if looks_back(part) else part for part in subqueries])


def _without_period(encoder: Encoder, subquery: Subquery) -> Subquery:
    text = subquery.text
    ago = find_ago(text)
    rest = build_query(encoder, text[: ago.start] + text[ago.end :]).subqueries if ago else ()
    if not rest:
        return subquery
    return rest[0]._replace(text=text, weight=subquery.weight, asks_about_past=subquery.asks_about_past)


def favouring_period(subquery: Subquery, scored: Scored) -> Scored:
    """Raise what was said in the period that a turn names, unless something clearly matches the turn.

    No fact matches "What did I say last week?" by its words.
    """
    said_then = scored.parts[Parts._fields.index("date")] >= 1
    if not looks_back(subquery) or not said_then.any():
        return scored
    if scored.scores.max() >= CLEAR_MATCH * subquery.weight:
        return scored
    raised = SAID_THEN * subquery.weight + scored.scores * (1 - SAID_THEN)
    return scored._replace(scores=np.where(said_then, raised, scored.scores * SAID_AT_ANOTHER_TIME))
