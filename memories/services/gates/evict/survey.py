"""The slow half of a compaction: choosing what to ask, and asking it. Nothing is written."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from django.utils import timezone
from pydantic import BaseModel

from memories.judges.base import Relation, Usage
from memories.models import Space
from memories.models.identity import Group
from memories.screening import mask_secrets
from memories.services.base.access import Access
from memories.services.base.inputs import CompactRequest
from memories.services.base.runtime import get_judge
from memories.services.gates.evict.questions import Question, Questions
from memories.services.gates.neighbours import matters, settled_cases, strongest
from memories.services.gates.reading import statements_in
from memories.services.store.active_facts import open_active_facts

Progress = Callable[[int, int], None]
QUESTIONS_PER_STEP = 2_000


class Finding(NamedTuple):
    memory_id: str
    other_id: str | None  # none when the cause is in the state
    cause: str
    relation: Relation


class Plan(BaseModel):
    """What a survey found. It holds no text, so it may be stored and carried out later."""

    judge: str = ""
    stamp: str = ""
    store_size: int = 0
    checked: list[str] | None = None  # the facts that met all their neighbours, unless all did
    pinned: list[str] = []
    scores: dict[str, float] = {}
    findings: list[Finding] = []
    positions: dict[str, int] = {}  # of each fact that may need a change, as surveyed


def compaction_stamp(space: Space) -> str:
    """Facts that this judge has compared at this threshold need comparing only with later arrivals."""
    return f"{get_judge().name} at {space.evict_threshold}"


def survey(
    access: Access,
    request: CompactRequest,
    progress: Progress | None = None,
    *,
    among: Collection[str] | None = None,
) -> tuple[Plan, Usage]:
    """With `among`, only the pairs that one of those facts is in."""
    owner = access.find_owner(request.user_id)
    if owner is None:
        return Plan(), Usage()
    # Masked while it is whole: once flattened, a password's value has lost the field name that gives it away.
    statements = [] if request.state is None else statements_in(mask_secrets(request.state)[0])
    space, now, judge = access.space, timezone.now(), get_judge().name
    stamp = compaction_stamp(space)
    with open_active_facts(owner) as active:
        everything = dict(active.by_id)
    unpinned = {id_: indexed for id_, indexed in everything.items() if not indexed.fact.pinned}
    judged = {id_: indexed for id_, indexed in unpinned.items() if not indexed.has_expired(now)}

    asker = Questions(owner, judged, among)
    unchecked, questions = asker.about_facts(stamp)
    doubts = asker.open_doubts()
    questions = [*dict.fromkeys([*questions, *doubts])]
    if statements:
        questions += asker.about_state(statements, Group(request.scope or "", request.speaker or ""))
    settled = settled_cases({question.memory_id for question in questions})
    questions = [question for question in questions if (question.memory_id, question.cause) not in settled]
    answers, usage = _ask(questions, " ".join(statements) or None, request, progress)
    findings = _findings(answers, space.flag_threshold, space.evict_threshold)

    if among is not None:
        asked_about = unchecked | {id_ for q in questions for id_ in (q.memory_id, q.other_id) if id_}
        unpinned = {id_: unpinned[id_] for id_ in asked_about}
    rejudged = unchecked | {doubt.memory_id for doubt in doubts}
    scores = {
        id_: 0.0 if id_ in rejudged else indexed.fact.eviction_score or 0.0
        for id_, indexed in unpinned.items()
    }
    for finding in findings:
        scores[finding.memory_id] = max(scores[finding.memory_id], finding.relation.supersedes)
    scores |= dict.fromkeys(unpinned.keys() - judged.keys(), 1.0)

    doubted = {(doubt.memory_id, doubt.cause) for doubt in doubts}
    findings = [f for f in findings if matters(f.relation, space) or (f.memory_id, f.cause) in doubted]
    touched = unchecked | (unpinned.keys() - judged.keys())
    touched |= {id_ for finding in findings for id_ in (finding.memory_id, finding.other_id) if id_}
    positions = {
        id_: indexed.position
        for id_, indexed in unpinned.items()
        if id_ in touched or scores[id_] != indexed.fact.eviction_score
    }
    pinned = [id_ for id_, indexed in everything.items() if indexed.fact.pinned]
    plan = Plan(
        judge=judge,
        stamp=stamp,
        store_size=len(everything),
        checked=None if among is None else sorted(unchecked),
        pinned=pinned,
        scores=scores,
        findings=findings,
        positions=positions,
    )
    return plan, usage


def _ask(
    questions: list[Question], state: str | None, request: CompactRequest, progress: Progress | None
) -> tuple[list[tuple[Question, Relation]], Usage]:
    """A refusal leaves no answer, and so evicts nothing."""
    answers: list[tuple[Question, Relation]] = []
    usage = Usage()
    step = QUESTIONS_PER_STEP // 10 if progress else QUESTIONS_PER_STEP
    for start in range(0, len(questions), step):
        asked = questions[start : start + step]
        assessment = get_judge().assess(
            [],
            [question.pair for question in asked],
            state=state,
            thorough=True,
            questions_per_call=request.max_questions_per_call,
        )
        answers += [(q, r) for q, r in zip(asked, assessment.relations, strict=True) if r is not None]
        usage += assessment.usage
        if progress:
            progress(start + len(asked), len(questions))
    return answers, usage


def _findings(
    answers: list[tuple[Question, Relation]], flag_threshold: float, threshold: float
) -> list[Finding]:
    relations: dict[tuple[str, str | None, str], Relation] = {}
    # The similarity of the closest later statement of the state that leaves each fact standing.
    upheld: dict[str, float] = {}
    for question, relation in reversed(answers):
        if question.other_id is None:
            if relation.supersedes < flag_threshold:
                upheld[question.memory_id] = max(upheld.get(question.memory_id, 0.0), question.similarity)
            elif upheld.get(question.memory_id, 0.0) > question.similarity:
                # The chat came back to the fact afterwards, so the change may have been taken back.
                relation = Relation(min(relation.supersedes, (flag_threshold + threshold) / 2), 0.0)
        case = (question.memory_id, question.other_id, question.cause)
        relations[case] = strongest(relations.get(case), relation, whole=question.is_whole)
    return [Finding(*case, relation) for case, relation in relations.items()]
