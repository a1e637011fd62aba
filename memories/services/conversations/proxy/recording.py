"""Storing a proxied turn and capturing from it, on threads of its own so that no reply waits long for it."""

import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from django.db import connection
from django.db.models import Q

from memories.errors import JevMemoryError
from memories.models.conversations import Message
from memories.search import content_text
from memories.services.base.access import Access
from memories.services.base.jobs import in_background
from memories.services.conversations.history.appending import PendingMessages
from memories.services.conversations.history.capture import latest_spoken
from memories.services.conversations.inputs import Details, NewMessage
from memories.services.conversations.proxy.request import ChatRequest
from memories.services.store import cache

logger = logging.getLogger(__name__)

# Few, so that a burst of finished chats cannot crowd out `select`.
_threads = ThreadPoolExecutor(4, thread_name_prefix="jevmemory-recorder")
_backlog = threading.BoundedSemaphore(1_000)


class Recording:
    """The user's newest message, the latest tool step and the answer. Earlier requests brought the rest."""

    def __init__(self, access: Access, request: ChatRequest) -> None:
        asked, *steps = request.messages[request.newest :]
        self._access, self._request = access, request
        self._asked = asked | {"id": request.turn_id}
        starts = [at for at, message in enumerate(steps) if message.get("role") == "assistant"]
        self._step = len(starts)
        latest = steps[starts[-1] :] if starts else []
        results = [message for message in latest if message.get("role") == "tool"]
        # Without results, the assistant's message is the start of an answer, which the model is to finish.
        self._steps = [self._named(m, self._step - 1) for m in (latest[0], *results)] if results else []
        self._prepared: Future[PendingMessages | None] | None = None

    def begin(self) -> None:
        """Start on the slow part, which stores nothing."""
        self._prepared = _submit(self._access, self._prepare)

    def finish(self, answer: dict[str, Any] | None) -> "Future[bool | None]":
        """The result is true once the turn is stored."""
        return _submit(self._access, self._store, answer)

    def _prepare(self) -> PendingMessages:
        request = self._request
        details = Details.parse(user_id=request.user_id, scope=request.options.scope)
        pending = PendingMessages(self._access, request.conversation_id, details)
        said = [*map(NewMessage.fitted, [self._asked, *self._steps])]
        pending.add(said, capturing=True, after=self._stored_before(pending))
        return pending

    def _stored_before(self, pending: PendingMessages) -> list[Message] | None:
        """What this turn follows. After an edit, that is not the conversation's newest messages."""
        previous = self._request.previous_turn_id
        turns = [Q(public_id__startswith=id_) for id_ in (previous, self._request.turn_id) if id_]
        found = latest_spoken(pending.stored_messages().filter(Q(*turns, _connector=Q.OR)))
        # A client that sends only its last few turns changes their ids.
        return None if previous and not found else found

    def _store(self, answer: dict[str, Any] | None) -> bool:
        # Tasks start in order, so one that was submitted earlier is running or done.
        pending = self._prepared.result() if self._prepared else self._prepare()
        if pending is None:
            return False
        if answer:
            pending.add([NewMessage.fitted(self._named(answer, self._step))])
        pending.store()
        for owner in self._access.find_owners([pending.user_id]):
            cache.catch_up(owner)
        return True

    def _named(self, message: dict[str, Any], step: int) -> dict[str, Any]:
        """The message with an id, which is the same when the model makes a call and when it is sent back."""
        calls = message.get("tool_calls")
        ids = [call.get("id") for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []
        marks = ids or message.get("tool_call_id") or content_text(message.get("content"))
        return message | {"id": f"{self._request.turn_id}-{self._request.name_for(step, marks)}"}


def _submit(access: Access, task: Any, *arguments: Any) -> Future[Any]:
    """Run the task on a recording thread. Its result is None if it fails, or if too many are waiting."""
    if _backlog.acquire(blocking=False):
        return _threads.submit(_attempt, access, task, *arguments)
    logger.error("A proxied turn was not recorded: too many are waiting.")
    refused: Future[Any] = Future()
    refused.set_result(None)
    return refused


def _attempt(access: Access, task: Any, *arguments: Any) -> Any:
    try:
        with in_background(access.space.pk):
            return task(*arguments)
    except JevMemoryError as error:
        logger.error("A proxied turn was not recorded: %s", error)
    except Exception:
        logger.exception("A proxied turn was not recorded")
    finally:
        _backlog.release()
        connection.close()
    return None
