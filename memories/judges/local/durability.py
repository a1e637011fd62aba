"""How likely a text is to hold a fact worth keeping."""

import textwrap
from functools import cache
from pathlib import Path

from memories.judges.local.classifier import WEIGHTS, Classifier
from memories.judges.local.language import is_readable
from memories.search.state import split_sentences

FOLDER = WEIGHTS / "durability"
WINDOW_CHARACTERS = 300
OPENING_CHARACTERS = 60


class DurabilityModel:
    """Safe to share between threads."""

    def __init__(self, folder: Path = FOLDER) -> None:
        self._classifier = load_classifier(folder)

    def score(self, text: str) -> float | None:
        """From 0 to 1, where 0.6 is the operating point. `None` when the model cannot read the language."""
        if not is_readable(text):
            return None
        first, *rest = windows(text)
        # The opening tells a system prompt's later rules from a user's standing instructions.
        opening = " ".join(split_sentences(first)[:1])[:OPENING_CHARACTERS]
        inputs = [first, *(f"{opening} {window}" for window in rest)]
        scores = [self._classifier.scores(window)["durable"] for window in inputs]
        best = max(scores)
        # Each window is another chance to be fooled, so the best one's odds are divided among them.
        return best / (best + len(scores) * (1 - best))


@cache
def load_classifier(folder: Path) -> Classifier:
    """One copy serves both the scores and the kind vectors."""
    return Classifier(folder)


def windows(text: str) -> list[str]:
    """The whole text, in runs of sentences about as long as those the model was trained on."""
    if len(text) <= WINDOW_CHARACTERS:
        return [text]
    runs = [""]
    for sentence in split_sentences(text):
        for piece in textwrap.wrap(sentence, WINDOW_CHARACTERS):
            if runs[-1] and len(runs[-1]) + len(piece) >= WINDOW_CHARACTERS:
                runs.append("")
            runs[-1] = f"{runs[-1]} {piece}".lstrip()
    return runs
