"""Recall of the index and packing alone, in-process, with each signal switched off in turn.

    python -m training.retrieval.evaluate LOCOMO.json PREFERENCES.jsonl COMMANDS.jsonl

The constants are chosen on the first three conversations, so the others are reported apart.
"""

import argparse
import random
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from memories.encoder import Encoder
from memories.packing import DEFAULT_HEADING, Item, pack
from memories.search import MIN_SCORE, SHORTLIST, Entry, Index, Query, build_query, extract
from memories.tokens import estimate_tokens
from training.corpus import read_jsonl
from training.locomo import Conversation, read_locomo

TUNING_CONVERSATIONS = 3
BUDGETS = (400, 800)
COMMANDS = 200
SWITCHES = {
    "context": ("interaction.CONTEXT_DISCOUNT", 2),
    "answers": ("interaction.ANSWER_BOOST", 0),
    "meaning": ("ranking.MEANING", 0),
    "keywords": ("ranking.KEYWORDS", 0),
    "subject": ("ranking.SUBJECT_BOOST", 0),
    "feedback": ("ranking.FEEDBACK", 0),
    "date": ("ranking.DATE_BOOST", 0),
}


class Text(NamedTuple):
    text: str
    time: float
    evidence: set[str]


class Case:
    """A store, and the questions that have evidence in it."""

    def __init__(self, encoder: Encoder, texts: list[Text], questions: list[Text], source: str) -> None:
        self.texts = {str(order): text for order, text in enumerate(texts)}
        self.index = Index()
        self.index.put(
            Entry(id, extract(encoder, t.text), int(id), t.time, source) for id, t in self.texts.items()
        )
        covered = set().union(*(text.evidence for text in texts))
        self.questions = [
            (build_query(encoder, question.text), evidence)
            for question in questions
            if (evidence := question.evidence & covered)
        ]

    def found(self, query: Query) -> list[Item]:
        hits = self.index.search(query, SHORTLIST, now=time.time())
        return [Item(hit.id, self.texts[hit.id].text, hit.score) for hit in hits if hit.score >= MIN_SCORE]

    def recalls(self, top: int) -> Iterable[list[float]]:
        """For each question: the share of its evidence in the top hits, and within each budget."""
        for query, evidence in self.questions:
            items = self.found(query)
            packed = [
                pack(
                    items, budget=budget, limit=None, heading=DEFAULT_HEADING, estimate=estimate_tokens
                ).selected
                for budget in BUDGETS
            ]
            held = [
                set().union(*(self.texts[i.id].evidence for i in chosen)) for chosen in (items[:top], *packed)
            ]
            yield [len(evidence & turns) / len(evidence) for turns in held]


def conversation_case(encoder: Encoder, conversation: Conversation, kind: str) -> Case:
    """A store of the conversation's "turns" or "facts"."""
    stored = [Text(i.text, i.occurred_at.timestamp(), set(i.covers)) for i in getattr(conversation, kind)]
    asked = [Text(question.text, 0, set(question.evidence)) for question in conversation.questions]
    return Case(encoder, stored, asked, "chat")


def preference_cases(encoder: Encoder, rows: list[dict[str, Any]]) -> Iterable[Case]:
    """Stores of one preference from each topic, so that every row is asked about at least once."""
    topics = defaultdict(list)
    for row in rows:
        topics[row["topic"]].append(row)
    for turn in range(max(map(len, topics.values()))):
        drawn = [topic[turn % len(topic)] for topic in topics.values()]
        stored, asked = ([Text(r[key], 0, {r["topic"]}) for r in drawn] for key in ("preference", "question"))
        yield Case(encoder, stored, asked, source="")


def mean_recalls(cases: list[Case], top: int = 10) -> list[float]:
    return np.mean([row for case in cases for row in case.recalls(top)], axis=0).round(3).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("locomo", "preferences", "commands"):
        parser.add_argument(name, type=Path)
    paths, encoder = parser.parse_args(), Encoder()
    conversations = read_locomo(paths.locomo)
    turns, facts = (
        [conversation_case(encoder, c, kind) for c in conversations] for kind in ("turns", "facts")
    )
    preferences = list(preference_cases(encoder, read_jsonl(paths.preferences)))
    commands = [
        build_query(encoder, c["text"]) for c in random.Random(0).sample(read_jsonl(paths.commands), COMMANDS)
    ]

    def report(name: str, part: slice) -> None:
        top_three = mean_recalls(preferences, top=3)[0]
        print(
            f"{name:18} turns {mean_recalls(turns[part])} facts {mean_recalls(facts[part])} top 3 {top_three}"
        )

    print(f"Recall in the top 10 and within {BUDGETS} tokens; preferences in the top 3")
    report("others", slice(TUNING_CONVERSATIONS, None))
    report("tuning", slice(TUNING_CONVERSATIONS))
    for name, (constant, off) in SWITCHES.items():
        with patch(f"memories.search.{constant}", off):
            report(f"  without {name}", slice(TUNING_CONVERSATIONS))
    for name, cases in (("preferences", preferences), ("facts", facts), ("turns", turns)):
        counts = [len(case.found(command)) for case in cases for command in commands]
        print(f"Median {name} selected by a command: {np.median(counts)}")


if __name__ == "__main__":
    main()
