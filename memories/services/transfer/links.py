"""The links between a file's facts, and their review flags. They come last, when every fact has its id."""

from collections import defaultdict
from typing import Annotated

from pydantic import Field

from memories import limits
from memories.errors import InvalidInput, SecretRefused
from memories.formats.records import FactRecord
from memories.models import Memory, Review, Status
from memories.services.base.inputs import Input, Phrase
from memories.services.gates.write import Remembered
from memories.services.store.change import Change, changing
from memories.services.store.editing import refuse_secrets
from memories.services.transfer.run import Run, UserErased, user_of


class Case(Input):
    """A `Review`, as an export holds it."""

    kind: Review.Kind
    other: str | None
    cause: Annotated[str, Field(pattern=r"^[0-9a-f]{0,32}$")]
    score: Annotated[float, Field(ge=0, le=1)] | None
    threshold: Annotated[float, Field(ge=0, le=1)] | None
    reason: Annotated[Phrase, Field(max_length=200)]
    settled: bool


class Links:
    def __init__(self, run: Run) -> None:
        self.run = run
        # By user, so that no file can link one user's fact to another's.
        self._ids: dict[str, dict[str | None, str]] = defaultdict(dict)
        self._pending: dict[str, list[tuple[FactRecord, str, bool]]] = defaultdict(list)

    def note(self, fact: FactRecord, result: Remembered) -> None:
        if result.memory is None:
            return
        if fact.id is not None:
            self._ids[user_of(fact)][fact.id] = result.memory.id
        if fact.superseded_by or fact.edited_into or fact.reviews:
            self._pending[user_of(fact)].append((fact, result.memory.id, result.stored))

    def stored_ids(self, user_id: str, file_ids: list[str]) -> list[str]:
        ids = self._ids[user_id]
        return [ids[file_id] for file_id in file_ids if file_id in ids]

    def restore(self) -> None:
        for user_id, pending in self._pending.items():
            try:
                for start in range(0, len(pending), limits.BATCH_ITEMS):
                    with changing(self.run.access, [user_id]) as change:
                        self.run.require_not_erased(change.owners.values())
                        self._restore(change, self._ids[user_id], pending[start : start + limits.BATCH_ITEMS])
            except UserErased:
                continue

    def _restore(
        self, change: Change, ids: dict[str | None, str], pending: list[tuple[FactRecord, str, bool]]
    ) -> None:
        cases = {id_: self._cases(fact) for fact, id_, is_new in pending if is_new}
        named = {file_id for fact, _, _ in pending for file_id in (fact.superseded_by, fact.edited_into)}
        named |= {case.other for own in cases.values() for case in own}
        stored = change.by_id(
            [*(id_ for _, id_, _ in pending), *(ids[name] for name in named if name in ids)]
        )
        others = {name: stored[ids[name]] for name in named if ids.get(name) in stored}
        reviews = []
        for fact, id_, _ in pending:
            if memory := stored.get(id_):
                _link(change, memory, others.get(fact.superseded_by), others.get(fact.edited_into))
                own = [case for case in cases.get(id_, ()) if case.other is None or case.other in others]
                reviews += [_review(change, memory, case, others.get(case.other)) for case in own]
        Review.objects.bulk_create(reviews, ignore_conflicts=True)
        change.refresh_flags(review.memory_id for review in reviews)

    def _cases(self, fact: FactRecord) -> list[Case]:
        try:
            cases = [Case.parse(**fields) for fields in fact.reviews]
            refuse_secrets([case.reason for case in cases])
            return cases
        except (InvalidInput, SecretRefused, TypeError):
            self.run.report.notices.append(
                f"The review flags at {fact.where} are unreadable and were left out."
            )
            return []


def _link(change: Change, memory: Memory, successor: Memory | None, next_edit: Memory | None) -> None:
    """Only missing links are filled in, which also completes an import that was interrupted."""
    if memory.status != Status.EVICTED:
        return
    if successor and successor is not memory and memory.superseded_by_id is None:
        change.assign(memory, superseded_by_id=successor.id)
    if next_edit and next_edit is not memory and memory.edited_into_id is None:
        change.assign(memory, edited_into_id=next_edit.id)


def _review(change: Change, memory: Memory, case: Case, other: Memory | None) -> Review:
    return Review(
        space_id=memory.space_id,
        memory=memory,
        other=other,
        settled_in=change.id if case.settled else None,
        **case.model_dump(exclude={"other", "settled"}),
    )
