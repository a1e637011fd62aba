from collections.abc import Iterator
from itertools import chain

from django.db import DatabaseError
from django.http import HttpResponse, HttpResponseBase
from ninja import Query, Router

from memories.api.edge import Request, query_of, replies, reply
from memories.api.events import EVENT, EVENTS, error_event, event, event_stream
from memories.errors import JevMemoryError, StorageError
from memories.services.base.inputs import ForUser
from memories.services.conversations.context import Context
from memories.services.conversations.context.sendable import sendable_context
from memories.services.conversations.generating import Generated, Generation
from memories.services.conversations.history import appending, reading, removal
from memories.services.conversations.inputs import (
    AppendRequest,
    ContextRequest,
    ConversationsRequest,
    GenerateRequest,
    HistoryRequest,
)

router = Router(tags=["conversations"])


def _user(request: Request) -> str | None:
    return ForUser.parse(**query_of(request)).user_id


@router.get("/conversations", response=replies(reading.ConversationPage))
def list_conversations(request: Request, query: Query[ConversationsRequest]) -> HttpResponse:
    """A user's conversations, the most recently used first."""
    query = ConversationsRequest.parse(**query_of(request))
    return reply(reading.list_conversations(request.auth, **dict(query)))


@router.get("/conversations/{id}", response=replies(reading.StoredConversation))
def get_conversation(request: Request, id: str, query: Query[ForUser]) -> HttpResponse:
    return reply(reading.get_conversation(request.auth, id, _user(request)))


@router.delete("/conversations/{id}", response=replies(None, 204))
def delete_conversation(request: Request, id: str, query: Query[ForUser]) -> HttpResponse:
    """Remove the conversation for good. Facts captured from it stay."""
    removal.delete_conversation(request.auth, id, _user(request))
    return HttpResponse(status=204)


@router.post("/conversations/{id}/messages", response=replies(appending.Appended))
def append(request: Request, id: str, body: AppendRequest) -> HttpResponse:
    """Add messages, starting or resuming the conversation. Credentials in them are masked."""
    return reply(appending.append(request.auth, id, body))


@router.get("/conversations/{id}/messages", response=replies(reading.MessagePage))
def history(request: Request, id: str, query: Query[HistoryRequest]) -> HttpResponse:
    """Every original message, summarised or not."""
    query = HistoryRequest.parse(**query_of(request))
    return reply(reading.history(request.auth, id, **dict(query)))


@router.delete("/conversations/{id}/messages/last", response=replies(reading.StoredMessage))
def pop_message(request: Request, id: str, query: Query[ForUser]) -> HttpResponse:
    """Remove the newest message and return it."""
    return reply(removal.pop_message(request.auth, id, _user(request)))


@router.post("/conversations/{id}/context", response=replies(Context))
def context(request: Request, id: str, body: ContextRequest = ContextRequest()) -> HttpResponse:  # noqa: B008
    """Working memory, semantic recall, the summary and recent turns, in one budget. It stores nothing."""
    return reply(sendable_context(request.auth, id, body))


@router.post(
    "/conversations/{id}/generate",
    response=replies(Generated),
    openapi_extra={"responses": {200: {"content": {EVENTS: {"schema": EVENT}}}}},
)
def generate(request: Request, id: str, body: GenerateRequest) -> HttpResponseBase:
    """Answer `input` with the configured chat model, and store both turns."""
    generation = Generation(request.auth, id, body)
    if not body.stream:
        return reply(generation.whole())
    pieces = generation.streamed()
    # Waiting for the first piece lets a model that fails at once be reported with a status.
    return event_stream(_events(chain([next(pieces)], pieces)))


def _events(pieces: Iterator[str | Generated]) -> Iterator[bytes]:
    try:
        for piece in pieces:
            yield event({"delta": piece} if isinstance(piece, str) else {"done": True, **vars(piece)})
    except JevMemoryError as error:
        yield error_event(error)
    except DatabaseError:
        yield error_event(StorageError("The database failed, so the turn was not stored."))
