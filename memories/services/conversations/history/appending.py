"""Adding messages. Masking, encoding and judging come first; the write itself is short."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any
from uuid import NAMESPACE_OID, uuid4, uuid5

from django.db import transaction
from django.db.models import QuerySet

from memories.models.chunks import in_chunks
from memories.models.conversations import Conversation, Message, Passage
from memories.models.fields import split_offset
from memories.screening import mask_secrets
from memories.services.base import shared_cache
from memories.services.base.access import Access
from memories.services.conversations import summaries
from memories.services.conversations.history import capture
from memories.services.conversations.history.discretion import read_new_messages
from memories.services.conversations.history.reading import StoredMessage, look_up, message_snapshot, named
from memories.services.conversations.history.repeats import Resent
from memories.services.conversations.inputs import (
    INSTRUCTING_ROLES,
    AppendRequest,
    Details,
    ImportedConversation,
    NamedConversation,
    NewMessage,
)
from memories.services.conversations.messages import masking, parts, window
from memories.services.conversations.messages.sizing import count_tokens
from memories.services.conversations.recall import passages
from memories.services.store.change import Change, changing
from memories.services.store.editing import refuse_secrets


@dataclass(frozen=True)
class Appended:
    messages: list[StoredMessage]
    added: int
    masked: int
    captured: list[capture.Captured]


class PendingMessages:
    """Messages on their way into one conversation: `add` prepares them and `store` writes them all."""

    def __init__(self, access: Access, conversation_id: str, details: Details) -> None:
        self.access, self.user_id = access, access.writer(details.user_id)
        self.conversation_id = NamedConversation.parse(id=conversation_id).id
        refuse_secrets([conversation_id, details.session_id, details.scope])
        given = {name: getattr(details, name) for name in Details.model_fields if name != "user_id"}
        self._details, self._masked = mask_secrets({k: v for k, v in given.items() if v is not None})
        self._messages: list[Message] = []
        self._said: list[Message] = []  # the same, but each in its stored form if it has one
        self._passages: list[Passage] = []
        self._offers: list[capture.Offer] = []
        self.archived = 0  # how many conversations made room for this one

    def add(
        self,
        messages: Sequence[NewMessage],
        *,
        capturing: bool = False,
        is_imported: bool = False,
        after: list[Message] | None = None,
    ) -> None:
        """The slow part: mask, judge and encode. A message that is already stored is only masked.

        They are read as following `after`, if that is given, and otherwise the newest messages.
        """
        self._add_rows([*map(_row, messages)], capturing, after, is_imported)

    def add_sent(self, request: AppendRequest) -> None:
        """Like `add`, for messages that may be a retry, or a history that is sent again."""
        rows = [*map(_row, request.messages)]
        for position, (message, row) in enumerate(zip(request.messages, rows, strict=True)):
            if request.request_id and not message.id:
                row.public_id = str(uuid5(NAMESPACE_OID, f"{request.request_id} {position}"))
        resent = Resent(
            self.stored_messages(), rows, {message.id for message in request.messages if message.id}
        )
        resent.take_stored_ids()
        again = resent.first_again() if request.capture else None
        self._add_rows(rows, request.capture)
        self._offers = [offer for offer in self._offers if offer.message is not again]

    def capture_stored(self, message_id: str) -> None:
        """Capture from a message that is already stored, unless that was done."""
        for message in self.stored_messages().filter(public_id=message_id, captures=None):
            earlier = capture.latest_spoken(self.stored_messages().filter(position__lt=message.position))
            self._offer([message], earlier)

    def _add_rows(
        self,
        rows: list[Message],
        capturing: bool,
        after: list[Message] | None = None,
        is_imported: bool = False,
    ) -> None:
        existing = self.stored_messages()
        stored = _stored(existing, [row.public_id for row in rows])
        new = _not_among(stored, rows)
        if after is None:
            after = self._said[-capture.MESSAGES_LOOKED_BACK :] or capture.latest_spoken(existing)
        read_new_messages(new, after, capturing=capturing)
        if capturing:
            self._offer(new, after, is_imported)
        self._messages += rows
        self._said += [stored.get(row.public_id, row) for row in rows]
        for row in new:
            self._passages += passages.passages_of(row)
        passages.encode(passage for passage in self._passages if passage.data is None)

    def _offer(self, messages: list[Message], earlier: list[Message], is_imported: bool = False) -> None:
        self._offers += capture.prepare_offers(
            self.access,
            messages,
            user_id=self.user_id,
            source=self.conversation_id,
            scope=self._scope(),
            earlier=earlier,
            is_imported=is_imported,
        )

    def stored_messages(self) -> QuerySet[Message]:
        return Message.objects.filter(
            conversation__owner__space=self.access.space,
            conversation__owner__user_id=self.user_id,
            conversation__public_id=self.conversation_id,
        )

    def give_captured(self, *, metadata: dict[str, Any], expires_at: datetime | None) -> None:
        """Have the facts captured so far stored with these. The caller screens the metadata."""
        given = {"metadata": metadata, "expires_at": expires_at}
        for offer in self._offers:
            offer.draft.candidate = offer.draft.candidate.model_copy(update=given)

    def store(self, imported: ImportedConversation | None = None) -> Appended:
        """An imported conversation keeps its file's dates, summary and archived state."""
        with changing(self.access, [self.user_id]) as change:
            conversation = self._conversation(change)
            is_new, was_open = conversation._state.adding, not conversation.archived
            ids = [message.public_id for message in self._messages]
            stored = {} if is_new else _stored(conversation.messages.all(), ids)
            new = _not_among(stored, self._messages)
            _place(conversation, new, change)
            if new or not self._messages:
                conversation.archived, conversation.updated_at = False, change.now
            if imported and (new or is_new):
                _apply_imported(conversation, imported, new, is_new)
            conversation.revision += 1
            conversation.save(force_insert=is_new)
            self._insert(conversation, new)
            # A stored message that was captured from may have been removed since.
            present = {message.pk for message in (*stored.values(), *new)}
            captured = capture.admit_offers(change, [o for o in self._offers if o.message.pk in present])
            if is_new or not was_open:
                self.archived = _archive_excess(conversation, self.access.space.max_sessions)
            if not imported:
                summaries.schedule(conversation, self.access.space)
            if not imported and shared_cache.is_reachable():
                transaction.on_commit(partial(window.refresh, conversation), robust=True)
        stored |= {message.public_id: message for message in new}
        shown = [message_snapshot(stored[id_]) for id_ in ids]
        return Appended(shown, len(new), self._masked + sum(m.masked for m in shown), captured)

    def _scope(self) -> str:
        if scope := self._details.get("scope"):
            return str(scope)
        stored = look_up(self.access, self.conversation_id, self.user_id)
        return stored.scope if stored else ""

    def _conversation(self, change: Change) -> Conversation:
        owner = change.owners[self.user_id]
        found = next(iter(named(owner.pk, self.conversation_id)), None)
        conversation = found or Conversation(space=self.access.space, public_id=self.conversation_id)
        conversation.owner = owner
        if found and self._details.get("scope", found.scope) != found.scope:
            passages.renumber(owner, list(Passage.objects.filter(message__conversation=found).order_by("pk")))
        for name, value in self._details.items():
            setattr(conversation, name, value)
        return conversation

    def _insert(self, conversation: Conversation, new: list[Message]) -> None:
        Message.objects.bulk_create(new)
        encoded = [passage for passage in self._passages if passage.message.pk]
        # A message taken for a retry may have been removed since, and so be new after all.
        covered = {passage.message.pk for passage in encoded}
        rows = encoded + [
            p for message in new if message.pk not in covered for p in passages.passages_of(message)
        ]
        if rows:
            passages.insert(conversation.owner, rows)
            passages.announce(conversation.owner)


def append(access: Access, conversation_id: str, request: AppendRequest) -> Appended:
    """Add messages, starting the conversation if need be."""
    pending = PendingMessages(access, conversation_id, request)
    pending.add_sent(request)
    return pending.store()


def _row(message: NewMessage) -> Message:
    refuse_secrets([message.id, message.tool_call_id])
    fields, masked = masking.masked(
        {
            "content": message.content,
            "name": message.name or "",
            "tool_calls": message.tool_calls,
            "metadata": message.metadata or {},
            "extras": message.extras,
        }
    )
    timestamp, utc_offset = split_offset(message.timestamp)
    return Message(
        public_id=message.id or str(uuid4()),
        role=message.role,
        tool_call_id=message.tool_call_id or "",
        timestamp=timestamp,  # type: ignore[misc]
        utc_offset=utc_offset,
        tokens=count_tokens(fields["content"], fields["tool_calls"]),
        # Only an imported message comes with these two.
        masked=masked + getattr(message, "masked", 0),
        withheld=getattr(message, "withheld", []),
        **fields,
    )


def _stored(messages: QuerySet[Message], ids: list[str]) -> dict[str, Message]:
    return {row.public_id: row for chunk in in_chunks(ids) for row in messages.filter(public_id__in=chunk)}


def _not_among(stored: dict[str, Message], messages: list[Message]) -> list[Message]:
    """The messages that are not stored yet. Of two with one id, the first counts."""
    first: dict[str, Message] = {}
    for message in messages:
        first.setdefault(message.public_id, message)
    return [message for id_, message in first.items() if id_ not in stored]


def _opens_turn(message: Message) -> bool:
    return message.role == Message.Role.USER and not parts.parts_of(message.content, *parts.RESULTS)


def _place(conversation: Conversation, new: list[Message], change: Change) -> None:
    """Number the messages, and count them into the conversation's totals."""
    continues = new and conversation.message_count and not _opens_turn(new[0])
    turn = window.last_turn(conversation) if continues else -1
    for message in new:
        message.conversation, message.position = conversation, conversation.message_count
        message.turn = turn = message.position if _opens_turn(message) else turn
        message.timestamp = message.timestamp or change.now
        if message.role in INSTRUCTING_ROLES and conversation.instruction_count == message.position:
            conversation.instruction_count += 1
        conversation.message_count += 1
        conversation.total_tokens += message.tokens


def _apply_imported(
    conversation: Conversation, imported: ImportedConversation, new: list[Message], is_new: bool
) -> None:
    conversation.archived = imported.archived
    conversation.updated_at = imported.updated_at or (new[-1].timestamp if new else conversation.updated_at)
    if not is_new:
        return
    conversation.created_at = imported.created_at or (new[0].timestamp if new else conversation.created_at)
    last = next((message for message in new if message.public_id == imported.last_summarised_id), None)
    if last is not None:
        conversation.summary, conversation.summary_writer = mask_secrets(imported.summary or "")[0], "import"
        conversation.summarised_count, conversation.last_summarised_id = last.position + 1, last.public_id
        conversation.summarised_tokens = sum(message.tokens for message in new[: last.position + 1])


def _archive_excess(conversation: Conversation, most: int) -> int:
    still_open = Conversation.objects.filter(owner=conversation.owner, archived=False)
    excess = still_open.order_by("-updated_at", "-id").values_list("pk", flat=True)[most:]
    return sum(Conversation.objects.filter(pk__in=chunk).update(archived=True) for chunk in in_chunks(excess))
