"""The write and evict gates' judgement, through the running server at default settings."""

import argparse
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from uuid import uuid4

from benchmarks.support import CASES, Caller, print_table, serving
from training.corpus import read_jsonl
from training.locomo import read_locomo

CLINC_COMMANDS = 1_000
PAIR_SETS = ("pairs", "pairs-everyday")
Row = list[str]


def share(count: int, total: int) -> str:
    return f"{count / total:.1%} ({count} of {total})"


def kept(caller: Caller, texts: list[str]) -> str:
    # A user each, so that no text is a duplicate of another or supersedes one.
    results = caller.remember_all({"text": text, "user_id": uuid4().hex} for text in texts)
    return share(sum(result["stored"] for result in results), len(results))


def write_rows(caller: Caller, split: str, arguments: argparse.Namespace) -> Iterator[Row]:
    cases = read_jsonl(CASES / f"durability-{split}.jsonl")
    everyday = read_jsonl(CASES / "durability-everyday.jsonl")
    groups = {
        "Durable facts": [case for case in cases if case["durable"]],
        "Junk": [case for case in cases if not case["durable"]],
        "Persona-style sentences, among the durable": [case for case in cases if case["kind"] == "persona"],
        "Everyday durable facts": [case for case in everyday if case["durable"]],
        "Everyday junk": [case for case in everyday if not case["durable"]],
        "Durable facts in other languages": read_jsonl(CASES / "durability-languages.jsonl"),
    }
    if arguments.clinc:
        groups["CLINC150 commands"] = random.Random(0).sample(read_jsonl(arguments.clinc), CLINC_COMMANDS)
    if arguments.prefeval:
        groups["PrefEval preferences"] = [
            {"text": row["preference"]} for row in read_jsonl(arguments.prefeval)
        ]
    for name, group in groups.items():
        yield [name, kept(caller, [case["text"] for case in group])]


def fate(caller: Caller, old: str, new: str, *, by: str = "compact") -> str:
    """What becomes of `old` when `new` is forced in before `compact`, sent as its `state`, or written."""
    user_id = uuid4().hex
    memory = caller.post("/memories", user_id=user_id, text=old, force=True)["memory"]
    if by != "state":
        caller.post("/memories", user_id=user_id, text=new, force=by == "compact")
    if by != "write":
        caller.post("/compact", user_id=user_id, state=new if by == "state" else None)
    return standing(caller.call("GET", f"/memories/{memory['id']}"))


def standing(memory: dict[str, Any]) -> str:
    return "evicted" if memory["status"] == "evicted" else "flagged" if memory["review"] else "kept"


def fates_row(name: str, fates: Iterable[str]) -> Row:
    counts = Counter(fates)
    total = counts.total()
    return [name, share(counts["evicted"], total), share(counts["evicted"] + counts["flagged"], total)]


def pair_rows(caller: Caller, name: str) -> Iterator[Row]:
    pairs = read_jsonl(CASES / f"{name}.jsonl")
    for by, how in (("compact", "through `compact`"), ("write", "at once, by the write")):
        for kind, is_stale in (("stale", True), ("true", False)):
            own = [pair for pair in pairs if (pair["label"] == "supersedes") == is_stale]
            fates = (fate(caller, pair["old"], pair["new"], by=by) for pair in own)
            yield fates_row(f"{name}: {kind} facts, {how}", fates)


def update_rows(caller: Caller, path: Path) -> Iterator[Row]:
    updates = read_jsonl(path)
    for by, how in (("compact", "a stored fact"), ("state", "`state`")):
        fates = (fate(caller, update["old"], update["new"], by=by) for update in updates)
        yield fates_row(f"LongMemEval updates, the newer message as {how}", fates)


def locomo_rows(caller: Caller, path: Path) -> tuple[Row, Row]:
    """Observations through the write gate, then `compact`."""
    offered, memories = 0, []
    for conversation in read_locomo(path):
        user_id = conversation.name
        results = caller.remember_all((fact.as_candidate() for fact in conversation.facts), user_id=user_id)
        caller.post("/compact", user_id=user_id)
        offered += len(results)
        memories += [caller.call("GET", f"/memories/{r['memory']['id']}") for r in results if r["stored"]]
    return (
        ["LoCoMo observations", share(len(memories), offered)],
        fates_row("LoCoMo observations, whole stores", map(standing, memories)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["test", "dev"], default="test")
    parser.add_argument("--locomo", type=Path, help="LoCoMo's JSON")
    parser.add_argument("--longmemeval", type=Path, help="JSON Lines of {old, new}")
    parser.add_argument("--prefeval", type=Path, help="JSON Lines of {preference}")
    parser.add_argument("--clinc", type=Path, help="JSON Lines of {text}")
    arguments = parser.parse_args()
    with serving() as server:
        caller = Caller(server)
        writes = [*write_rows(caller, arguments.split, arguments)]
        evictions = [row for name in PAIR_SETS for row in pair_rows(caller, f"{name}-{arguments.split}")]
        if arguments.locomo:
            write_row, evict_row = locomo_rows(caller, arguments.locomo)
            writes.append(write_row)
            evictions.append(evict_row)
        if arguments.longmemeval:
            evictions += update_rows(caller, arguments.longmemeval)
    print_table(["Write gate", "Kept"], writes)
    print_table(["Evict gate", "Evicted", "Evicted or flagged"], evictions)


if __name__ == "__main__":
    main()
