"""Text to ranked ids, in memory. See docs/retrieval.md."""

from memories.search.features import extract, features_version, keywords_only
from memories.search.index import SHORTLIST, Hit, Index
from memories.search.past import read_turn
from memories.search.query import Query, build_query
from memories.search.ranking import MIN_SCORE
from memories.search.state import content_text, split_sentences, state_text
from memories.search.table import Entry

__all__ = [
    "MIN_SCORE",
    "SHORTLIST",
    "Entry",
    "Hit",
    "Index",
    "Query",
    "build_query",
    "content_text",
    "extract",
    "features_version",
    "keywords_only",
    "read_turn",
    "split_sentences",
    "state_text",
]
