"""Mem0's add: capture from the messages, or a forced write of each."""

import json
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from django.db.models import QuerySet

from memories import limits
from memories.errors import InvalidInput, LimitExceeded
from memories.models.conversations import Message
from memories.models.fields import digest
from memories.models.identity import scope_in
from memories.search import content_text
from memories.services.base.access import Access
from memories.services.base.inputs import Candidate, Metadata, Patch
from memories.services.conversations.history.appending import PendingMessages
from memories.services.conversations.inputs import Details, NewMessage
from memories.services.gates.write import remember_many
from memories.services.mem0_api.filters import equalities_in, parse
from memories.services.mem0_api.inputs import AddRequest, Said
from memories.services.mem0_api.records import records_of, scope_ids
from memories.services.mem0_api.values import ENTITY_IDS, NO_USER
from memories.services.store.editing import refuse_secrets
from memories.services.store.snapshot import Fact

# The messages of each combination of ids are kept as one conversation, whose own id starts with this.
CONVERSATION_PREFIX = "mem0-"
MESSAGES_COMPARED = 2_000

Spoken = list[tuple[Said, str]]  # each with its text
Outcomes = list[tuple[Fact, bool]]  # each with whether it is new


@dataclass(frozen=True)
class Text:
    memory: str


@dataclass(frozen=True)
class Added:
    id: str
    memory: str
    data: Text  # where the platform puts the text
    event: Literal["ADD", "NONE"]


def add(access: Access, request: AddRequest) -> list[Added]:
    ids = _entity_ids(request)
    if not ids and access.bound_user is None:
        raise InvalidInput("One of user_id, agent_id, app_id and run_id is required.")
    user_id = access.writer(ids.pop("user_id", access.bound_user or NO_USER))
    metadata = Patch.parse(metadata=(request.metadata or {}) | ids).metadata
    refuse_secrets(metadata)
    spoken = [
        (said, text)
        for said in request.messages
        if said.role in ("user", "assistant") and (text := content_text(said.content)).strip()
    ]
    if not spoken:
        return []
    store = _store_whole if request.infer is False else _capture
    outcomes = store(access, request, user_id, metadata, spoken)
    records = records_of([fact for fact, _ in outcomes])
    return [
        Added(record.id, record.memory, Text(record.memory), "ADD" if stored else "NONE")
        for record, (_, stored) in zip(records, outcomes, strict=True)
    ]


def _entity_ids(request: AddRequest) -> dict[str, str]:
    """The user, agent, app and run ids. Python's client may put them in `filters`, an import in metadata."""
    tests = equalities_in(parse(request.filters)) if request.filters else []
    if tests is None or any(test.field not in ENTITY_IDS for test in tests):
        raise InvalidInput("filters: in an add, they may only give one user_id, agent_id, app_id and run_id.")
    given = [
        *request.model_dump(include=set(ENTITY_IDS), exclude_none=True).items(),
        *((test.field, test.value[0]) for test in tests),
        *scope_ids(request.metadata or {}).items(),
    ]
    ids: dict[str, str] = {}
    for name, value in given:
        if ids.setdefault(name, value) != value:
            raise InvalidInput(f"{name}: was given twice, with different values.")
    AddRequest.parse(messages=request.messages[:1], **ids)
    return ids


def _store_whole(
    access: Access, request: AddRequest, user_id: str, metadata: Metadata, spoken: Spoken
) -> Outcomes:
    if any(len(text) > limits.FACT_CHARACTERS for _, text in spoken):
        raise LimitExceeded(f"Without infer, a message may be at most {limits.FACT_CHARACTERS:,} characters.")
    refuse_secrets([[text, said.name] for said, text in spoken])
    candidates = [
        Candidate.parse(
            user_id=user_id,
            text=text,
            # The assistant counts as another speaker, so that its "I" never evicts the user's.
            speaker=said.name or (said.role if said.role == "assistant" else None),
            force=True,
            metadata=metadata,
            occurred_at=request.timestamp,
            expires_at=request.expiration_date,
        )
        for said, text in spoken
    ]
    results = remember_many(access, candidates).results
    return [(result.memory, result.stored) for result in results if result.memory]


def _capture(
    access: Access, request: AddRequest, user_id: str, metadata: Metadata, spoken: Spoken
) -> Outcomes:
    ids, scope = scope_ids(metadata), scope_in(metadata)
    conversation_id = CONVERSATION_PREFIX + digest(json.dumps([ids, scope]))
    details = Details.parse(
        user_id=user_id, scope=scope or None, title="Added through Mem0's API", metadata=ids
    )
    stored = Message.objects.filter(
        conversation__owner=access.find_owner(user_id), conversation__public_id=conversation_id
    )
    known = _earlier_exchanges(stored, [(said.role, text) for said, text in spoken])
    messages = [
        NewMessage.parse(
            id=known.get(at), role=said.role, content=text, name=said.name, timestamp=request.timestamp
        )
        for at, (said, text) in enumerate(spoken)
    ]
    pending = PendingMessages(access, conversation_id, details)
    pending.add(messages, capturing=True)
    pending.give_captured(metadata=metadata, expires_at=request.expiration_date)
    captured = pending.store().captured
    return [(each.memory, True) for each in captured if each.memory and each.outcome == "stored"]


def _earlier_exchanges(stored: QuerySet[Message], sent: list[tuple[str, str]]) -> dict[int, str]:
    """By their place in `sent`, the stored ids of the exchanges that lead up to its last user message.

    Callers send a chat whole on every turn, and all of a user's chats share this one conversation. Read
    again, an old "I live in Leeds" would evict what another chat has said since.
    """
    history = sent[: max((at for at, (role, _) in enumerate(sent) if role == "user"), default=0)]
    if len(history) < 2:
        return {}
    rows = stored.order_by("-position").values_list("public_id", "role", "content")[:MESSAGES_COMPARED]
    exchanges = {
        (asked[1:], answer[1:]): (asked[0], answer[0])
        for answer, asked in pairwise(row for row in rows if isinstance(row[2], str))
        if (asked[1], answer[1]) == ("user", "assistant")
    }
    known: dict[int, str] = {}
    for at, exchange in enumerate(pairwise(history)):
        known.update(enumerate(exchanges.get(exchange, ()), at))
    return known
