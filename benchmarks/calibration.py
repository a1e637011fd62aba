"""Whether a durability of 0.8 means that 8 in 10 such spans should be kept.

It prints the Platt scaling that fits the development chats, and the shipped one's error on the test chats.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.support import CASES, print_table
from memories.formats.cases import ChatCase
from memories.judges.local.reader import SHIFT, SLOPE, get_reader
from memories.search.state import Turn
from training.corpus import read_jsonl

BINS = 5
NEWTON_STEPS = 25


def labelled_scores(split: str) -> tuple[np.ndarray, np.ndarray]:
    cases = [
        row for name in ("chats", "chats-languages") for row in read_jsonl(CASES / f"{name}-{split}.jsonl")
    ]
    scores, labels = zip(
        *(found for row in cases for found in _spans(ChatCase.model_validate(row))), strict=True
    )
    return np.array(scores), np.array(labels, float)


def _spans(case: ChatCase) -> Iterator[tuple[float, bool]]:
    """A case names only some of its facts, so a span that it says nothing of is left out."""
    wanted = [*(words[-1] for words in case.kept), *case.outdated, *case.still_true]
    turns = [Turn(message["role"], message["content"]) for message in case.messages]
    for at, turn in enumerate(turns):
        for claim in get_reader().read(turn.text, turns[:at]).claims if turn.role == "user" else ():
            text = turn.text[slice(*claim.span)]
            if case.is_idle or any(words in text for words in case.left_out):
                yield claim.durability, False
            elif any(words in text for words in wanted):
                yield claim.durability, True


def fitted(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The slope and shift for the model's own log odds, by Newton's method."""
    inputs = np.column_stack([(np.log(scores / (1 - scores)) - SHIFT) / SLOPE, np.ones_like(scores)])
    line = np.zeros(2)
    for _ in range(NEWTON_STEPS):
        likely = 1 / (1 + np.exp(-inputs @ line))
        line += np.linalg.solve(inputs.T * likely * (1 - likely) @ inputs, inputs.T @ (labels - likely))
    return line


def main() -> None:
    print("Slope and shift that fit the development chats:", fitted(*labelled_scores("dev")).round(2), "\n")
    scores, labels = labelled_scores("test")
    bins = [(at, (scores * BINS).astype(int).clip(max=BINS - 1) == at) for at in range(BINS)]
    bins = [(at, members) for at, members in bins if members.any()]
    print_table(
        ["Durability", "Spans", "Mean score", "Should be kept"],
        (
            [
                f"{at / BINS} to {(at + 1) / BINS}",
                m.sum(),
                f"{scores[m].mean():.2f}",
                f"{labels[m].mean():.2f}",
            ]
            for at, m in bins
        ),
    )
    error = sum(abs((scores[members] - labels[members]).sum()) for _, members in bins) / len(scores)
    print(f"Expected calibration error: {error:.3f}")


if __name__ == "__main__":
    main()
