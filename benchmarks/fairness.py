"""One space's `select` on an idle server, and beside eight heavy requests of another space."""

import argparse
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from statistics import median, quantiles

from benchmarks.support import (
    Caller,
    fact_texts,
    print_table,
    seed_facts,
    serving,
    timed,
    turns,
    use_data_of,
)

HEAVY_CALLERS = 8
WARM_UP = 20
# Between selects, so that the heavy requests are at full stretch when each one arrives.
PAUSE_SECONDS = 0.02

Load = Callable[[Caller, str], object]


def loads(size: int) -> dict[str, Load]:
    texts = fact_texts(size)
    state = [{"role": "user", "content": text} for text in texts]
    return {
        f"Judged batches of {size}": lambda caller, user: caller.remember_all(
            ({"text": text} for text in texts), user_id=user
        ),
        f"Capture from {size} messages": lambda caller, user: caller.post(
            "/conversations/chat/messages", user_id=user, messages=state, capture=True
        ),
        f"Dry compactions of {size} facts": lambda caller, user: caller.post(
            "/compact", user_id="compacted", state=state, dry_run=True
        ),
    }


def select_times(caller: Caller, selects: int) -> list[float]:
    times = []
    for turn in turns(WARM_UP + selects):
        time.sleep(PAUSE_SECONDS)
        times += timed(lambda state: caller.post("/select", user_id="ilse", state=state), [turn])
    return times[WARM_UP:]


def beside(load: Load, heavy: list[Caller], measure: Callable[[], list[float]]) -> list[float]:
    has_ended, numbers = threading.Event(), count()

    def keep_sending(caller: Caller) -> None:
        while not has_ended.is_set():
            load(caller, f"user {time.time()} {next(numbers)}")

    with ThreadPoolExecutor(len(heavy)) as pool:
        sending = [pool.submit(keep_sending, caller) for caller in heavy]
        try:
            time.sleep(1)
            times = measure()
        finally:
            has_ended.set()
    for sender in sending:
        sender.result()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=1_000, help="of the user who selects")
    parser.add_argument("--size", type=int, default=200, help="of a heavy request")
    parser.add_argument("--selects", type=int, default=300)
    options = parser.parse_args()
    with serving() as server:
        use_data_of(server)
        seed_facts("ilse", options.facts)
        key = server.new_key(space="heavy")
        seed_facts("compacted", options.size, space="heavy")
        caller, heavy = Caller(server), [Caller(server, key) for _ in range(HEAVY_CALLERS)]
        times = {"Nothing": select_times(caller, options.selects)}
        for name, load in loads(options.size).items():
            times[name] = beside(load, heavy, lambda: select_times(caller, options.selects))
    idle = median(times["Nothing"])
    print_table(
        ["Beside", "Median ms", "Against idle", "p95 ms"],
        (
            [name, f"{median(ms):.1f}", f"{median(ms) / idle:.1f}×", f"{quantiles(ms, n=20)[-1]:.1f}"]
            for name, ms in times.items()
        ),
    )


if __name__ == "__main__":
    main()
