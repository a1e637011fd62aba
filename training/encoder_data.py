"""The encoder's training texts."""

import random
from typing import NamedTuple

from training.corpus import DATA, ENGLISH, PublicData, labelled_pairs, read_jsonl, read_lines, stable_stores
from training.reader import unmarked

LONGEST_TEXT = 260


class Group(NamedTuple):
    """Each of the turns needs each of the facts, and none of the look-alikes."""

    turns: list[str]
    facts: list[str]
    look_alikes: list[str]


def needs() -> list[Group]:
    groups = [Group(*map(line.labelled, "TFN")) for line in read_lines("needs")]
    return [group for group in groups if group.turns and group.facts]


def changes() -> list[Group]:
    """News must find the fact that it outdates or restates, though the two may share no word."""
    groups = [
        Group(
            [_plain(text) for label in "SPR" for text in line.labelled(label)], [_plain(line.fields[0])], []
        )
        for line in read_lines("changes")
    ]
    return [group for group in groups if group.turns]


def about_the_past() -> list[tuple[str, bool]]:
    return [
        (text, label == "P")
        for line in read_lines("needs")
        for label in "PQ"
        for text in line.labelled(label)
    ]


def general_texts(public: PublicData) -> tuple[list[str], list[str]]:
    """English texts and others, on which the teachers' vectors are learnt."""
    chance = random.Random(0)
    english, others = [row["text"] for row in read_jsonl(DATA / "durability.jsonl")], list[str]()
    english += [fact for store in stable_stores() for fact in store["facts"]]
    english += chance.sample([pair["new"] for pair in labelled_pairs()], 4000)
    english += chance.sample([row["text"] for row in public.clinc()], 2000)
    english += chance.sample([m["content"] for row in public.memora() for m in row["messages"]], 4500)
    for line in read_lines("chats"):
        (english if line.language == ENGLISH else others).extend(unmarked(f[3:])[0] for f in line.fields)
    for folder in ("changes", "needs"):
        for line in read_lines(folder):
            if line.language != ENGLISH:
                others += [_plain(field[3:] if field[1:3] == ": " else field) for field in line.fields]
    return _distinct(english), _distinct(others)


def _plain(text: str) -> str:
    return text.replace(" » ", " ")


def _distinct(texts: list[str]) -> list[str]:
    return sorted({text for text in texts if any(map(str.isalpha, text)) and len(text) <= LONGEST_TEXT})
