"""What `select` finds, through the running server, and the peers' beside it.

Recall is the mean share of a question's evidence turns that the returned items stand for, counting only
evidence that some item covers. Precision is the mean share of the returned items that stand for evidence.
Our budget pays for the whole rendered prompt, and a peer's for bare text.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median
from uuid import uuid4

from benchmarks import needs, peers
from benchmarks.support import Caller, print_table, serving
from memories.tokens import estimate_tokens
from training.corpus import read_jsonl
from training.locomo import Conversation, Item, read_locomo

BUDGETS = (400, 800)
TOP = 10
PEER_RESULTS = 100
PREFERENCE_STORES = 25
COMMANDS_PER_STORE = 20

# A question's results: the top ten, then what fits each budget.
Ask = Callable[[str], list[list[str]]]
Fill = Callable[[list[Item]], Ask]


def ours(caller: Caller, *, force: bool) -> Fill:
    def fill(items: list[Item]) -> Ask:
        user_id = uuid4().hex
        caller.remember_all((item.as_candidate() for item in items), user_id=user_id, force=force)
        options = [{"limit": TOP}, *({"token_budget": budget} for budget in BUDGETS)]
        return lambda question: [selected(caller, user_id, question, **each) for each in options]

    return fill


def selected(caller: Caller, user_id: str, state: str, **options: int) -> list[str]:
    return [m["text"] for m in caller.post("/select", user_id=user_id, state=state, **options)["memories"]]


def theirs(peer: peers.Running) -> Fill:
    def ask(question: str) -> list[list[str]]:
        ranked = peer.search(question, PEER_RESULTS)
        return [ranked[:TOP], *(within(ranked, budget) for budget in BUDGETS)]

    def fill(items: list[Item]) -> Ask:
        peer.fill([item.text for item in items])
        return ask

    return fill


def within(ranked: list[str], budget: int) -> list[str]:
    fitting = []
    for text in ranked:
        if estimate_tokens(text) <= budget:
            fitting.append(text)
            budget -= estimate_tokens(text)
    return fitting


def recall(conversations: list[Conversation], kind: str, fill: Fill) -> list[str]:
    shares = []
    for conversation in conversations:
        items, covers = getattr(conversation, kind), defaultdict(set)
        for item in items:
            covers[item.text] |= item.covers
        ask, covered = fill(items), set().union(*covers.values())
        for question in conversation.questions:
            if evidence := question.evidence & covered:
                shares.append([rates(evidence, [covers[t] for t in texts]) for texts in ask(question.text)])
    columns = (zip(*column, strict=True) for column in zip(*shares, strict=True))
    return [f"{mean(recalls):.3f} ({mean(precisions):.3f})" for recalls, precisions in columns]


def rates(evidence: set[str], returned: list[set[str]]) -> tuple[float, float]:
    useful = [covered & evidence for covered in returned if covered & evidence]
    return len(set().union(*useful)) / len(evidence), len(useful) / (len(returned) or 1)


def report_locomo(
    caller: Caller, conversations: list[Conversation], setups: tuple[peers.Setup, ...], *, gated: bool
) -> None:
    def both(fill: Fill) -> list[str]:
        return [*recall(conversations, "turns", fill), *recall(conversations, "facts", fill)]

    rows = [["jevmemory", *both(ours(caller, force=True))]]
    if gated:
        judged = recall(conversations, "facts", ours(caller, force=False))
        rows.append(["jevmemory, through the write gate", "", "", "", *judged])
    for setup in setups:
        with peers.running(setup) as peer:
            rows.append([setup.name, *both(theirs(peer))])
    columns = [f"top {TOP}", *(f"{budget} tokens" for budget in BUDGETS)]
    print_table(
        [
            "LoCoMo: recall (precision)",
            *(f"{kind}: {column}" for kind in ("Turns", "Facts") for column in columns),
        ],
        rows,
    )


def preference_stores(path: Path, count: int) -> list[list[dict[str, str]]]:
    """Each store holds one preference from every topic."""
    by_topic = needs.grouped(path, "topic")
    return [[rows[n % len(rows)] for rows in by_topic.values()] for n in range(count)]


def report_prefeval(
    caller: Caller, stores: list[list[dict[str, str]]], commands_path: Path, setups: tuple[peers.Setup, ...]
) -> None:
    chance = random.Random(0)
    commands = [row["text"] for row in read_jsonl(commands_path)]
    unrelated = [chance.sample(commands, COMMANDS_PER_STORE) for _ in stores]

    def measure(fill: Callable[[list[str]], Callable[[str], list[str]]]) -> list[str]:
        hits, sizes = [], []
        for store, asked in zip(stores, unrelated, strict=True):
            ask = fill([row["preference"] for row in store])
            hits += [row["preference"] in ask(row["question"])[:3] for row in store]
            sizes += [len(ask(command)) for command in asked]
        return [f"{mean(hits):.1%}", f"{median(sizes):g}"]

    def fill_ours(texts: list[str]) -> Callable[[str], list[str]]:
        user_id = uuid4().hex
        caller.remember_all(({"text": text} for text in texts), user_id=user_id, force=True)
        return lambda state: selected(caller, user_id, state)

    rows = [["jevmemory", *measure(fill_ours)]]
    for setup in setups:
        with peers.running(setup) as peer:
            rows.append(
                [setup.name, *measure(lambda texts: peer.fill(texts) or (lambda s: peer.search(s, 20)))]
            )
    print_table(["PrefEval", "Preference in the top 3", "Median facts for an unrelated command"], rows)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--needs", action="store_true", help="constraints, rules and causes")
    parser.add_argument("--languages", action="store_true", help="in each language, and across languages")
    parser.add_argument("--locomo", type=Path, help="LoCoMo's JSON")
    parser.add_argument("--conversations", type=int, nargs="+", help="only these of LoCoMo's, counted from 1")
    parser.add_argument("--forced-only", action="store_true", help="skip LoCoMo's run through the write gate")
    parser.add_argument("--prefeval", type=Path, help="JSON Lines of {topic, preference, question}")
    parser.add_argument("--clinc", type=Path, help="JSON Lines of {text}: unrelated commands")
    parser.add_argument("--most", type=int, help="for a quick look: at most this many turns or stores a row")
    parser.add_argument("--peers", action="store_true", help="run the peers too (see `make peers`)")
    given = parser.parse_args()
    if not (given.needs or given.languages or given.locomo or given.prefeval or given.clinc):
        parser.error("give at least one of --needs, --languages, --locomo, --prefeval and --clinc")
    return given


def main() -> None:
    given = parse_arguments()
    setups = peers.PEERS if given.peers else ()
    with serving() as server:
        caller = Caller(server)
        if given.needs:
            needs.report_needs(caller, given.most)
        if given.languages:
            needs.report_languages(caller, given.most)
        if given.clinc:
            needs.report_noise(caller, given.clinc, given.most)
        if given.prefeval:
            stores = preference_stores(given.prefeval, given.most or PREFERENCE_STORES)
            needs.report_preferences(caller, stores)
            if given.clinc:
                report_prefeval(caller, stores, given.clinc, setups)
        if given.locomo:
            chosen = [
                conversation._replace(questions=needs.some(conversation.questions, given.most))
                for number, conversation in enumerate(read_locomo(given.locomo), 1)
                if not given.conversations or number in given.conversations
            ]
            report_locomo(caller, chosen, setups, gated=not given.forced_only)


if __name__ == "__main__":
    main()
