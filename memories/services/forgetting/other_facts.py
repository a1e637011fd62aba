"""What forgetting does to other facts: it takes those that restate, and rewrites those that quote."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from memories.models import Correction, Features, Memory, Owner, Status
from memories.models.chunks import in_chunks
from memories.models.journal import Effect
from memories.quotations import with_lead_in
from memories.search import extract
from memories.services.base.runtime import get_encoder
from memories.services.conversations.messages.content import FORGOTTEN, is_blank, replaced, with_sentences
from memories.services.conversations.suppression.gone import Gone, Place
from memories.services.conversations.suppression.rewriting import with_strings
from memories.services.conversations.suppression.screen import JUDGED_CHARACTERS, Screen, Suspicion
from memories.services.conversations.suppression.wording import QUOTATION_WORDS
from memories.services.forgetting.clues import Clues
from memories.services.gates.neighbours import NEAREST, nearest_facts
from memories.services.store.active_facts import current_features
from memories.services.store.change import Action, Change
from memories.services.store.corrections import corrections_changed
from memories.services.store.grounds import Grounds

WORDS, LABELS = ("text", "lead_in"), ("source", "tags", "metadata")
# Of the facts that one call forgets, this many are also searched for by meaning, and not by words alone.
SEARCHED_BY_MEANING = 20


class Quoting(NamedTuple):
    """A fact that stays, and its features once it has lost the words."""

    id: UUID
    full_text: str
    features: bytes


def suspects(owner: Owner, doomed: dict[UUID, Memory], clues: Clues) -> list[Memory]:
    """The user's other facts that share a word with one of these."""
    rows = clues.rows(Memory.objects.filter(owner=owner), (*WORDS, *LABELS), "id")
    ids = [id_ for is_suspect, id_ in rows if is_suspect and id_ not in doomed]
    return [memory for chunk in in_chunks(ids) for memory in Memory.objects.filter(id__in=chunk)]


def restating(owner: Owner, doomed: dict[UUID, Memory], others: list[Memory], screen: Screen) -> list[Memory]:
    """The unkeyed facts that say the same as one of these."""
    found = {other.id: other for other in others if not other.key and _is_copy(other, screen)}
    pairs = [*_near_in_meaning(owner, doomed), *_near_in_words(others, screen)]
    for fact_id, other in pairs:
        fact = screen.facts[fact_id]
        is_open = not (other.id in found or other.id in doomed or other.key or other.pinned)
        if is_open and fact.telling and _shares_group(fact, other) and len(other.text) <= JUDGED_CHARACTERS:
            claim = screen.term_cache.claim(fact_id, fact.text)
            is_alike = claim.is_whole_in(screen.term_cache.content_terms(other.text))
            if screen.restates(claim, other.full_text, Suspicion.ALIKE if is_alike else Suspicion.NEAR):
                found[other.id] = other
    return [*found.values()]


def rejected_quotations(others: list[Memory], screen: Screen) -> list[UUID]:
    """The rejected candidates that quote a forgotten fact. They are deleted, not being worth rewriting."""
    rejected = (other for other in others if other.status == Status.REJECTED)
    return [
        other.id for other in rejected if screen.wording.find(other.text, Place(other.scope, other.speaker))
    ]


def _shares_group(fact: Gone, other: Memory) -> bool:
    """A fact in another scope is a fact of its own, as it is to the gates."""
    return fact.scope == other.scope and fact.can_be_in(Place(speaker=other.speaker))


def _is_copy(other: Memory, screen: Screen) -> bool:
    found = screen.wording.find(other.text, Place(other.scope, other.speaker))
    # With another lead-in, the same words answer another question.
    own = [at for at in found if _shares_group(screen.facts[at.fact_id], other)]
    own = [
        at
        for at in own
        if other.lead_in in ("", screen.facts[at.fact_id].lead_in) or at.words >= QUOTATION_WORDS
    ]
    return bool(own) and not any(map(str.isalnum, replaced(other.text, (at.span for at in own), "")))


def _near_in_meaning(owner: Owner, doomed: dict[UUID, Memory]) -> Iterator[tuple[str, Memory]]:
    for memory in islice(doomed.values(), SEARCHED_BY_MEANING):
        stored = Features.objects.filter(memory=memory).values_list("version", "data").first()
        features = current_features(memory.full_text, *(stored or (None, None)))
        near = nearest_facts(owner, memory.group, features, NEAREST, lambda indexed: not indexed.fact.key)
        for other in Memory.objects.filter(id__in=[indexed.fact.id for indexed, _ in near]):
            yield str(memory.id), other


def _near_in_words(others: list[Memory], screen: Screen) -> list[tuple[str, Memory]]:
    """The other facts that share a forgotten one's words. Closest first, since the judge is asked of few."""
    ranked = []
    for other in others:
        held = screen.term_cache.content_terms(other.text)
        for claim in screen.claims.near(held)[:NEAREST]:
            ranked.append((len(held & claim.terms) / len(held | claim.terms), claim.fact_id, other))
    return [(fact_id, other) for _, fact_id, other in sorted(ranked, key=lambda entry: -entry[0])]


def without_quotations(memory: Memory, screen: Screen) -> dict[str, Any]:
    """Those of the fact's fields that quote a forgotten one, without the words.

    A keyed fact is a record that some program keeps, so it loses only a lead-in.
    """

    def rewritten(text: str) -> str:
        found = screen.wording.find(text, Place(memory.scope, memory.speaker))
        own = (at for at in found if _shares_group(screen.facts[at.fact_id], memory))
        return replaced(text, (at.span for at in own if at.stands_apart and at.words > 1), FORGOTTEN)

    lead_in, doubts, _ = screen.clean(memory.lead_in, Place(memory.scope))
    fields = {"lead_in": with_sentences(lead_in, lambda said: FORGOTTEN if said in doubts else said)}
    if not memory.key:
        fields |= {name: with_strings(getattr(memory, name), rewritten) for name in ("text", *LABELS)}
        if is_blank(fields["text"]):
            del fields["text"]  # the same words, in answer to another question
    return {name: value for name, value in fields.items() if value != getattr(memory, name)}


def quoting(others: list[Memory], screen: Screen) -> list[Quoting]:
    """The other facts that quote a forgotten one. It encodes them, so keep it out of transactions."""
    found = []
    for other in others:
        if fields := without_quotations(other, screen):
            text = with_lead_in(fields.get("lead_in", other.lead_in), fields.get("text", other.text))
            found.append(Quoting(other.id, text, extract(get_encoder(), text)))
    return found


def scrub_earlier_labels(owner: Owner, screen: Screen) -> None:
    """Take the words out of the earlier tags and metadata that verdicts and undo records keep."""

    def rewritten(text: str) -> str:
        found = screen.wording.find(text, Place())
        return replaced(text, (at.span for at in found if at.words > 1), FORGOTTEN)

    clues, effects = Clues(screen.facts.values()), Effect.objects.filter(memory__owner=owner)
    kept: list[tuple[QuerySet[Any], str]] = [
        (owner.verdicts.all(), "before"),
        (effects, "before"),
        (effects, "after"),
    ]
    for rows, column in kept:
        labelled = clues.rows(rows.filter(**{f"{column}__has_any_keys": LABELS}), [column], "pk", column)
        for _, pk, old in [row for row in labelled if row[0]]:
            new = old | {name: with_strings(old[name], rewritten) for name in LABELS if name in old}
            if new != old:
                rows.model.objects.filter(pk=pk).update(**{column: new})


def take_out_quotations(change: Change, planned: list[Quoting], screen: Screen) -> list[Memory]:
    """Return the facts that would now be another's duplicate, which must go instead."""
    memories, duplicates = change.by_id(quoting.id for quoting in planned), []
    for id_, text, features in planned:
        if (memory := memories.get(str(id_))) is None or not (fields := without_quotations(memory, screen)):
            continue
        words = {name: fields.pop(name, getattr(memory, name)) for name in WORDS}
        if (full_text := with_lead_in(words["lead_in"], words["text"])) != memory.full_text:
            features = features if full_text == text else extract(get_encoder(), full_text)
            if not change.reword(memory, **words, features=features):
                duplicates.append(memory)
                continue
        change.assign(memory, **fields)
        change.decide(memory, Action.UPDATED, Grounds("It quoted a fact that was forgotten."))
    for chunk in in_chunks(memories):
        if Correction.objects.filter(memory__in=chunk).exists():
            corrections_changed(change.access.space)
    return duplicates
