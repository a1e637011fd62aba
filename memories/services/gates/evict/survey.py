"""The slow half of a compaction: choosing what to ask, and asking it. Nothing is written."""

from collections.abc import Collection
from typing import NamedTuple

from django.utils import timezone
from pydantic import BaseModel

from memories.cores import stop_if_abandoned
from memories.judges.base import Relation, Usage
from memories.models import Owner, Space
from memories.models.identity import Group
from memories.screening import mask_secrets
from memories.services.base.access import Access
from memories.services.base.inputs import CompactRequest
from memories.services.base.runtime import get_judge
from memories.services.gates.evict.questions import Judged, Question, Questions
from memories.services.gates.neighbours import matters, settled_cases, strongest
from memories.services.gates.reading import statements_in
from memories.services.store.active_facts import IndexedFact, open_active_facts

QUESTIONS_AT_ONCE = 2_000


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


class Compared(BaseModel):
    """What the steps of a survey have found so far. Like a plan, it holds no text."""

    stamp: str = ""
    visited: set[str] = set()
    findings: list[Finding] = []
    positions: dict[str, int] = {}  # of each fact that was visited or is in a finding, when first seen

    def start_again(self, stamp: str) -> None:
        self.stamp, self.visited, self.findings, self.positions = stamp, set(), [], {}

    def still_true_of(self, judged: Judged) -> tuple[set[str], list[Finding]]:
        """The facts that need no second visit, and the findings whose facts have not changed since."""
        same = {id_ for id_, at in self.positions.items() if id_ in judged and judged[id_].position == at}
        return self.visited & same, [f for f in self.findings if {f.memory_id, f.other_id} <= same]


def compaction_stamp(space: Space) -> str:
    """Facts that this judge has compared at this threshold need comparing only with later arrivals."""
    return f"{get_judge().name} at {space.evict_threshold}"


def survey(
    access: Access,
    request: CompactRequest,
    *,
    among: Collection[str] | None = None,
    after: Compared | None = None,
) -> tuple[Plan, Usage]:
    """With `among`, only the pairs that one of those facts is in. It repeats nothing that is in `after`."""
    owner = access.find_owner(request.user_id)
    if owner is None:
        return Plan(), Usage()
    # Masked while it is whole: once flattened, a password's value has lost the field name that gives it away.
    statements = [] if request.state is None else statements_in(mask_secrets(request.state)[0])
    space, judge = access.space, get_judge().name
    stamp = compaction_stamp(space)
    everything, judged = _facts_of(owner)
    unpinned = {id_: indexed for id_, indexed in everything.items() if not indexed.fact.pinned}
    visited, earlier = (after or Compared()).still_true_of(judged)

    asker = Questions(owner, judged, among)
    unchecked, doubts = asker.unchecked(stamp), asker.open_doubts()
    questions = [*asker.about_facts(unchecked - visited), *doubts]
    about_state = asker.about_state(statements, Group(request.scope or "", request.speaker or ""))
    questions = [*dict.fromkeys(questions), *(about_state if statements else ())]
    findings, usage = _find(questions, " ".join(statements) or None, request, space)
    findings = [*{finding[:3]: finding for finding in (*sorted(earlier, key=_score), *findings)}.values()]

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


def compare(access: Access, request: CompactRequest, ids: list[str], into: Compared) -> Usage:
    """One step of a survey: these facts against their neighbours."""
    into.visited.update(ids)
    owner = access.find_owner(request.user_id)
    if owner is None:
        return Usage()
    _, judged = _facts_of(owner)
    ids = [id_ for id_ in ids if id_ in judged]
    questions = [*dict.fromkeys(Questions(owner, judged, ids).about_facts(ids))]
    findings, usage = _find(questions, None, request, access.space)
    # Of the rest, a fact's highest is its eviction score.
    highest = {finding.memory_id: finding for finding in sorted(findings, key=_score)}
    findings = [f for f in findings if matters(f.relation, access.space) or highest[f.memory_id] is f]
    into.findings += findings
    for id_ in (*ids, *(id_ for f in findings for id_ in (f.memory_id, f.other_id) if id_)):
        into.positions.setdefault(id_, judged[id_].position)
    return usage


def _score(finding: Finding) -> float:
    return finding.relation.supersedes


def _facts_of(owner: Owner) -> tuple[dict[str, IndexedFact], Judged]:
    """The user's active facts, and those of them that may be judged."""
    now = timezone.now()
    with open_active_facts(owner) as active:
        everything = dict(active.by_id)
    return everything, {id_: indexed for id_, indexed in everything.items() if indexed.is_judged(now)}


def _find(
    questions: list[Question], state: str | None, request: CompactRequest, space: Space
) -> tuple[list[Finding], Usage]:
    """A refusal leaves no answer, and so evicts nothing."""
    settled = settled_cases({question.memory_id for question in questions})
    questions = [question for question in questions if (question.memory_id, question.cause) not in settled]
    answers: list[tuple[Question, Relation]] = []
    usage = Usage()
    for start in range(0, len(questions), QUESTIONS_AT_ONCE):
        if start:
            stop_if_abandoned()
        asked = questions[start : start + QUESTIONS_AT_ONCE]
        assessment = get_judge().assess(
            [],
            [question.pair for question in asked],
            state=state,
            thorough=True,
            questions_per_call=request.max_questions_per_call,
        )
        answers += [(q, r) for q, r in zip(asked, assessment.relations, strict=True) if r is not None]
        usage += assessment.usage
    return _findings(answers, space.flag_threshold, space.evict_threshold), usage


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
