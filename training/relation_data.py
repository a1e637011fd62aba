"""Training examples for the relation models: written pairs, and pairs derived from them."""

import random
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import torch
from transformers import AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from training.corpus import DATA, TAUGHT, labelled_pairs, read_jsonl
from training.finetune import Example

# In the order of the entailment model's outputs, so that its head is a useful start.
LABELS = ("restates", "coexists", "supersedes")
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"

OPENERS = (
    "By the way, ",
    "Oh, and ",
    "FYI ",
    "Thanks! ",
    "Before I forget, ",
    "Just so you know, ",
    "ok so ",
)
CLOSERS = (
    ", so do you have any tips?",
    ", and I was wondering what you would suggest.",
    ", if that makes any difference.",
    ", anyway, can you help me plan my week?",
    ", but that's beside the point.",
    " lol",
)


class Row(NamedTuple):
    old: str
    new: str
    label: str

    def example(self) -> Example:
        """The newer text is the premise, and the fact is the hypothesis."""
        return Example((self.new, self.old), [float(label == self.label) for label in LABELS])


def written() -> list[Row]:
    return [Row(row["old"], row["new"], row["label"]) for row in labelled_pairs()]


def taught() -> list[Example]:
    """Neighbours in random stores, with the careful model's probabilities. See `distillation.py`."""
    return [Example((row["new"], row["old"]), [row[label] for label in LABELS]) for row in read_jsonl(TAUGHT)]


def stable_neighbours() -> list[Row]:
    """Each fact of a store in which nothing changes, with its two nearest earlier facts. Closest first."""
    scored = []
    for store in read_jsonl(DATA / "stable-stores.jsonl"):
        facts = store["facts"]
        vectors = _embed(facts)
        for at in range(1, len(facts)):
            cosines, nearest = (vectors[:at] @ vectors[at]).topk(min(2, at))
            scored += [
                (cosine, Row(facts[earlier], facts[at], "coexists"))
                for cosine, earlier in zip(cosines.tolist(), nearest.tolist(), strict=True)
            ]
    return [row for _, row in sorted(scored, reverse=True)]


def variants(rows: Sequence[Row], count: int) -> list[Row]:
    """Up to `count` each of chatty, reversed and other-person versions of the rows."""
    chooser = random.Random(0)
    chatty = [_chatty(row, chooser) for row in rows if row.new.startswith(("I ", "I'", "My ", "We "))]
    reversed_ = [Row(row.new, row.old, row.label) for row in rows if row.label == "restates"]
    kinds = (chatty, reversed_, list(_about_someone_else(rows, chooser)))
    return [row for kind in kinds for row in chooser.sample(kind, min(count, len(kind)))]


def strangers(rows: Sequence[Row], count: int) -> list[Row]:
    """Texts paired at random: these all but always coexist, however much one sounds like a change."""
    chooser = random.Random(0)
    return [Row(chooser.choice(rows).old, chooser.choice(rows).new, "coexists") for _ in range(count)]


def wordy(count: int) -> list[Row]:
    """Long pairs from stable stores. Without them, a small model learns that length means change."""
    chooser = random.Random(0)
    stores = read_jsonl(DATA / "stable-stores.jsonl")
    rows = [
        Row(old, new, "coexists")
        for store in stores
        if store["domain"] == "observations"
        for old, new in combinations(store["facts"], 2)
    ]
    for store in chooser.choices(stores, k=count):
        facts = store["facts"]
        first, second, third, fourth = (facts[at] for at in sorted(chooser.sample(range(len(facts)), 4)))
        old = chooser.choice((first, _joined(first, second, chooser)))
        rows.append(Row(old, _joined(third, fourth, chooser), "coexists"))
    return rows


def _joined(first: str, second: str, chooser: random.Random) -> str:
    subject, _, predicate = second.partition(" ")
    rest = predicate if first.startswith(f"{subject} ") else second
    return first.rstrip(".") + chooser.choice((" and ", ", and ", ", and also ", ", but ")) + rest


def _chatty(row: Row, chooser: random.Random) -> Row:
    body = row.new if row.new.startswith("I") else row.new[0].lower() + row.new[1:]
    return row._replace(new=chooser.choice(OPENERS) + body.rstrip(".!") + chooser.choice(CLOSERS))


def _about_someone_else(rows: Sequence[Row], chooser: random.Random) -> Iterator[Row]:
    """A change says nothing about a fact once its subject has another name."""
    common_words = {word for row in rows for word in re.findall(r"\b[a-z]+", f"{row.old} {row.new}")}
    named = [
        (row, name[0])
        for row in rows
        if row.label == "supersedes"
        and (name := re.match(r"[A-Z][a-z]{2,}(?=(?:'s)? [a-z])", row.old))
        and name[0].lower() not in common_words
        and row.new.startswith(name[0])
    ]
    for row, name in named:
        if (other := chooser.choice(named)[1]) != name:
            yield Row(row.old, row.new.replace(name, other), "coexists")


@torch.inference_mode()
def _embed(texts: list[str]) -> torch.Tensor:
    tokenizer, model = _embedder()
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    tokens = model(**batch).last_hidden_state.float() * batch["attention_mask"][..., None]
    return torch.nn.functional.normalize(tokens.sum(1))


@cache
def _embedder() -> tuple[PreTrainedTokenizerBase, PreTrainedModel]:
    return AutoTokenizer.from_pretrained(EMBEDDER), AutoModel.from_pretrained(EMBEDDER, dtype=torch.bfloat16)
