"""Recognising a history that is sent again without ids, whole or as its last few turns."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile
from typing import Any

import orjson
from django.db.models import QuerySet

from memories.models.conversations import Message
from memories.screening import MASK
from memories.services.conversations.inputs import INSTRUCTING_ROLES
from memories.services.conversations.messages.content import FORGOTTEN

# Edited and regenerated turns stay stored, so a history is looked for among more messages than it has.
SPARE_MESSAGES = 100
ROWS_PER_READ = 20
_TAKEN_OUT = re.compile("|".join(map(re.escape, (FORGOTTEN, MASK))).encode())
USER, ASSISTANT = Message.Role.USER, Message.Role.ASSISTANT


class Resent:
    """What one request repeats of a conversation. A message that came with an id is known by that alone."""

    def __init__(
        self, stored: QuerySet[Message], sent: Sequence[Message], given_ids: Collection[str]
    ) -> None:
        self._instructions = stored.filter(role__in=INSTRUCTING_ROLES).order_by("-position")
        self._stored = stored.exclude(role__in=INSTRUCTING_ROLES).order_by("position")
        self._all, self._given_ids = sent, given_ids
        self._sent = [message for message in sent if message.role not in INSTRUCTING_ROLES]
        # A user may really say one turn twice in the same words, but several repeated turns are a resent
        # history.
        self._has_turns = sum(message.role == USER for message in self._sent) > 1

    def take_stored_ids(self) -> None:
        """Give each repeated message the id that it is stored under, so that it is not added again."""
        if len(self._all) < 2 or not self._sent:
            return
        ids = max(self._from_the_start(), self._up_to_the_end(), key=len)
        for message, id_ in zip(self._sent, ids, strict=False):
            message.public_id = id_
        if ids:
            known = list(self._instructions[:SPARE_MESSAGES])
            for message in takewhile(lambda message: message is not self._sent[len(ids) - 1], self._all):
                same = (row.public_id for row in known if self._is_same(row, message))
                message.public_id = next(same, message.public_id)

    def first_again(self) -> Message | None:
        """The request's first message, if all that the user has said so far is that, and it was captured."""
        if not self._sent or self._sent[0].role != USER or self._sent[0].public_id in self._given_ids:
            return None
        asked, again = self._stored.filter(role=USER), self._sent[0]
        first = asked.first()
        if first and self._is_same(first, again) and self._is_same(asked.last() or first, again):
            return again if first.captures.exists() else None
        return None

    def _from_the_start(self) -> list[str]:
        ids: list[str] = []
        is_asked = is_answered = False
        for row in self._stored[: 2 * len(self._sent) + SPARE_MESSAGES].iterator(ROWS_PER_READ):
            if len(ids) < len(self._sent) and self._is_same(row, self._sent[len(ids)]):
                is_asked |= row.role == USER
                is_answered |= is_asked and row.role == ASSISTANT
                ids.append(row.public_id)
            elif not (is_answered and self._has_turns):
                return []
        return ids if len(self._sent) > 1 else []

    def _up_to_the_end(self) -> list[str]:
        if not self._has_turns:
            return []
        rows = list(self._stored.reverse()[: len(self._sent)])[::-1]
        for start in range(len(rows)):
            if all(map(self._is_same, rows[start:], self._sent)):
                return [row.public_id for row in rows[start:]] if _is_a_turn(rows[start:]) else []
        return []

    def _is_same(self, stored: Message, sent: Message) -> bool:
        if sent.public_id in self._given_ids:
            return stored.public_id == sent.public_id
        if (stored.role, stored.tool_call_id) != (sent.role, sent.tool_call_id):
            return False
        if stored.name not in ("", sent.name) or sent.timestamp not in (None, stored.timestamp):
            return False
        kept, given = _body(stored), _body(sent)
        return kept == given or (self._has_turns and _is_what_is_left(kept, given))


def _is_a_turn(messages: Iterable[Message]) -> bool:
    return {USER, ASSISTANT} <= {message.role for message in messages}


def _body(message: Message) -> list[Any]:
    return [message.content or None, message.tool_calls or None]


def _is_what_is_left(kept: list[Any], given: list[Any]) -> bool:
    """Whether forgetting or masking could have turned `given` into `kept`. Those words must stay gone."""
    first, *others = _TAKEN_OUT.split(orjson.dumps(kept, option=orjson.OPT_SORT_KEYS))
    if not others:
        return False
    text, done = orjson.dumps(given, option=orjson.OPT_SORT_KEYS), len(first)
    for piece in others:
        if (found := text.find(piece, done)) < 0:
            return False
        done = found + len(piece)
    return text.startswith(first) and text.endswith(others[-1])
