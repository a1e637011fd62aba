"""Validates a System One reply. Errors describe the fault without quoting it: a reply can echo its input."""

import json
from typing import Any, NamedTuple

from memories.errors import JudgeUnavailable
from memories.judges.base import Usage
from memories.judges.jev.questions import Question

# Two-decimal rounding moves a weighted level far less than this.
LEVEL_TOLERANCE = 0.5


class Answers(NamedTuple):
    """One value from 0 to 1 for each question, in order. `None` is a refusal."""

    values: list[float | None]
    usage: Usage


class MalformedReply(JudgeUnavailable):
    def __init__(self, fault: str) -> None:
        super().__init__(f"Jev's reply is not valid System One: {fault}.")


def parse_reply(content: bytes, questions: dict[str, Question]) -> Answers:
    try:
        reply = json.loads(content)
    except (ValueError, RecursionError):
        raise MalformedReply("it is not JSON") from None
    answers = _field(reply, "answers")
    values = [_value(_field(answers, name), question) for name, question in questions.items()]
    return Answers(values, _usage(reply.get("usage")))


def join(parts: list[Answers]) -> Answers:
    return Answers([value for part in parts for value in part.values], sum((p.usage for p in parts), Usage()))


def _field(holder: object, name: str) -> Any:
    return holder.get(name) if isinstance(holder, dict) else None


def _value(answer: Any, question: Question) -> float | None:
    kind = _field(answer, "type")
    if kind == "refusal":
        return None
    if kind != question["type"]:
        raise MalformedReply("an answer is missing or of the wrong type")
    if kind == "noul":
        return _number(answer.get("noul"), 1)
    top_level = len(question["criteria"]) - 1
    score = _number(answer.get("score"), top_level)
    if probabilities := answer.get("probabilities"):
        _check_distribution(probabilities, score, top_level)
    return score / top_level


def _check_distribution(probabilities: object, score: float, top_level: int) -> None:
    weights = [_number(_field(probabilities, str(level)) or 0, 1) for level in range(top_level + 1)]
    if abs(sum(level * weight for level, weight in enumerate(weights)) - score) > LEVEL_TOLERANCE:
        raise MalformedReply("a score contradicts its own probabilities")


def _number(value: Any, highest: int) -> float:
    if type(value) not in (int, float) or not 0 <= value <= highest:
        raise MalformedReply(f"an answer is not a number from 0 to {highest}")
    return float(value)


def _usage(usage: object) -> Usage:
    counts = [_field(usage, name) for name in ("input_tokens", "output_tokens")]
    sent, received = (count if type(count) is int and count >= 0 else 0 for count in counts)
    return Usage(sent, received, sent + received, calls=1)
