"""A person's answers to doubtful cases."""

from typing import NamedTuple
from uuid import UUID

from memories.errors import Conflict, InvalidInput
from memories.models import Memory, Review
from memories.services.base.access import Access
from memories.services.curation.activity import describe
from memories.services.curation.overruling import settle_stored
from memories.services.store import editing
from memories.services.store.change import Action, Change, changing
from memories.services.store.grounds import Grounds
from memories.services.store.journal import recorded

Kind = Review.Kind


class AlreadySettled(Conflict):
    pass


class ReviewAnswer(NamedTuple):
    name: str
    key: str
    label: str
    outcome: str


FOR_PAIR = [
    ReviewAnswer("both", "b", "Keep both", "Kept both."),
    ReviewAnswer("new", "n", "Keep new", "Kept the newer fact and evicted the older."),
    ReviewAnswer("old", "o", "Keep old", "Kept the older fact and evicted the newer."),
]
FOR_ONE = {
    Kind.STALE: [
        ReviewAnswer("old", "o", "Keep it", "Kept."),
        ReviewAnswer("new", "n", "Evict it", "Evicted."),
    ],
    Kind.BORDERLINE: [
        ReviewAnswer("store", "a", "Store anyway", "Stored. The gate learns from this."),
        ReviewAnswer("reject", "r", "Leave rejected", "Left rejected."),
    ],
    Kind.UNREADABLE: [
        ReviewAnswer("store", "a", "Keep it", "Kept."),
        ReviewAnswer("reject", "r", "Reject it", "Rejected. The gate learns from this."),
    ],
}
FOR_ONE[Kind.DOUBTED] = FOR_ONE[Kind.UNREADABLE]


def answers_to(case: Review) -> list[ReviewAnswer]:
    return FOR_PAIR if case.other_id else FOR_ONE[Kind(case.kind)]


def older_and_newer(case: Review) -> tuple[Memory, Memory]:
    assert case.other is not None
    return (case.other, case.memory) if case.kind == Kind.DUPLICATE else (case.memory, case.other)


def settle(access: Access, case_id: int, answer_name: str) -> tuple[str, UUID | None]:
    """Return what came of the answer, and the activity that carried it out."""
    access = recorded(access, "Reviewed a case.")
    still_open = access.visible(Review.objects.open(), "memory__owner__user_id").filter(pk=case_id)
    with changing(access, still_open.values_list("memory__owner__user_id", flat=True)) as change:
        case = still_open.first()
        if case is None:
            raise AlreadySettled("That case is already settled.")
        answer = next((answer for answer in answers_to(case) if answer.name == answer_name), None)
        if answer is None:
            raise InvalidInput("That is not an answer to this case.")
        facts = change.by_id(filter(None, [case.memory_id, case.other_id]))
        still_open.update(settled_in=change.id)
        case.memory, case.other = facts[str(case.memory_id)], facts.get(str(case.other_id))
        if case.other:
            _settle_pair(change, *older_and_newer(case), answer_name, is_stale=case.kind == Kind.STALE)
        else:
            _settle_one(change, case, answer_name)
        change.refresh_flags(fact.id for fact in facts.values())
    outcome = answer.outcome
    if (case.kind, answer_name) == (Kind.BORDERLINE, "store"):
        outcome = f"{outcome} {settle_stored(access, [case.memory_id])}".strip()
    return outcome, describe(access, f"Reviewed a case. {outcome}")


def _settle_pair(change: Change, older: Memory, newer: Memory, answer: str, *, is_stale: bool) -> None:
    for memory, other, loses_to in ((older, newer, "new"), (newer, older, "old")):
        if answer == loses_to:
            change.evict(
                memory,
                Grounds("A reviewer kept the other fact.", other=other),
                outdated=is_stale and memory is older,
            )
        else:
            change.decide(memory, Action.KEPT, Grounds("A reviewer kept it.", other=other))
    # The same two facts must not come back as a case of the other kind.
    for memory, other, kind in ((older, newer, Kind.STALE), (newer, older, Kind.DUPLICATE)):
        case, _ = memory.reviews.get_or_create(
            kind=kind,
            cause=other.digest,
            defaults={"space": change.access.space, "other": other, "reason": "Settled by a reviewer."},
        )
        memory.reviews.filter(pk=case.pk, settled_in=None).update(settled_in=change.id)


def _settle_one(change: Change, case: Review, answer: str) -> None:
    match case.kind, answer:
        case Kind.STALE, "new":
            change.evict(case.memory, Grounds("A reviewer found it out of date."), outdated=True)
        case Kind.BORDERLINE, "store":
            editing.restore(change, case.memory)
        case Kind.BORDERLINE, "reject":
            change.decide(case.memory, Action.UPDATED, Grounds("A reviewer upheld the rejection."))
        case Kind.UNREADABLE | Kind.DOUBTED, "reject":
            editing.reject(change, case.memory)
        case _:
            change.decide(case.memory, Action.KEPT, Grounds("A reviewer kept it."))
