"""What the write gate's model is trained on."""

import random
from pathlib import Path
from typing import Any

from training.corpus import DATA, is_held_out, read_jsonl

HELD_OUT_INTENTS_PERCENT = 30
SMALL_TALK = ("passing-state", "question", "request", "chatter", "assistant-chatter")

# Drawn afresh for each epoch.
COMMANDS = 800
STORED_FACTS = 600
MIXTURES = 400

Row = tuple[str, bool]
chance = random.Random(0)


def training_rows(clinc: Path, epochs: int) -> list[Row]:
    sources = read_jsonl(DATA / "durability.jsonl"), stored_facts(), commands(clinc, held_out=False)
    return [row for _ in range(epochs) for row in epoch(*sources)]


def commands(clinc: Path, *, held_out: bool) -> list[str]:
    """Whole intents are held out, since the commands of one intent paraphrase each other."""
    rows = read_jsonl(clinc)
    return [row["text"] for row in rows if is_held_out(row["intent"], HELD_OUT_INTENTS_PERCENT) == held_out]


def stored_facts() -> list[str]:
    """The evict gate's training stores, whose facts are all durable."""
    facts = {fact for store in read_jsonl(DATA / "stable-stores.jsonl") for fact in store["facts"]}
    return sorted(facts | {pair["old"] for pair in read_jsonl(DATA / "pairs.jsonl")})


def mixture(facts: list[str], chatter: list[str]) -> Row:
    """A few sentences of small talk, half the time with a fact among them."""
    sentences = chance.sample(chatter, chance.randint(2, 4))
    durable = chance.random() < 0.5
    if durable:
        sentences[chance.randrange(len(sentences))] = chance.choice(facts)
    return " ".join(text if text[-1] in ".!?" else f"{text}." for text in sentences), durable


def retype(text: str) -> str:
    """Vary the punctuation, which tells where a row came from but not what it is worth."""
    if chance.random() < 0.3:
        text = text[:-1] if text[-1] in ".?!" and len(text) > 1 else f"{text}."
    if chance.random() < 0.15:
        text = text.replace("'", chance.choice(("", " ", "’")))
    return text


def epoch(written: list[dict[str, Any]], facts: list[str], clinc: list[str]) -> list[Row]:
    rows = [(row["text"], row["durable"]) for row in written]
    rows += [(text, True) for text in chance.sample(facts, STORED_FACTS)]
    rows += [(text, False) for text in chance.sample(clinc, COMMANDS)]
    own = [text for text, durable in rows if durable and text.lower().startswith(("i ", "i'", "my ", "we "))]
    chatter = [row["text"] for row in written if row["kind"] in SMALL_TALK]
    rows += [mixture(own, chatter) for _ in range(MIXTURES)]
    return [(retype(text), durable) for text, durable in rows]
