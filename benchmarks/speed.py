"""`select` and `remember` over HTTP, against the peers in-process. Run it on an idle machine.

The contenders take turns in short rounds, so that a change in the machine's speed reaches them all.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from statistics import median

from benchmarks import peers
from benchmarks.support import (
    BATCH,
    Caller,
    fact_texts,
    new_facts,
    print_table,
    serving,
    timed,
    turns,
    worker_megabytes,
)

OURS = "jevmemory, over HTTP"
FACTS, MANY_FACTS = 10_000, 100_000
TOKEN_BUDGET = 800
ROUNDS, CALLS_PER_ROUND = 5, 40

Timer = Callable[[list[str]], list[float]]


def take_turns(timers: dict[str, Timer], inputs: list[str]) -> dict[str, float]:
    """Each contender's median. The first round only warms up."""
    times = defaultdict(list)
    for round_ in range(ROUNDS + 1):
        for name, timer in timers.items():
            measured = timer(inputs[round_ * CALLS_PER_ROUND :][:CALLS_PER_ROUND])
            times[name] += measured if round_ else []
    return {name: median(measured) for name, measured in times.items()}


def selecting(caller: Caller, user_id: str) -> Timer:
    return partial(
        timed, lambda turn: caller.post("/select", user_id=user_id, state=turn, token_budget=TOKEN_BUDGET)
    )


def load(caller: Caller, user_id: str, texts: list[str]) -> float:
    """The median milliseconds per fact of a forced batch."""
    batches = [[{"text": text} for text in texts[at : at + BATCH]] for at in range(0, len(texts), BATCH)]
    return median(timed(partial(caller.remember_all, user_id=user_id, force=True), batches)) / BATCH


def compare(caller: Caller, running: list[peers.Running]) -> None:
    calls = (ROUNDS + 1) * CALLS_PER_ROUND
    texts = fact_texts(FACTS)
    per_forced_fact = load(caller, "ilse", texts)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda peer: peer.fill(texts), running))
    searches = {peer.setup.name: partial(peer.timed, "search") for peer in running}
    selects = take_turns({OURS: selecting(caller, "ilse")} | searches, turns(calls))
    remembering = partial(timed, lambda text: caller.post("/memories", user_id="ilse", text=text))
    adds = {peer.setup.name: partial(peer.timed, "add") for peer in running}
    writes = take_turns({OURS: remembering} | adds, new_facts())

    def cell(times: dict[str, float], name: str) -> str:
        return f"{times[name]:.2f} ms" + ("" if name == OURS else f" ({times[name] / times[OURS]:.1f}×)")

    rows = [[name, cell(selects, name), cell(writes, name)] for name in selects]
    print_table([f"{FACTS:,} facts", "Select or search", "One write (only ours is gated)"], rows)
    against = (
        f" ({writes[peers.CHROMA.name] / per_forced_fact:.1f}× faster than Chroma's add)"
        if peers.CHROMA.name in writes
        else ""
    )
    print(f"A forced batch: {per_forced_fact:.2f} ms a fact{against}")


def scale_up(caller: Caller) -> None:
    load(caller, "noor", fact_texts(MANY_FACTS))
    few, many = selecting(caller, "ilse"), selecting(caller, "noor")

    def after_a_write(asked: list[str]) -> list[float]:
        times = []
        for turn in asked:
            caller.post("/memories", user_id="noor", text=turn, force=True)
            times += many([turn])
        return times

    print(f"The first select at {MANY_FACTS:,} facts loads the index: {many(['hello'])[0] / 1000:.1f} s")
    times = take_turns(
        {"few": few, "many": many, "after": after_a_write}, turns((ROUNDS + 1) * CALLS_PER_ROUND)
    )
    print(
        f"Select at {MANY_FACTS:,} facts: {times['many']:.2f} ms ({times['many'] / times['few']:.1f}× "
        f"the time at {FACTS:,}); right after a write: {times['after']:.2f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    stores = sorted({setup.store or "numpy" for setup in peers.PEERS})
    parser.add_argument(
        "--peers", nargs="*", choices=stores, help="run the peers too: all, or those on these stores"
    )
    parser.add_argument("--large", action="store_true", help=f"also measure {MANY_FACTS:,} facts")
    arguments = parser.parse_args()
    with serving() as server:
        caller = Caller(server)
        with ExitStack() as stack:
            wanted = () if arguments.peers is None else arguments.peers or stores
            setups = [s for s in (*peers.PEERS, *peers.AT_FULL_PRECISION) if (s.store or "numpy") in wanted]
            compare(caller, [stack.enter_context(peers.running(setup)) for setup in setups])
        print(f"The worker's peak memory: {worker_megabytes(server):.0f} MB")
        if arguments.large:
            scale_up(caller)
            print(f"The worker's peak memory: {worker_megabytes(server):.0f} MB")


if __name__ == "__main__":
    main()
