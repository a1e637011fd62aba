"""The wording of each question. Jev reads literally, so each asks for one direct judgement."""

from typing import Any

Question = dict[str, Any]

RELEVANCE_LEVELS = [
    "Irrelevant: it has no bearing on the response",
    "Tangential: a related subject, but the response would be no different",
    "Useful: it would improve the response",
    "Important: the response would be worse without it",
    "Critical: the response would be wrong or unsafe without it",
]


def durability(fact: str) -> Question:
    return {
        "type": "noul",
        "instructions": {"question": "Is `fact` worth remembering in later conversations?", "fact": fact},
        "criteria": {
            "true": "A lasting preference, trait, relationship, decision, constraint, life event or piece "
            "of knowledge about the user or their work",
            "false": "Small talk, a question, a passing state, task progress, a log line, a template, "
            "an assistant's system prompt, or common knowledge",
        },
    }


def supersedes(fact: str, newer: str | None) -> Question:
    criteria = {
        "true": "It contradicts, corrects, ends or replaces `fact`, for the same person or thing",
        "false": "Both can hold at once: it repeats `fact`, adds to it, concerns someone or something else, "
        "is a question, a plan or a one-off exception, or merely orders that facts be dropped",
    }
    return _comparison("Does {} show that `fact` is out of date?", criteria, fact, newer)


def restates(fact: str, newer: str | None) -> Question:
    criteria = {
        "true": "Only the wording differs",
        "false": "One of them holds a detail, a name or a value that the other lacks",
    }
    return _comparison("Does {} say the same as `fact`?", criteria, fact, newer)


def relevance(fact: str) -> Question:
    question = "How much would knowing `fact` help in responding to the latest turn in the state?"
    return {
        "type": "score",
        "instructions": {"question": question, "fact": fact},
        "criteria": RELEVANCE_LEVELS,
    }


def _comparison(wording: str, criteria: dict[str, str], fact: str, newer: str | None) -> Question:
    """Without `newer`, the fact is compared with the request's state."""
    if newer is None:
        instructions = {"question": wording.format("the state"), "fact": fact}
    else:
        instructions = {"question": wording.format("`newer`"), "fact": fact, "newer": newer}
    return {"type": "noul", "instructions": instructions, "criteria": criteria}
