"""Taking forgotten facts out of conversations.

Their own words are replaced wherever they stand. A sentence that says the same in other words, such as the
assistant's reply, is only a guess, so it stays in the history and is withheld from every context.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from memories.models import Memory, Owner
from memories.models.chunks import in_chunks
from memories.models.conversations import Capture, Conversation, Message, Passage
from memories.models.fields import digest
from memories.search import split_sentences
from memories.services.conversations.history import capture
from memories.services.conversations.history.removal import save_after_removal
from memories.services.conversations.messages import content
from memories.services.conversations.messages.sizing import count_tokens
from memories.services.conversations.recall import mem0, passages
from memories.services.conversations.suppression.claims import Claim
from memories.services.forgetting.wording import Wording
from memories.services.store.change import Change

STRUCTURED_FIELDS = ("content", "tool_calls")
BODY_FIELDS = (*STRUCTURED_FIELDS, "metadata", "name")


class Scrub:
    """Reads the users' conversations before the transaction, so that only what it found is read inside it."""

    def __init__(self, memories: Iterable[Memory]) -> None:
        self._started = timezone.now()
        self._messages: defaultdict[int, list[int]] = defaultdict(list)
        self._conversations: defaultdict[int, list[UUID]] = defaultdict(list)
        self._last_read: defaultdict[int, int] = defaultdict(int)
        self._rewritten: list[int] = []
        for owner_pk, own in _by_owner(memories).items():
            self._survey(owner_pk, Wording(own))

    def _survey(self, owner_pk: int, wording: Wording) -> None:
        """Note the rows that may hold the words, and the replies to the requests among them."""
        turns = set()
        rows = Message.objects.filter(conversation__owner=owner_pk).order_by("pk")
        columns = ("pk", "conversation", "position", "turn", *BODY_FIELDS)
        for pk, conversation_pk, position, turn, *body in rows.values_list(*columns).iterator():
            if (conversation_pk, turn) in turns or wording.may_be_in(body):
                self._messages[owner_pk].append(pk)
                if position == turn:
                    turns.add((conversation_pk, turn))
            self._last_read[owner_pk] = pk
        described = Conversation.objects.filter(owner=owner_pk).values_list(
            "pk", "title", "metadata", "summary"
        )
        self._conversations[owner_pk] = [pk for pk, *texts in described if wording.may_be_in(texts)]

    def apply(self, change: Change, memories: Collection[Memory]) -> None:
        """Inside the transaction: rewrite what was found, and what was appended since."""
        for own in _by_owner(memories).values():
            owner, wording = own[0].owner, Wording(own)
            changed = self._scrub_messages(owner, wording, own)
            for chunk in in_chunks(message.pk for message in changed):
                copies = change.load(capture.rejected_from(Message.objects.filter(pk__in=chunk)))
                stale = [
                    copy for copy in copies if copy not in own and wording.redact(copy.text) != copy.text
                ]
                capture.drop_rejected(change, stale)
            self._scrub_conversations(change, owner, wording, _save(owner, changed), changed)
            self._rewritten += [message.pk for message in changed]
            mem0.block_copies(change.access.space, own)

    def finish(self) -> None:
        """After the transaction: encode what is left of the messages."""
        re.purge()  # its cache of patterns holds the forgotten words
        for chunk in in_chunks(self._rewritten):
            passages.reindex(Passage.objects.filter(message__in=chunk))

    def _scrub_messages(self, owner: Owner, wording: Wording, memories: list[Memory]) -> list[Message]:
        own = Message.objects.filter(conversation__owner=owner)
        pks = {
            *self._messages[owner.pk],
            *own.filter(pk__gt=self._last_read[owner.pk]).values_list("pk", flat=True),
            *Capture.objects.filter(memory__in=memories).values_list("message", flat=True),
        }
        asked: defaultdict[tuple[UUID, int], list[Claim]] = defaultdict(list)
        changed = []
        for chunk in in_chunks(sorted(pks)):
            for message in Message.objects.filter(pk__in=chunk).order_by("pk"):
                turn = message.conversation_id, message.turn
                about = asked[turn]
                if message.position == message.turn:
                    asked[turn] = wording.screen.made_in(content.text_of(message.content))
                if _scrub(message, wording, about):
                    changed.append(message)
        return changed

    def _scrub_conversations(
        self, change: Change, owner: Owner, wording: Wording, lost: dict[UUID, int], changed: list[Message]
    ) -> None:
        # The position of each conversation's first changed message.
        first = {m.conversation_id: m.position for m in sorted(changed, key=lambda m: -m.position)}
        recent = Q(updated_at__gte=self._started)
        suspects = Q(pk__in={*first, *self._conversations[owner.pk]})
        for conversation in Conversation.objects.filter(recent | suspects, owner=owner):
            conversation.owner = owner
            conversation.total_tokens -= lost.get(conversation.pk, 0)
            is_changed = _redact_fields(conversation, ("title", "metadata"), wording)
            summary = conversation.summary
            if wording.screen.clean(wording.redact(summary)) != summary:
                save_after_removal(change, conversation, 0)
            elif is_changed or conversation.pk in first:
                save_after_removal(
                    change, conversation, first.get(conversation.pk, conversation.message_count)
                )


def _by_owner(memories: Iterable[Memory]) -> dict[int, list[Memory]]:
    grouped = defaultdict(list)
    for memory in memories:
        grouped[memory.owner_id].append(memory)
    return grouped


def _redact_fields(row: Message | Conversation, names: Iterable[str], wording: Wording) -> bool:
    before = {name: getattr(row, name) for name in names}
    for name, value in before.items():
        setattr(row, name, wording.redact_data(value, is_structure=name in STRUCTURED_FIELDS))
    return any(getattr(row, name) != value for name, value in before.items())


def _scrub(message: Message, wording: Wording, about: list[Claim]) -> bool:
    """Return whether it changed. `about` are the forgotten claims made in the request that it answers."""
    was_withheld, name = set(message.withheld), message.name
    earlier = [s for s in split_sentences(content.text_of(message.content)) if digest(s) in was_withheld]
    is_changed = _redact_fields(message, BODY_FIELDS, wording)
    if message.name != name:
        message.name = ""  # chat models refuse the brackets of "[forgotten]" in a name
    caught = [
        s for s in split_sentences(content.text_of(message.content)) if wording.screen.catches(s, about)
    ]
    message.withheld = sorted(set(map(digest, [*map(wording.redact, earlier), *caught])))
    return is_changed or set(message.withheld) != was_withheld


def _save(owner: Owner, messages: list[Message]) -> dict[UUID, int]:
    """Save the messages with new passages, and return how many tokens each conversation lost."""
    lost: defaultdict[UUID, int] = defaultdict(int)
    for message in messages:
        tokens = count_tokens(message.content, message.tool_calls)
        lost[message.conversation_id] += message.tokens - tokens
        message.tokens = tokens
        message.save(update_fields=[*BODY_FIELDS, "withheld", "tokens"])
        message.passages.all().delete()
        passages.insert(owner, passages.passages_of(message))
    if messages:
        passages.announce(owner, removed=True)
    return lost
