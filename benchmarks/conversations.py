"""How much of LoCoMo's evidence a context holds, and what appends and contexts cost at length.

python -m benchmarks.conversations recall LOCOMO.json
python -m benchmarks.conversations speed
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks import support
from benchmarks.support import Caller
from memories.packing import BULLET, line
from memories.tokens import estimate_tokens
from training.locomo import Conversation, Item, read_locomo

BUDGET = 2_000
USER = "bench"
CHAT = "/conversations/chat"
ROUNDS = 100


def append_all(caller: Caller, user_id: str, messages: Iterable[dict[str, Any]]) -> None:
    remaining = iter(messages)
    while batch := list(islice(remaining, support.BATCH)):
        caller.post(f"{CHAT}/messages", user_id=user_id, messages=batch)


def wait_for_summary(caller: Caller, user_id: str) -> None:
    while caller.call("GET", f"{CHAT}?user_id={user_id}")["last_token_count"] > 4_000:
        time.sleep(0.2)


def as_messages(turns: list[Item]) -> list[dict[str, Any]]:
    """Whoever speaks first is the user."""
    first = turns[0].text.partition(":")[0]
    return [
        {
            "role": "user" if turn.text.startswith(f"{first}:") else "assistant",
            "content": turn.text,
            "timestamp": turn.occurred_at,
        }
        for turn in turns
    ]


def last_tokens(turns: list[Item]) -> str:
    kept, left = [], BUDGET
    for turn in reversed(turns):
        left -= estimate_tokens(turn.text)
        if left < 0:
            break
        kept.append(turn.text)
    return "\n".join(kept)


def held(evidence: list[Item], text: str) -> list[bool]:
    """A turn counts only if all of it is there, as it stands or as a bullet."""
    return [turn.text in text or line(turn.text).removeprefix(BULLET) in text for turn in evidence]


def contexts(caller: Caller, conversation: Conversation) -> Iterator[tuple[list[Item], str]]:
    """Each question's evidence, and the text of its context."""
    append_all(caller, conversation.name, as_messages(conversation.turns))
    wait_for_summary(caller, conversation.name)
    for question in conversation.questions:
        if evidence := [turn for turn in conversation.turns if turn.covers & question.evidence]:
            asked = {"user_id": conversation.name, "input": question.text, "token_budget": BUDGET}
            context = caller.post(f"{CHAT}/context", **asked)
            assert context["tokens"] <= BUDGET
            yield evidence, "\n".join(message["content"] for message in context["messages"])


def recall(path: Path) -> None:
    in_context, in_tail = [], []
    with support.serving() as server:
        for conversation in read_locomo(path):
            tail = last_tokens(conversation.turns)
            for evidence, text in contexts(Caller(server), conversation):
                in_context.append(held(evidence, text))
                in_tail.append(held(evidence, tail))
    support.print_table(
        [f"{len(in_context)} questions", "Mean share per question", "All evidence turns pooled"],
        (
            [name, f"{mean(map(mean, found)):.3f}", f"{mean(chain.from_iterable(found)):.3f}"]
            for name, found in (("`context`", in_context), (f"The last {BUDGET:,} tokens", in_tail))
        ),
    )


def speed(size: int) -> None:
    texts, questions = support.fact_texts(size), support.turns(ROUNDS)
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    with support.serving() as server:
        caller = Caller(server)
        caller.remember_all(({"text": text} for text in texts), user_id="facts", force=True)
        append_all(caller, USER, messages)
        wait_for_summary(caller, USER)

        def append(user_id: str, text: str) -> None:
            caller.post(f"{CHAT}/messages", user_id=user_id, messages=[{"role": "user", "content": text}])

        calls = {
            f"`select` at {size:,} facts": lambda text: caller.post(
                "/select", user_id="facts", state=text, token_budget=BUDGET
            ),
            f"`context` at {size:,} messages": lambda text: caller.post(
                f"{CHAT}/context", user_id=USER, input=text, token_budget=BUDGET
            ),
        }
        appends = {
            "Append to a new conversation": lambda text: append("short", text),
            f"Append at {size:,} messages": lambda text: append(USER, text),
        }
        support.print_table(
            ["Call", "Median ms"], [*alternating(calls, questions), *alternating(appends, questions)]
        )


def alternating(calls: dict[str, Any], inputs: list[str]) -> list[list[str]]:
    """Each input goes to every call in turn, so that they share whatever else the machine is doing."""
    rounds = [[support.timed(call, [text])[0] for call in calls.values()] for text in inputs]
    return [
        [name, f"{median(times):.1f}"] for name, times in zip(calls, zip(*rounds, strict=True), strict=True)
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("recall").add_argument("locomo", type=Path)
    parts.add_parser("speed").add_argument("--size", type=int, default=10_000)
    options = parser.parse_args()
    recall(options.locomo) if options.part == "recall" else speed(options.size)
