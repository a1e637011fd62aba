"""Taking forgotten facts out of a user's conversations.

Messages are read and rewritten outside any transaction. Short ones then save them, a few at a time.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import F
from django.utils import timezone

from memories.models import Owner
from memories.models.conversations import Capture, Conversation, Message, Passage
from memories.search import content_text, read_turn, split_sentences
from memories.services.base.access import Access
from memories.services.base.runtime import get_encoder
from memories.services.conversations.history.removal import save_after_removal
from memories.services.conversations.messages.sizing import count_tokens
from memories.services.conversations.recall import passages
from memories.services.conversations.recall.index import Passages
from memories.services.conversations.suppression.folding import Folded
from memories.services.conversations.suppression.gone import Place
from memories.services.conversations.suppression.links import links_of
from memories.services.conversations.suppression.rewriting import SPOKEN_FIELDS, Rewriting
from memories.services.conversations.suppression.screen import JUDGED_CHARACTERS, Screen, Suspicion
from memories.services.forgetting.clues import Clues
from memories.services.forgetting.other_facts import SEARCHED_BY_MEANING
from memories.services.store.cache import opened
from memories.services.store.change import Change, changing

DATA_FIELDS = (*SPOKEN_FIELDS, "metadata")
TEXT_FIELDS = ("content", "name", *DATA_FIELDS)
MESSAGES_PER_STEP = 50
TOKENS_PER_STEP = 500_000
PASSAGES_OF_A_FACT = 4


class Rewrite(NamedTuple):
    message: Message  # with its new values
    before: dict[str, Any]
    place: Place
    passages: list[Passage]


class Scrub:
    def __init__(self, access: Access, owner: Owner, screen: Screen) -> None:
        self._access, self._owner, self._screen = access, owner, screen
        self._started, self._last_read = timezone.now(), 0
        self._links = links_of(screen.facts, with_requests=True)
        # The facts that were found, in each turn's request and in each conversation.
        self._in_turn: dict[tuple[UUID, int], Set[str]] = {}
        self._in_conversation: defaultdict[UUID, set[str]] = defaultdict(set)
        self._answers = {Folded(fact.text).phrase: fact for fact in screen.facts.values() if fact.lead_in}

    def run(self) -> None:
        """Messages go before their facts, so that a forgetting that was cut short can be asked for again."""
        self._add_paraphrases()
        clues = Clues(self._screen.facts.values())
        for step in _steps(self._rewrites(self._suspects(clues), may_encode=True)):
            with changing(self._access, [self._owner.user_id]) as change:
                self._save(change, step)
        described = clues.rows(self._owner.conversations.all(), ("title", "metadata", "summary"), "pk")
        for pk in [pk for is_suspect, pk in described if is_suspect]:
            conversation = Conversation.objects.filter(pk=pk).first()
            if conversation and self._scrub_details(conversation) is not None:
                with changing(self._access, [self._owner.user_id]) as change:
                    self._save_details(change, Conversation.objects.filter(pk=pk))

    def catch_up(self, change: Change) -> None:
        """Inside the last transaction: what was appended meanwhile. The judge is not asked."""
        self._screen.begin(0)
        recent = Message.objects.filter(conversation__owner=self._owner, pk__gt=self._last_read)
        pks = list(recent.order_by("pk").values_list("pk", flat=True))
        self._save(change, [*self._rewrites(pks, may_encode=False)])
        self._save_details(change, self._owner.conversations.filter(updated_at__gte=self._started))

    def _add_paraphrases(self) -> None:
        """A sentence that restates a fact without its words is found by the index that recall searches."""
        screen, facts = self._screen, [fact for fact in self._screen.facts.values() if fact.telling]
        for fact in facts[:SEARCHED_BY_MEANING] if self._owner.messages_revision else ():
            query, claim = read_turn(get_encoder(), fact.text), screen.term_cache.claim(fact.id, fact.text)
            with opened(Passages, self._owner) as index:
                hits = index.index.search(query, PASSAGES_OF_A_FACT, now=0, scope=fact.scope or None)
                near = [index.by_id[hit.id] for hit in hits]
            said = {s for p in near if p.position == p.turn for s in split_sentences(p.text)}
            paraphrases = [
                sentence
                for sentence in sorted(said)
                if len(sentence) <= JUDGED_CHARACTERS
                and not screen.claims.near(screen.term_cache.content_terms(sentence))
                and screen.restates(claim, sentence, Suspicion.NEAR)
            ]
            if paraphrases:
                screen.put(fact._replace(telling=[*fact.telling, *paraphrases]))

    def _suspects(self, clues: Clues) -> list[int]:
        rows = Message.objects.filter(conversation__owner=self._owner).order_by("pk")
        suspects = []
        for is_suspect, pk, *address in clues.rows(
            rows, TEXT_FIELDS, "pk", "conversation__public_id", "public_id"
        ):
            if is_suspect or tuple(address) in self._links:
                suspects.append(pk)
            self._last_read = pk
        return suspects

    def _rewrites(self, pks: list[int], *, may_encode: bool) -> Iterator[Rewrite]:
        rows = Message.objects.annotate(chat_id=F("conversation__public_id"), scope=F("conversation__scope"))
        for start in range(0, len(pks), MESSAGES_PER_STEP):
            for message in rows.filter(pk__in=pks[start : start + MESSAGES_PER_STEP]).order_by("pk"):
                turn = message.conversation_id, message.turn
                links = self._links.get((message.chat_id, message.public_id)) or self._answer_in(message)
                place = Place.of(message, message.scope, links, self._in_turn.get(turn, set()))
                if rewrite := self._rewrite(message, place):
                    if may_encode:
                        passages.encode(rewrite.passages)
                    yield rewrite

    def _answer_in(self, message: Message) -> dict[str, str]:
        """A fact that was not captured, but that this message gives in answer to the fact's lead-in."""
        text = content_text(message.content)
        fact = (
            self._answers.get(Folded(text).phrase)
            if self._answers and len(text) < JUDGED_CHARACTERS
            else None
        )
        if fact is None or message.position != message.turn:
            return {}
        before = Message.objects.filter(conversation=message.conversation_id, position=message.position - 1)
        asked = Folded(content_text(before.values_list("content", flat=True).first()))
        return {fact.id: fact.text} if any(asked.places_of(Folded(fact.lead_in).phrase)) else {}

    def _rewrite(self, message: Message, place: Place) -> Rewrite | None:
        rewriting = Rewriting(self._screen, place)
        fields = rewriting.message(message, DATA_FIELDS)
        if rewriting.fact_ids:
            self._in_conversation[message.conversation_id] |= rewriting.fact_ids
            if place.is_users:
                self._in_turn[message.conversation_id, message.turn] = rewriting.fact_ids
        before = {name: getattr(message, name) for name in fields}
        if fields == before:
            return None
        for name, value in fields.items():
            setattr(message, name, value)
        message.tokens = count_tokens(message.content, message.tool_calls)
        return Rewrite(message, before, place, passages.passages_of(message))

    def _save(self, change: Change, rewrites: list[Rewrite]) -> None:
        owner = change.owners[self._owner.user_id]
        stored = Message.objects.in_bulk([rewrite.message.pk for rewrite in rewrites])
        lost: defaultdict[UUID, int] = defaultdict(int)
        first: dict[UUID, int] = {}
        for planned in rewrites:
            if (current := stored.get(planned.message.pk)) is None:
                continue
            tokens, text = current.tokens, content_text(current.content)
            is_as_read = all(getattr(current, name) == value for name, value in planned.before.items())
            # Otherwise another forgetting has rewritten it since, and its work must not be undone.
            if rewrite := planned if is_as_read else self._rewrite(current, planned.place):
                message = rewrite.message
                message.save(update_fields=[*rewrite.before, "tokens"])
                message.passages.all().delete()
                passages.insert(owner, rewrite.passages)
                _move_captures(message, text)
                lost[message.conversation_id] += tokens - message.tokens
                first.setdefault(message.conversation_id, message.position)
        for conversation in Conversation.objects.filter(pk__in=first):
            conversation.owner = owner
            conversation.total_tokens -= lost[conversation.pk]
            save_after_removal(change, conversation, first[conversation.pk])
        if first:
            passages.announce(owner, removed=True)

    def _scrub_details(self, conversation: Conversation) -> int | None:
        """Rewrite its title and metadata. Return the position from which text is gone, if any is."""
        place = Place(conversation.scope, about=self._in_conversation.get(conversation.pk, set()))
        details = [conversation.title, conversation.metadata]
        conversation.title, conversation.metadata = Rewriting(self._screen, place).data(details)
        if self._screen.clean(conversation.summary, Place(conversation.scope)).fact_ids:
            return 0
        return None if details == [conversation.title, conversation.metadata] else conversation.message_count

    def _save_details(self, change: Change, conversations: Iterable[Conversation]) -> None:
        for conversation in conversations:
            conversation.owner = change.owners[self._owner.user_id]
            if (position := self._scrub_details(conversation)) is not None:
                save_after_removal(change, conversation, position)


def _steps(rewrites: Iterator[Rewrite]) -> Iterator[list[Rewrite]]:
    """A step ends before a request, so that the replies to a rewritten one are saved with it."""
    step: list[Rewrite] = []
    tokens = 0
    for rewrite in rewrites:
        is_full = len(step) >= MESSAGES_PER_STEP or tokens >= TOKENS_PER_STEP
        if is_full and (rewrite.place.is_users or len(step) >= 4 * MESSAGES_PER_STEP):
            yield step
            step, tokens = [], 0
        step.append(rewrite)
        tokens += rewrite.message.tokens
    if step:
        yield step


def _move_captures(message: Message, before: str) -> None:
    """Each of its captures keeps its words, wherever they now stand."""
    text = content_text(message.content)
    captures = list(Capture.objects.filter(message=message).exclude(start=None))
    for capture in captures:
        said = before[capture.start : capture.end]
        start = text.find(said)
        capture.start, capture.end = (start, start + len(said)) if start >= 0 else (None, None)
    Capture.objects.bulk_update(captures, ["start", "end"])
