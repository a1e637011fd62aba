"""Cutting messages into the passages that recall indexes, and keeping their features current."""

from collections.abc import Iterable
from functools import partial
from itertools import groupby

from django.db import transaction
from django.db.models import QuerySet

from memories.cores import on_all_cores
from memories.models import Owner
from memories.models.chunks import in_chunks
from memories.models.conversations import Message, Passage, PassageRemoval
from memories.search import extract, features_version, split_sentences
from memories.services.base.runtime import get_encoder
from memories.services.conversations.messages.content import at_both_ends, is_blank, quotable_text

RECALL_HEADING = "Excerpts from earlier messages:"
WHOLE_CHARACTERS = 1_000
PART_CHARACTERS = 600
MOST_PARTS = 64
PASSAGES_PER_STEP = 500
# Recall is quoted in a system message, which is no place for instructions or for what a tool fetched.
RECALLED_ROLES = (Message.Role.USER, Message.Role.ASSISTANT)


def passages_of(message: Message) -> list[Passage]:
    """A message's passages, unsaved and not yet encoded."""
    if message.role not in RECALLED_ROLES:
        return []
    text = quotable_text(message.content, message.withheld)
    parts = [text] if len(text) <= WHOLE_CHARACTERS else _parts(text)
    parts = at_both_ends([part for part in parts if not is_blank(part)], MOST_PARTS)
    return [Passage(message=message, part=number, text=part) for number, part in enumerate(parts)]


def _parts(text: str) -> list[str]:
    """Runs of whole sentences. Only a sentence that is too long by itself is split."""
    parts, start, end = [], 0, 0
    for sentence in split_sentences(text):
        stop = text.index(sentence, end) + len(sentence)
        if stop - start > PART_CHARACTERS and end > start:
            parts.append(text[start:end].strip())
            start = end
        end = stop
    parts.append(text[start:].strip())
    return [
        part[at : at + WHOLE_CHARACTERS] for part in parts for at in range(0, len(part), WHOLE_CHARACTERS)
    ]


def indexed_text(name: str, text: str) -> str:
    """The text with its speaker's name, so that a question about them finds it."""
    return f"{name}: {text}" if name and not text.startswith(f"{name}:") else text


def encode(passages: Iterable[Passage]) -> None:
    """Fill in the passages' features. It is slow, so keep it out of transactions."""
    on_all_cores([partial(_encode, passage, passage.message.name) for passage in passages])


def _encode(passage: Passage, speaker: str) -> None:
    passage.data = extract(get_encoder(), indexed_text(speaker, passage.text))
    passage.version = features_version(get_encoder())


def reindex(among: QuerySet[Passage]) -> None:
    """Encode the passages that another embedding model encoded, or that none has yet."""
    stale = among.exclude(version=features_version(get_encoder())).order_by("owner", "pk")
    pks = list(stale.values_list("pk", flat=True))
    for start in range(0, len(pks), PASSAGES_PER_STEP):
        step = Passage.objects.filter(pk__in=pks[start : start + PASSAGES_PER_STEP]).order_by("owner", "pk")
        passages = list(step.select_related("message").defer("message__content", "message__tool_calls"))
        encode(passages)
        for owner_pk, own in groupby(passages, key=lambda passage: passage.owner_id):
            with transaction.atomic():
                if owner := Owner.objects.select_for_update().filter(pk=owner_pk).first():
                    renumber(owner, list(own))


def insert(owner: Owner, passages: list[Passage]) -> None:
    for passage in passages:
        passage.owner = owner
    Passage.objects.bulk_create(passages)


def renumber(owner: Owner, passages: list[Passage]) -> None:
    """Save the locked user's passages under new ids, so that every worker's index reads them again."""
    kept: set[int] = set()
    for chunk in in_chunks(passage.pk for passage in passages):
        stored = Passage.objects.filter(pk__in=chunk)
        kept.update(stored.values_list("pk", flat=True))
        stored.delete()
    # One that is gone was forgotten or deleted since it was read.
    copies = [passage for passage in passages if passage.pk in kept]
    for passage in copies:
        passage.pk = None
    Passage.objects.bulk_create(copies)
    announce(owner, removed=True)


def announce(owner: Owner, *, removed: bool = False) -> None:
    """Have every worker's index catch up with the locked user's passages."""
    owner.messages_revision += 1
    owner.save(update_fields=["messages_revision"])
    if removed:
        PassageRemoval.objects.update_or_create(owner=owner, defaults={"revision": owner.messages_revision})
