"""Cutting messages into the passages that recall indexes, and keeping their features current."""

from collections.abc import Callable, Iterable

from django.db.models import QuerySet

from memories.models import Owner
from memories.models.conversations import Conversation, Message, Passage, PassageRemoval
from memories.search import extract, features_version, split_sentences
from memories.services.base.runtime import get_encoder
from memories.services.conversations.messages.content import at_both_ends, is_blank, text_of, without_withheld

RECALL_HEADING = "Excerpts from earlier messages:"
WHOLE_CHARACTERS = 1_000
PART_CHARACTERS = 600
MOST_PARTS = 64
PASSAGES_PER_STEP = 500
# Recall is quoted in a system message, which is no place for instructions or for what a tool fetched.
RECALLED_ROLES = (Message.Role.USER, Message.Role.ASSISTANT)


def passages_of(message: Message) -> list[Passage]:
    """Unsaved, and without their features."""
    if message.role not in RECALLED_ROLES:
        return []
    text = text_of(without_withheld(message.content, message.withheld))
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
    """With its speaker, so that a question about them finds it."""
    return f"{name}: {text}" if name and not text.startswith(f"{name}:") else text


def encode(passages: Iterable[Passage]) -> None:
    """Slow, so keep it out of transactions."""
    for passage in passages:
        passage.data = extract(get_encoder(), indexed_text(passage.message.name, passage.text))
        passage.version = features_version(get_encoder())


def reindex(
    progress: Callable[[int, int], None] | None = None, among: QuerySet[Passage] | None = None
) -> None:
    """Encode the passages that another embedding model encoded, or that none has yet."""
    rows = Passage.objects.all() if among is None else among
    stale = list(rows.exclude(version=features_version(get_encoder())).values_list("pk", flat=True))
    for start in range(0, len(stale), PASSAGES_PER_STEP):
        step = Passage.objects.filter(pk__in=stale[start : start + PASSAGES_PER_STEP])
        passages = list(step.select_related("message").only("text", "message__name"))
        encode(passages)
        Passage.objects.bulk_update(passages, ["version", "data"])
        if progress:
            progress(min(start + PASSAGES_PER_STEP, len(stale)), len(stale))


def insert(owner: Owner, passages: list[Passage]) -> None:
    for passage in passages:
        passage.owner = owner
    Passage.objects.bulk_create(passages)


def renumber(conversation: Conversation) -> None:
    """Have every worker's index read the conversation's passages again, as it does any with a new id."""
    stored = Passage.objects.filter(message__conversation=conversation)
    copies = list(stored.order_by("pk"))
    stored.delete()
    for passage in copies:
        passage.pk = None
    Passage.objects.bulk_create(copies)
    announce(conversation.owner, removed=True)


def announce(owner: Owner, *, removed: bool = False) -> None:
    """Have every worker's index catch up with the locked user's passages."""
    owner.messages_revision += 1
    owner.save(update_fields=["messages_revision"])
    if removed:
        PassageRemoval.objects.update_or_create(owner=owner, defaults={"revision": owner.messages_revision})
