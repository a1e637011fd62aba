"""Time that `jevmemory-hook` adds to a prompt in Claude Code, from starting its process to its exit."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles

from jevmemory_client import JevMemory

from benchmarks.support import print_table, serving
from tests.client.hook import Hook, context_of
from tests.support.server import eventually

TOOLS = ["ruff", "mypy", "pytest", "eslint", "cargo", "gradle", "terraform", "helm", "webpack", "bazel"]


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def measure(hook: Hook, memory: JevMemory, runs: int) -> dict[str, list[float]]:
    def expect_facts(output: dict[str, object]) -> None:
        if not context_of(output):
            raise RuntimeError(f"The hook gave no facts: {output}")

    times: dict[str, list[float]] = {"Python alone": [], "SessionStart": [], "UserPromptSubmit": []}
    for run in range(runs):
        prompt = f"Which tool checks service {run}? Is it {TOOLS[run % len(TOOLS)]}?"
        times["Python alone"].append(milliseconds(lambda: subprocess.run([sys.executable, "-c", ""])))
        times["SessionStart"].append(milliseconds(lambda: expect_facts(hook.event("SessionStart"))))
        times["UserPromptSubmit"].append(milliseconds(lambda text=prompt: expect_facts(hook.prompt(text))))
        # People type slower than the background capture runs, so it never overlaps their next prompt.
        eventually(lambda done=run: memory.stats()["total_messages"] > done)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=50)
    options = parser.parse_args()
    with serving() as server, tempfile.TemporaryDirectory() as folder:
        key = server.new_key(user="ilse")
        with JevMemory(server.url, key, timeout=600) as memory:
            texts = [f"Service {n} is checked with {TOOLS[n % len(TOOLS)]}." for n in range(options.facts)]
            for start in range(0, len(texts), 1_000):
                memory.remember_many({"text": text, "force": True} for text in texts[start : start + 1_000])
            memory.remember("Always run the tests before a commit.", force=True, kind="rule")
            memory.select("Load the index.")
            times = measure(Hook(Path(folder), server.url, key), memory, options.runs)
    rows = (
        [name, f"{median(ms):.0f}", f"{quantiles(ms, n=20, method='inclusive')[-1]:.0f}"]
        for name, ms in times.items()
    )
    print_table(["Event", "Median ms", "95th percentile"], rows)


if __name__ == "__main__":
    main()
