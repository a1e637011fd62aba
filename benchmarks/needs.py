"""Whether `select` finds the fact that a turn needs but doesn't name. `benchmarks.retrieval` runs these.

Precision is the share of selected facts that are the labelled one. Others may help too, so it is a floor.
Facts are forced in, and the judge gives their kinds.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import mean, median
from typing import Any, NamedTuple
from uuid import uuid4

from benchmarks.support import CASES, Caller, print_table
from training.corpus import read_jsonl

# For each kind of case: its row's name, the facts in the store, and the budget.
NEEDS = {
    "constraint": ("A constraint that the turn doesn't name", 100, 120),
    "rule": ("A standing rule", 100, 120),
    "cause": ("The cause behind a remark", 200, 300),
}
LANGUAGE_BUDGET = 120
PREFERENCE_FILLER, PREFERENCE_BUDGET = 200, 150
COMMANDS = 200
COLUMNS = ["Turns", "Found", "Precision", "Mean facts selected"]


class Result(NamedTuple):
    found: bool
    selected: int


class Store:
    def __init__(self, caller: Caller, texts: Iterable[str]) -> None:
        self.caller, self.user_id = caller, uuid4().hex
        caller.remember_all(({"text": text} for text in texts), user_id=self.user_id, force=True)

    def select(self, turn: str, **options: int) -> dict[str, Any]:
        return self.caller.post("/select", user_id=self.user_id, state=turn, **options)

    def result(self, fact: str, turn: str, budget: int) -> Result:
        texts = [memory["text"] for memory in self.select(turn, token_budget=budget)["memories"]]
        return Result(fact in texts, len(texts))

    def result_with(self, fact: str, turn: str, budget: int) -> Result:
        """The fact is stored for this turn only, so that the cases don't compete."""
        stored = self.caller.post("/memories", user_id=self.user_id, text=fact, force=True)
        result = self.result(fact, turn, budget)
        if stored["stored"]:
            self.caller.call("DELETE", f"/memories/{stored['memory']['id']}")
        return result


def filler(count: int) -> list[str]:
    return random.Random(0).sample((CASES / "needs-filler.txt").read_text("utf-8").splitlines(), count)


def some(rows: list[Any], most: int | None) -> list[Any]:
    return rows if most is None or most >= len(rows) else random.Random(0).sample(rows, most)


def grouped(path: Path, field: str) -> dict[str, list[dict[str, Any]]]:
    groups = defaultdict(list)
    for row in read_jsonl(path):
        groups[row[field]].append(row)
    return groups


def figures(results: list[Result]) -> list[str]:
    found, selected = map(sum, zip(*results, strict=True))
    count = len(results)
    return [str(count), f"{found / count:.1%}", f"{found / (selected or 1):.1%}", f"{selected / count:.1f}"]


def report_needs(caller: Caller, most: int | None) -> None:
    rows = []
    for kind, cases in grouped(CASES / "needs-test.jsonl", "kind").items():
        name, size, budget = NEEDS[kind]
        store = Store(caller, filler(size - 1))
        results = [store.result_with(case["fact"], case["turn"], budget) for case in some(cases, most)]
        rows.append([f"{name}, among {size} facts, in {budget} tokens", *figures(results)])
    print_table(["Needed fact", *COLUMNS], rows)


def report_languages(caller: Caller, most: int | None) -> None:
    results: dict[str, list[list[Result]]] = {}
    for language, cases in sorted(grouped(CASES / "needs-languages.jsonl", "language").items()):
        store = Store(caller, (case["fact"] for case in cases))
        results[language] = [
            [store.result(case["fact"], case[turn], LANGUAGE_BUDGET) for case in some(cases, most)]
            for turn in ("turn", "english_turn")
        ]
    results["All"] = [[result for own in results.values() for result in own[at]] for at in (0, 1)]
    print_table(
        [
            f"Among 25 facts, in {LANGUAGE_BUDGET} tokens",
            *COLUMNS[:3],
            "Found by an English turn",
            "Precision",
        ],
        ([name, *figures(same)[:3], *figures(across)[1:3]] for name, (same, across) in results.items()),
    )


def report_preferences(caller: Caller, stores: list[list[dict[str, Any]]]) -> None:
    results = []
    for rows in stores:
        store = Store(caller, [*filler(PREFERENCE_FILLER), *(row["preference"] for row in rows)])
        results += [store.result(row["preference"], row["question"], PREFERENCE_BUDGET) for row in rows]
    name = f"The preference, among {PREFERENCE_FILLER + len(stores[0])} facts, in {PREFERENCE_BUDGET} tokens"
    print_table(["PrefEval", *COLUMNS], [[name, *figures(results)]])


def report_noise(caller: Caller, commands_path: Path, most: int | None) -> None:
    cases = grouped(CASES / "needs-test.jsonl", "kind")
    standing = [case["fact"] for case in (*some(cases["constraint"], 10), *some(cases["rule"], 5))]
    commands = some([row["text"] for row in read_jsonl(commands_path)], most or COMMANDS)
    rows = []
    for size in (25, 100, 220):
        store = Store(caller, [*filler(size - len(standing)), *standing])
        kinds = [Counter(memory["kind"] for memory in store.select(turn)["memories"]) for turn in commands]
        others = median(counts.total() - counts["rule"] for counts in kinds)
        means = (f"{mean(counts[kind] for counts in kinds):.1f}" for kind in ("safety", "rule"))
        rows.append([f"{size} facts, with 10 constraints and 5 rules", f"{others:g}", *means])
    print_table(
        ["An unrelated command", "Median facts, rules apart", "Mean safety facts", "Mean rules"], rows
    )
