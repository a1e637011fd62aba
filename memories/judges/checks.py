"""Obvious questions of every type, to show whether a judge works."""

import time
from datetime import UTC, datetime
from typing import NamedTuple

from memories.judges.base import Judge, Pair, Usage

ALLERGY, FILLER = "I am allergic to peanuts.", "Okay, thanks, one moment."
HOME, MOVE = "I live in Leeds.", "I no longer live in Leeds, I moved to Porto."
HOBBY, HOBBY_AGAIN = "My favourite sport is tennis.", "Tennis is my favourite sport."
TURN = "Suggest a snack that is safe for me to eat."


class Check(NamedTuple):
    question: str
    case: str
    expects_high: bool
    score: float | None

    @property
    def passed(self) -> bool:
        return self.score is not None and (self.score >= 0.5) == self.expects_high


class Report(NamedTuple):
    checks: list[Check]
    usage: Usage
    ms: float


def check_judge(judge: Judge) -> Report:
    started = time.perf_counter()
    # The time makes each request new, so that cached answers cannot hide a dead credential.
    clock = {"time": datetime.now(UTC).isoformat()}
    pairs = [Pair(HOME, MOVE), Pair(HOME, HOBBY), Pair(HOBBY, HOBBY_AGAIN)]
    assessment = judge.assess([ALLERGY, FILLER], pairs, state=clock, thorough=True)
    allergy, filler = assessment.durabilities
    moved, unrelated, reworded = assessment.relations
    checks = [
        Check("durable", "an allergy", True, allergy),
        Check("durable", "small talk", False, filler),
        Check("supersedes", "a move to another city", True, moved.supersedes if moved else None),
        Check("supersedes", "an unrelated fact", False, unrelated.supersedes if unrelated else None),
        Check("restates", "the same fact reworded", True, reworded.restates if reworded else None),
    ]
    usage = assessment.usage
    # A judge that sees only shortlists takes its relevance from the index, so there is nothing to ask it.
    if judge.whole_store_limit:
        ranking = judge.rank({**clock, "turn": TURN}, [ALLERGY, HOBBY], [0.0, 0.0])
        checks += [
            Check("relevant", "an allergy, to a snack", True, ranking.scores[0]),
            Check("relevant", "a sport, to a snack", False, ranking.scores[1]),
        ]
        usage += ranking.usage
    return Report(checks, usage, (time.perf_counter() - started) * 1000)
