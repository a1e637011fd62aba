"""What Mem0's `search` costs against `select`: the same server, facts and turns, taken in turn."""

import argparse
from collections.abc import Callable
from statistics import median

from benchmarks.support import Caller, print_table, seed_facts, serving, timed, turns, use_data_of

USER = {"user_id": "ilse"}
RESULTS = 10
WARM_UP = 20


def calls(ours: Caller, mem0: Caller) -> dict[str, Callable[[str], int]]:
    """Each returns how many facts it was given."""

    def search(turn: str, **filters: object) -> int:
        return len(mem0.post("/v3/memories/search/", query=turn, top_k=RESULTS, filters=filters)["results"])

    return {
        "select": lambda turn: len(ours.post("/select", state=turn, limit=RESULTS, **USER)["memories"]),
        "search": lambda turn: search(turn, **USER),
        "search, with a filter on dates": lambda turn: search(turn, created_at={"gte": "2020-01-01"}, **USER),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=10_000)
    parser.add_argument("--turns", type=int, default=300)
    options = parser.parse_args()
    with serving() as server:
        use_data_of(server)
        seed_facts(USER["user_id"], options.facts)
        named = calls(Caller(server), Caller(server, root="/mem0"))
        times: dict[str, list[float]] = {name: [] for name in named}
        for number, turn in enumerate(turns(WARM_UP + options.turns)):
            # Each call goes first as often as the others, in case a repeated turn is cheaper.
            for name in ([*named] * 2)[number % len(named) :][: len(named)]:
                times[name] += timed(named[name], [turn])
        found = {name: sum(map(call, turns(WARM_UP))) / WARM_UP for name, call in named.items()}
    medians = {name: median(ms[WARM_UP:]) for name, ms in times.items()}
    print_table(
        ["Call", "Median ms", "Against select", "Facts returned"],
        (
            [name, f"{ms:.2f}", f"{ms / medians['select']:.2f}×", f"{found[name]:.1f}"]
            for name, ms in medians.items()
        ),
    )


if __name__ == "__main__":
    main()
