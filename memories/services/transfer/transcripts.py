"""A file's conversations, each imported whole or not at all."""

from collections.abc import Iterator
from typing import Any

from django.db import transaction

from memories.errors import InvalidInput, SecretRefused
from memories.formats.records import Transcript
from memories.models import Memory, Owner
from memories.models.chunks import in_chunks
from memories.models.conversations import Capture, Message
from memories.services.conversations.history.appending import PendingMessages
from memories.services.conversations.history.reading import look_up
from memories.services.conversations.inputs import ImportedConversation, ImportedMessage
from memories.services.store.change import lock_owner
from memories.services.transfer.links import Links
from memories.services.transfer.run import ERASED, Run, UserErased, user_of

DETAILS = ("session_id", "scope", "title", "metadata", "token_threshold", "summary", "last_summarised_id")


def import_transcripts(run: Run, links: Links) -> Iterator[int]:
    for transcript in run.transcripts:
        try:
            _import(run, links, transcript)
        except SecretRefused as error:
            run.skip(transcript, "secret", str(error))
        except InvalidInput as error:
            run.skip(transcript, "unreadable", str(error))
        except UserErased:
            run.skip(transcript, "refused", ERASED)
        yield 1


def _import(run: Run, links: Links, transcript: Transcript) -> None:
    existing = look_up(run.access, transcript.id, transcript.user_id)
    known = set(existing.messages.values_list("public_id", flat=True)) if existing else set()
    imported = _parse(transcript, is_new=existing is None)
    new = {message.id for message in imported.messages} - known
    if existing and not new:
        return run.skip(transcript, "duplicate", "The conversation is already stored.")
    pending = PendingMessages(run.access, transcript.id, imported)
    if not run.options.dry_run:
        pending.add(imported.messages)
        with transaction.atomic():
            owner = lock_owner(run.access.space, user_of(transcript))
            run.require_not_erased([owner])
            pending.store(imported)
            _link_captures(owner, transcript, links)
    run.report.conversations += existing is None
    run.report.messages += len(new)
    return None


def _parse(transcript: Transcript, *, is_new: bool) -> ImportedConversation:
    """A stored conversation keeps its own details: a forgotten fact may have been taken out of them."""
    messages = [
        {name: value for name, value in message.items() if name in ImportedMessage.model_fields}
        for message in transcript.messages
    ]
    return ImportedConversation.parse(
        user_id=transcript.user_id,
        messages=messages,
        archived=transcript.archived,
        created_at=transcript.created_at,
        updated_at=transcript.updated_at if is_new else None,
        **{name: getattr(transcript, name) for name in DETAILS if is_new},
    )


def _link_captures(owner: Owner, transcript: Transcript, links: Links) -> None:
    """Forgetting a fact follows these links to the messages that it came from."""
    captured: dict[Any, list[str]] = {
        message["id"]: links.stored_ids(owner.user_id, message["captured"])
        for message in transcript.messages
        if message.get("captured")
    }
    messages = Message.objects.filter(conversation__owner=owner, conversation__public_id=transcript.id)
    for chunk in in_chunks(captured):
        pks = dict(messages.filter(public_id__in=chunk).values_list("public_id", "pk"))
        facts = Memory.objects.filter(owner=owner, id__in={id_ for name in chunk for id_ in captured[name]})
        still_stored = {str(id_) for id_ in facts.values_list("id", flat=True)}
        rows = (
            Capture(message_id=pk, memory_id=id_)
            for name, pk in pks.items()
            for id_ in still_stored.intersection(captured[name])
        )
        Capture.objects.bulk_create(rows, ignore_conflicts=True)
