"""Training examples for the relation models: written pairs, and pairs derived from them."""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from training import teachers
from training.corpus import ENGLISH, labelled_pairs, read_lines, stable_stores

LETTERS = {"S": "supersedes", "R": "restates", "C": "coexists", "P": "partly"}
NAMES = ("Ada", "Bram", "Chidi", "Dev", "Elin", "Femi", "Gus", "Hana", "Ivo", "Jun", "Kofi", "Lena", "Mateo")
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
    is_english: bool = True


def sentences() -> list[Row]:
    """Pairs of clean English sentences."""
    return [Row(row["old"], row["new"], row["label"]) for row in labelled_pairs()]


def chats() -> list[Row]:
    """Pairs as people type them, in every language. A lead-in is read as the start of its text."""
    return [
        Row(line.fields[0].replace(" » ", " "), text.replace(" » ", " "), label, line.language == ENGLISH)
        for line in read_lines("changes")
        for letter, label in LETTERS.items()
        for text in line.labelled(letter)
    ]


def stable_neighbours() -> list[Row]:
    """Each fact of a store in which nothing changes, with its two nearest earlier facts. Closest first."""
    stores = [store["facts"] for store in stable_stores()]
    every = teachers.text_vectors(teachers.WORDS, [fact for facts in stores for fact in facts])
    scored = []
    for facts, vectors in zip(stores, every.split([*map(len, stores)]), strict=True):
        for at in range(1, len(facts)):
            cosines, nearest = (vectors[:at] @ vectors[at]).topk(min(2, at))
            scored += [
                (cosine, Row(facts[earlier], facts[at], "coexists"))
                for cosine, earlier in zip(cosines.tolist(), nearest.tolist(), strict=True)
            ]
    return [row for _, row in sorted(scored, reverse=True)]


def with_a_second_claim(rows: Sequence[Row], count: int, seed: int = 0) -> list[Row]:
    """Once a fact also says something unrelated, no change to its first claim outdates all of it."""
    chooser = random.Random(seed)
    own = [row for row in rows if row.old.startswith(("I ", "I'", "i ", "My ", "my ", "We ", "we "))]
    made = []
    for row in chooser.choices(own, k=count):
        first, second = chooser.sample([row.old, chooser.choice(own).old], 2)
        joint = chooser.choice((". ", ". ", " and ", ", and ", ", "))
        label = "partly" if row.label in ("supersedes", "partly") else "coexists"
        made.append(row._replace(old=first.rstrip(".") + joint + second, label=label))
    return made


def retyped(rows: Sequence[Row], chooser: random.Random) -> list[Row]:
    """Varies case and the final stop, which tell where a pair came from but not what it means."""

    def retype(text: str) -> str:
        if chooser.random() < 0.3:
            text = text[:-1] if text[-1] in ".!。" else f"{text}."
        draw = chooser.random()
        return text.lower() if draw < 0.08 else text[0].upper() + text[1:] if draw < 0.2 else text

    return [row._replace(old=retype(row.old), new=retype(row.new)) for row in rows]


def variants(rows: Sequence[Row], count: int) -> list[Row]:
    """Up to `count` each of chatty, reversed and other-person versions of the rows."""
    chooser = random.Random(0)
    chatty = [_chatty(row, chooser) for row in rows if row.new.startswith(("I ", "I'", "My ", "We "))]
    reversed_ = [Row(row.new, row.old, row.label) for row in rows if row.label == "restates"]
    kinds = (chatty, reversed_, list(_about_someone_else(rows, chooser)))
    return [row for kind in kinds for row in chooser.sample(kind, min(count, len(kind)))]


def strangers(rows: Sequence[Row], count: int, seed: int = 0) -> list[Row]:
    """Texts paired at random: these all but always coexist, however much one sounds like a change."""
    chooser = random.Random(seed)
    pairs = [chooser.sample(rows, 2) for _ in range(count)]
    return [Row(one.old, other.new, "coexists", one.is_english and other.is_english) for one, other in pairs]


def wordy(count: int) -> list[Row]:
    """Long pairs from stable stores. Without them, a small model learns that length means change."""
    chooser = random.Random(0)
    stores = stable_stores()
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
