"""A file's conversations, and the facts in them that are still to be captured."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db import transaction

from memories import limits
from memories.errors import InvalidInput, SecretRefused
from memories.formats.records import Transcript
from memories.models import Memory, Owner
from memories.models.chunks import in_chunks
from memories.models.conversations import Capture, Message
from memories.services.conversations.history.appending import PendingMessages
from memories.services.conversations.history.capture import SPANS_PER_MESSAGE
from memories.services.conversations.history.reading import look_up
from memories.services.conversations.inputs import ImportedConversation, ImportedMessage
from memories.services.store.change import lock_owner
from memories.services.store.journal import note_messages
from memories.services.transfer.links import Links
from memories.services.transfer.run import ERASED, Run, UserErased, user_of

DETAILS = ("session_id", "scope", "title", "metadata", "token_threshold", "summary", "last_summarised_id")
# This many messages cannot hold more spans than one write takes, and other writers wait only briefly.
SAID_PER_STEP = limits.BATCH_ITEMS // SPANS_PER_MESSAGE


def import_transcripts(run: Run, links: Links) -> Iterator[int]:
    """Oldest first, so that each fact meets those that it may outdate."""
    transcripts = run.transcripts
    if any(transcript.capture for transcript in transcripts):
        transcripts = sorted(transcripts, key=lambda chat: (user_of(chat), _start(chat) or run.started_at))
    for transcript in transcripts:
        try:
            yield from _import(run, links, transcript)
        except SecretRefused as error:
            run.skip(transcript, "secret", str(error))
        except InvalidInput as error:
            run.skip(transcript, "unreadable", str(error))
        except UserErased:
            run.skip(transcript, "refused", ERASED)
        yield 1
    _warn_of_retention(run)


def _start(transcript: Transcript) -> Any:
    return transcript.messages[0]["timestamp"] if transcript.messages else None


def _import(run: Run, links: Links, transcript: Transcript) -> Iterator[int]:
    """Messages are stored together with their facts, so a run that broke off goes on at the first new one."""
    existing = look_up(run.access, transcript.id, transcript.user_id)
    known = set(existing.messages.values_list("public_id", flat=True)) if existing else set()
    imported = _parse(transcript, is_new=existing is None)
    new = [message for message in imported.messages if message.id not in known]
    if existing and not new:
        run.skip(transcript, "duplicate", "The conversation is already stored.")
        return
    is_new = existing is None
    for messages in _in_steps(new) if transcript.capture else [new]:
        pending = PendingMessages(run.access, transcript.id, imported)
        pending.add(messages, capturing=transcript.capture, is_imported=True)
        with transaction.atomic():
            owner = lock_owner(run.access.space, user_of(transcript))
            run.require_not_erased([owner])
            appended = pending.store(imported)
            _link_captures(owner, transcript, links)
            conversation = owner.conversations.get(public_id=transcript.id)
            assert run.access.activity is not None
            note_messages(run.access.activity, conversation, appended.added, is_new=is_new)
        is_new = False
        run.report.messages += appended.added
        run.report.captured += sum(captured.outcome == "stored" for captured in appended.captured)
        run.report.archived += pending.archived
        if transcript.capture:
            yield 0
    run.report.conversations += existing is None


def _in_steps(messages: list[ImportedMessage]) -> Iterator[list[ImportedMessage]]:
    said = [at for at, message in enumerate(messages) if message.role == Message.Role.USER]
    starts = [0, *said[SAID_PER_STEP::SAID_PER_STEP]]
    return (messages[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=True))


def _warn_of_retention(run: Run) -> None:
    if (days := run.access.space.retention_days) is None or not run.report.messages:
        return
    cutoff = run.started_at - timedelta(days=days)
    last_times = (
        chat.updated_at or chat.messages[-1]["timestamp"] for chat in run.transcripts if chat.messages
    )
    if count := sum(time is not None and time < cutoff for time in last_times):
        run.report.notices.append(
            f"This space deletes conversations after {days:,} idle days, so {count:,} of these will go soon. "
            "Facts captured from them stay."
        )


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
    """Link facts to the messages that they came from, so that forgetting a fact finds its message."""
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
