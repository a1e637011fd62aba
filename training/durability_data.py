"""What the write gate's model is trained on."""

import random
import re
from pathlib import Path
from typing import Any

from training.corpus import DATA, is_held_out, read_jsonl

HELD_OUT_INTENTS_PERCENT = 20
SMALL_TALK = ("passing-state", "question", "request", "chatter", "assistant-chatter")
BULK_JUNK = ("general-knowledge", "log", "task-state", "assistant-chatter")
FIRST_PERSON = re.compile(r"(i|my|we|our)\b", re.IGNORECASE)
ROLE = re.compile(r"(You are|You're|Act as) ")
RULE = re.compile(r"(Always|Never|Do not|Don't|Use|Keep|When|If|Before) ")

# Drawn afresh for each epoch.
COMMANDS = 800
FIRST_PERSON_COMMANDS = 300
STORED_FACTS = 600
MIXTURES = 450
SYSTEM_PROMPTS = 80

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


def paragraph(sentences: list[str]) -> str:
    return " ".join(text if text[-1] in ".!?" else f"{text}." for text in sentences)


def mixture(facts: list[str], junk: list[str]) -> Row:
    """A few sentences of junk, half the time with a fact among them."""
    sentences = chance.sample(junk, chance.randint(2, 7))
    durable = chance.random() < 0.5
    if durable:
        sentences[chance.randrange(len(sentences))] = chance.choice(facts)
    return paragraph(sentences), durable


def system_prompt(roles: list[str], rules: list[str]) -> Row:
    """Rules that would be worth keeping from a user are junk after "You are..."."""
    return paragraph([chance.choice(roles), *chance.sample(rules, chance.randint(1, 5))]), False


def longer_texts(written: list[dict[str, Any]]) -> list[Row]:
    def of_kind(*kinds: str) -> list[str]:
        return [row["text"] for row in written if row["kind"] in kinds]

    facts = [row["text"] for row in written if row["durable"] and FIRST_PERSON.match(row["text"])]
    pools = [of_kind(*SMALL_TALK)] * len(BULK_JUNK) + [of_kind(kind) for kind in BULK_JUNK]
    roles = [text for text in of_kind("system-prompt", "role-prompts") if ROLE.match(text)]
    rules = [row["text"] for row in written if row["durable"] and RULE.match(row["text"])]
    rules += of_kind("system-prompt")
    mixtures = [mixture(facts, chance.choice(pools)) for _ in range(MIXTURES)]
    return mixtures + [system_prompt(roles, rules) for _ in range(SYSTEM_PROMPTS)]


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
    like_facts = [text for text in clinc if FIRST_PERSON.match(text)]
    rows += [(text, False) for text in chance.sample(like_facts, FIRST_PERSON_COMMANDS)]
    rows += longer_texts(written)
    return [(retype(text), durable) for text, durable in rows]
