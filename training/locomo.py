"""Readers for the public evaluation sets, which are not part of the project."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

TURN_ID = re.compile(r"D\d+:\d+")
ANSWERABLE_CATEGORIES = {1, 2, 3, 4}


class Item(NamedTuple):
    text: str
    covers: frozenset[str]  # the ids of the turns that it stands for
    occurred_at: datetime
    source: str

    def as_candidate(self) -> dict[str, Any]:
        return {"text": self.text, "occurred_at": self.occurred_at, "source": self.source}


class Question(NamedTuple):
    text: str
    evidence: frozenset[str]


class Conversation(NamedTuple):
    name: str
    turns: list[Item]
    facts: list[Item]
    questions: list[Question]


def read_locomo(path: Path) -> list[Conversation]:
    return [_conversation(sample) for sample in json.loads(path.read_text(encoding="utf-8"))]


def _conversation(sample: dict[str, Any]) -> Conversation:
    chats, turns, facts = sample["conversation"], [], []
    for session in (name for name in chats if re.fullmatch(r"session_\d+", name)):
        when = datetime.strptime(chats[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for turn in chats[session]:
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            turns.append(
                Item(f"{turn['speaker']}: {turn['text']}{photo}", _ids(turn["dia_id"]), when, session)
            )
        for observations in sample["observation"].get(f"{session}_observation", {}).values():
            facts += [Item(text, _ids(evidence), when, session) for text, evidence in observations]
    questions = [
        Question(qa["question"], _ids(qa["evidence"]))
        for qa in sample["qa"]
        if qa["category"] in ANSWERABLE_CATEGORIES
    ]
    return Conversation(sample["sample_id"], turns, facts, questions)


def _ids(evidence: object) -> frozenset[str]:
    return frozenset(TURN_ID.findall(str(evidence)))
