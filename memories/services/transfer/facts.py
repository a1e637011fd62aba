"""A file's facts on their way through the write gate, one batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated
from uuid import UUID

from django.db import IntegrityError
from pydantic import Field

from memories import limits
from memories.errors import InvalidInput
from memories.formats.records import FactRecord
from memories.models import Memory, Status, Tombstone
from memories.models.memory import ImportedAs
from memories.services.base.inputs import Imported, Input, Moment
from memories.services.gates.write import Remembered, admit, prepare
from memories.services.gates.write.drafts import Draft
from memories.services.store.change import Action, Change, changing
from memories.services.store.grounds import Grounds
from memories.services.store.snapshot import snapshot
from memories.services.transfer.links import Links
from memories.services.transfer.report import UpdatedRow
from memories.services.transfer.run import Run, UserErased, user_of

# Judged batches are small so that progress shows, and so that the judge sees earlier ones as stored facts.
JUDGED_BATCH = 100
BEFORE_ALL = datetime.min.replace(tzinfo=UTC)
Score = Annotated[float, Field(ge=0, le=1)]


class UngatedFields(Input):
    """The fields of a file's fact that the write gate does not take."""

    updated_at: Moment | None
    true_until: Moment | None
    forget_at: Moment | None
    durability: Score | None
    eviction_score: Score | None


@dataclass(frozen=True)
class CheckedRecord:
    """A fact from the file, with its fields validated."""

    fact: FactRecord
    candidate: Imported
    history: UngatedFields | None


class FactImport:
    def __init__(self, run: Run, links: Links) -> None:
        self.run = run
        self.links = links

    def steps(self) -> Iterator[int]:
        """Import a batch at a time, and yield how many records each dealt with."""
        facts = sorted(self.run.facts, key=_in_order_of_time)
        is_judged = not self.run.options.force and not all(fact.judged for fact in facts)
        size = JUDGED_BATCH if is_judged else limits.BATCH_ITEMS
        for start in range(0, len(facts), size):
            batch = facts[start : start + size]
            self._import(batch)
            yield len(batch)
        self.links.restore()

    def _import(self, facts: list[FactRecord], *, is_retry: bool = False) -> None:
        offers = self._offers(self.run.without_erased(facts))
        try:
            drafts, results = self._write(offers)
        except (UserErased, IntegrityError) as error:
            # Since the checks above, a user was erased or another import took one of these ids.
            if is_retry and isinstance(error, IntegrityError):
                raise
            self._import([offer.fact for offer in offers], is_retry=True)
            return
        report = self.run.report
        for offer, draft, result in zip(offers, drafts, results, strict=True):
            self.links.note(offer.fact, result)
            if result.outcome == "stored":
                report.stored += 1
            elif draft.updated:
                report.updates.append(UpdatedRow(offer.fact.where, draft.updated))
            else:
                self.run.skip(offer.fact, result.outcome, result.reason)

    def _offers(self, facts: list[FactRecord]) -> list[CheckedRecord]:
        offers = []
        free = _free_ids(facts)
        for fact in facts:
            try:
                offers.append(self._offer(fact, free.pop(fact.id, None)))
            except InvalidInput as error:
                self.run.skip(fact, "unreadable", str(error))
        return offers

    def _offer(self, fact: FactRecord, kept_id: UUID | None) -> CheckedRecord:
        is_active = fact.status == Status.ACTIVE
        doubted = self.run.options.doubted
        candidate = Imported.parse(
            id=kept_id,
            text=fact.text,
            lead_in=fact.lead_in,
            speaker=fact.speaker,
            kind=fact.kind,
            scope=fact.scope,
            for_every_reply=fact.for_every_reply,
            is_dated=fact.is_dated,
            user_id=fact.user_id,
            pin=fact.pinned and is_active,
            force=self.run.options.force or fact.judged or not is_active,
            key=fact.key,
            tags=fact.tags or None,
            metadata=fact.metadata or None,
            source=fact.source if fact.judged or fact.source else self._source(fact, kept_id),
            occurred_at=fact.occurred_at,
            expires_at=fact.expires_at,
            # One time for all tells the gates which facts came together.
            created_at=fact.created_at or self.run.started_at,
            imported_as=_imported_as(fact),
            keep_if_doubted=fact.curated if doubted is None else doubted == "keep",
        )
        if not (fact.judged or fact.updated_at):
            return CheckedRecord(fact, candidate, None)
        scores = {"durability": fact.durability, "eviction_score": fact.eviction_score}
        times = {"updated_at": fact.updated_at, "true_until": fact.true_until, "forget_at": fact.forget_at}
        return CheckedRecord(fact, candidate, UngatedFields.parse(**times, **scores))

    def _source(self, fact: FactRecord, kept_id: UUID | None) -> str:
        name = self.run.source or self.run.report.format
        return (f"{name}#{fact.id}" if fact.id and not kept_id else name)[: limits.KEY_CHARACTERS]

    def _write(self, offers: list[CheckedRecord]) -> tuple[list[Draft], list[Remembered]]:
        access = self.run.access
        drafts, _ = prepare(access, [offer.candidate for offer in offers])
        for offer, draft in zip(offers, drafts, strict=True):
            if offer.fact.judged:
                draft.echo = None  # it was a stored fact, however much it looks like a prompt block
        with changing(access, {draft.user_id for draft in drafts}) as change:
            self.run.require_not_erased(change.owners.values())
            results = _admit_all(change, offers, drafts)
            _restore_history(change, offers, results)
        return drafts, results


def _in_order_of_time(fact: FactRecord) -> tuple[str, datetime]:
    """A sort key, oldest first, so that a fact that was outdated and said again ends up current."""
    return user_of(fact), (None if fact.created_at else fact.occurred_at) or BEFORE_ALL


def _imported_as(fact: FactRecord) -> str:
    if fact.judged:
        return fact.imported_as or ""
    if fact.is_note:
        return ImportedAs.NOTE
    return "" if fact.occurred_at or fact.created_at else ImportedAs.UNDATED_ROW


def _free_ids(facts: list[FactRecord]) -> dict[str | None, UUID]:
    """The file's ids that can be kept. A forgotten fact's cannot: other workers' indexes would drop it."""
    wanted = {}
    for fact in facts:
        try:
            wanted[UUID(fact.id or "")] = fact.id
        except ValueError:
            continue
    forgotten = Tombstone.objects.filter(
        owner__user_id__in={fact.user_id for fact in facts}, memory_id__in=wanted
    )
    taken = {
        *Memory.objects.filter(id__in=wanted).values_list("id", flat=True),
        *forgotten.values_list("memory_id", flat=True),
    }
    return {file_id: id_ for id_, file_id in wanted.items() if id_ not in taken}


def _admit_all(change: Change, offers: list[CheckedRecord], drafts: list[Draft]) -> list[Remembered]:
    """A fact that arrives evicted or rejected is screened like any other, but displaces nothing."""
    inactive = {
        at for at, offer in enumerate(offers) if offer.fact.status != Status.ACTIVE and not drafts[at].secret
    }
    admitted = iter(admit(change, [draft for at, draft in enumerate(drafts) if at not in inactive]))
    rows = Memory.objects.filter(
        owner__in=change.owners.values(), digest__in=[drafts[at].digest for at in inactive]
    )
    known = {(memory.owner.user_id, *memory.identity): memory for memory in change.load(rows)}
    results = [
        _add_inactive(change, draft, offers[at].fact, known) if at in inactive else next(admitted)
        for at, draft in enumerate(drafts)
    ]
    if inactive:
        # They were added last, so the new facts are numbered again in the file's order.
        for memory in change.by_id(r.memory.id for r in results if r.stored and r.memory).values():
            change.assign(memory, position=change.next_revision(memory.owner))
    return results


def _add_inactive(
    change: Change, draft: Draft, fact: FactRecord, known: dict[tuple[str, str, str, str], Memory]
) -> Remembered:
    if memory := known.get((draft.user_id, *draft.identity)):
        return Remembered(False, "duplicate", snapshot(memory), memory.durability, "Already known.")
    memory = Memory(
        id=draft.id,
        owner=change.owners[draft.user_id],
        status=fact.status,
        created_at=fact.created_at or change.now,
        updated_at=change.now,
        **draft.fixed_fields,
        **draft.given_fields,
    )
    change.add(memory, draft.features)
    known[draft.user_id, *draft.identity] = memory
    grounds = Grounds(f"It was already {fact.status} in the file it was imported from.")
    change.record(memory.owner, memory, Action(fact.status), grounds)
    return Remembered(True, "stored", snapshot(memory), None, grounds.reason)


def _restore_history(change: Change, offers: list[CheckedRecord], results: list[Remembered]) -> None:
    for offer, result in zip(offers, results, strict=True):
        if offer.history is None or result.memory is None or not result.stored:
            continue
        memory = change.by_id([result.memory.id])[result.memory.id]
        if memory.status != offer.fact.status:
            continue  # the gate has just ruled otherwise
        if offer.fact.judged:
            change.assign(
                memory, durability=offer.history.durability, eviction_score=offer.history.eviction_score
            )
        if memory.status == Status.EVICTED:
            change.assign(memory, true_until=offer.history.true_until, forget_at=offer.history.forget_at)
        change.assign(memory, updated_at=offer.history.updated_at or memory.updated_at)
