"""Measures the relation models, without the gates around them. Runs in the project's environment."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from memories.encoder import Encoder
from memories.judges.base import Pair, Relation
from memories.judges.local.classifier import WEIGHTS
from memories.judges.local.relations import RelationModel
from memories.search.state import split_sentences
from training.corpus import read_jsonl
from training.directions import directions

EVICT = 0.6
FLAG = 0.3
NEIGHBOURS = 8
MODES = {"on a write": False, "thorough": True}

Scores = dict[str, Relation]


def judge(model: RelationModel, pairs: list[Pair]) -> Scores:
    """The highest scores over one fact's pairs, by mode."""
    return {
        mode: Relation(*np.max([model.relate(pair, thorough=thorough) or (0, 0) for pair in pairs], axis=0))
        for mode, thorough in MODES.items()
    }


def report(name: str, facts: list[Scores]) -> None:
    for mode in MODES:
        supersedes, restates = np.array([scores[mode] for scores in facts]).T
        evicted, noticed, restated = np.mean([supersedes >= EVICT, supersedes >= FLAG, restates >= EVICT], 1)
        print(
            f"{name:12} {len(facts):5} {mode:11} evicted {evicted:6.1%}  "
            f"evicted or flagged {noticed:6.1%}  restated {restated:6.1%}"
        )


def report_pairs(model: RelationModel, path: Path) -> None:
    by_label = defaultdict(list)
    for row in read_jsonl(path):
        by_label[row["label"]].append(judge(model, _by_sentence(row["old"], row["new"])))
    report("stale", by_label["supersedes"])
    report("true", by_label["coexists"] + by_label["restates"])
    report("  coexists", by_label["coexists"])
    report("  restates", by_label["restates"])


def report_updates(model: RelationModel, path: Path) -> None:
    report("LongMemEval", [judge(model, _by_sentence(row["old"], row["new"])) for row in read_jsonl(path)])


def report_stores(model: RelationModel, path: Path) -> None:
    encoder = Encoder()
    by_fact = defaultdict(list)
    total = 0
    for conversation in json.loads(path.read_bytes()):
        sessions = conversation["observation"].values()
        facts = [fact for session in sessions for spoken in session.values() for fact, _ in spoken]
        for index, pair in _with_earlier_neighbours(encoder, facts):
            by_fact[total + index].append(pair)
        total += len(facts)
    unchallenged = dict.fromkeys(MODES, Relation(0, 0))
    report("LoCoMo", [judge(model, by_fact[at]) if at in by_fact else unchallenged for at in range(total)])


def _by_sentence(old: str, new: str) -> list[Pair]:
    return [Pair(old, sentence) for sentence in split_sentences(new)]


def _with_earlier_neighbours(encoder: Encoder, facts: list[str]) -> Iterator[tuple[int, Pair]]:
    vectors = directions(encoder, facts)
    for at, fact in enumerate(facts):
        for earlier in np.argsort(-vectors[:at] @ vectors[at])[:NEIGHBOURS].tolist():
            yield earlier, Pair(facts[earlier], fact)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", type=Path, default=WEIGHTS)
    parser.add_argument("--pairs", type=Path, help="JSONL of old, new and label")
    parser.add_argument("--longmemeval", type=Path, help="JSONL of knowledge updates: old and new")
    parser.add_argument("--locomo", type=Path, help="LoCoMo's JSON file")
    options = parser.parse_args()
    model = RelationModel(options.weights)
    for measure, path in (
        (report_pairs, options.pairs),
        (report_updates, options.longmemeval),
        (report_stores, options.locomo),
    ):
        if path:
            measure(model, path)


if __name__ == "__main__":
    main()
