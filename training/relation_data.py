"""Training examples for the relation models: written, derived from those, and mined."""

import random
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import torch
from transformers import AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from training.corpus import DATA, read_jsonl
from training.finetune import Example

# In the order of the entailment model's outputs, so that its head is a useful start.
LABELS = ("restates", "coexists", "supersedes")
PAIR_FILES = ("pairs.jsonl", "pairs-extra.jsonl", "pairs-hard.jsonl")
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


def written(files: Sequence[str] = PAIR_FILES) -> list[Row]:
    return [Row(row["old"], row["new"], row["label"]) for name in files for row in read_jsonl(DATA / name)]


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


def mined(rows: Sequence[Row], count: int) -> list[tuple[str, str]]:
    """Unlabelled (new, old) inputs: texts with a near fact that they were not written for, as in a store."""
    chooser = random.Random(0)
    known = {(row.new, row.old) for row in rows}
    olds = sorted({row.old for row in rows})
    news = chooser.sample(sorted({row.new for row in rows}), count)
    nearest = (_embed(news) @ _embed(olds).T).topk(6).indices.tolist()
    pairs = [(new, olds[chooser.choice(near)]) for new, near in zip(news, nearest, strict=True)]
    return [pair for pair in pairs if pair not in known]


def _chatty(row: Row, chooser: random.Random) -> Row:
    body = row.new if row.new.startswith("I") else row.new[0].lower() + row.new[1:]
    return row._replace(new=chooser.choice(OPENERS) + body.rstrip(".!") + chooser.choice(CLOSERS))


def _about_someone_else(rows: Sequence[Row], chooser: random.Random) -> Iterator[Row]:
    """A change or restatement says nothing about a fact once its subject has another name."""
    common_words = {word for row in rows for word in re.findall(r"\b[a-z]+", f"{row.old} {row.new}")}
    named = [
        (row, name[0])
        for row in rows
        if row.label != "coexists"
        and (name := re.match(r"[A-Z][a-z]{2,}(?=(?:'s)? [a-z])", row.old))
        and name[0].lower() not in common_words
        and row.new.startswith(name[0])
    ]
    for row, name in named:
        if (other := chooser.choice(named)[1]) != name:
            yield Row(row.old, row.new.replace(name, other), "coexists")


@torch.inference_mode()
def _embed(texts: Sequence[str]) -> torch.Tensor:
    tokenizer, model = _embedder()
    vectors = []
    for start in range(0, len(texts), 64):
        batch = tokenizer(list(texts[start : start + 64]), padding=True, return_tensors="pt")
        vectors.append((model(**batch).last_hidden_state.float() * batch["attention_mask"][..., None]).sum(1))
    return torch.nn.functional.normalize(torch.cat(vectors))


@cache
def _embedder() -> tuple[PreTrainedTokenizerBase, PreTrainedModel]:
    return AutoTokenizer.from_pretrained(EMBEDDER), AutoModel.from_pretrained(EMBEDDER, dtype=torch.bfloat16)
