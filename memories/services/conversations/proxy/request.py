"""Reading a Chat Completions request: whose it is, what is new in it, and whether memory applies."""

import base64
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from django.utils.crypto import salted_hmac
from pydantic import Field

from memories.errors import InvalidInput
from memories.search import content_text
from memories.services.base.access import Access
from memories.services.base.inputs import Input, LongName
from memories.services.conversations.inputs import ConversationId

DEFAULT_BUDGET = 1_000
LARGEST_BUDGET = 32_000
NO_MEMORY_SUFFIX = ":no-memory"
# Open WebUI starts a temporary chat's id with this.
TEMPORARY_CHAT = "local:"
# How the default templates of Open WebUI's and LibreChat's background calls open.
TASK_TEMPLATES = (
    "### Task:",
    "Your task is to reflect the speaker's likely facial expression",
    "You have been provided with a set of responses from various models",
    "Provide a concise, 5-word-or-less title",
    "Please generate a concise, 5-word-or-less title",
)
# Open WebUI's call to choose a tool is known by its system message, and by how its question opens.
TOOL_CHOICE_TEMPLATE, TOOL_CHOICE_QUESTIONS = "Available Tools:", ("Query:", "History:")
_UNFILLED = re.compile(r"\{\{.*\}\}")


class Options(Input):
    """What a request's headers ask of memory."""

    mode: Literal["on", "read-only", "off"] = Field("on", alias="X-Memory")
    conversation_id: ConversationId | None = Field(None, alias="X-Memory-Conversation")
    scope: LongName | None = Field(None, alias="X-Memory-Scope")
    task: str | None = Field(None, alias="X-Memory-Task")
    budget: Annotated[int, Field(ge=0, le=LARGEST_BUDGET)] = Field(DEFAULT_BUDGET, alias="X-Memory-Budget")


class ChatRequest:
    """It checks only what memory needs. The rest is for the chat model's server to accept or refuse."""

    def __init__(self, access: Access, body: bytes, headers: Mapping[str, str]) -> None:
        self.fields = _parse(body)
        self.messages: list[dict[str, Any]] = self.fields["messages"]
        self.options = _options(headers)
        self.user_id = access.bound_user or _named_user(self.fields, headers)
        asked = [at for at, message in enumerate(self.messages) if message.get("role") == "user"]
        self.newest = asked[-1] if asked else None
        self._first = asked[0] if asked else None

    @property
    def is_task(self) -> bool:
        """Whether the front end is asking for itself, such as for a title, and not for its user."""
        if self.options.task or self.newest is None:
            return True
        question = content_text(self.messages[self.newest].get("content"))
        opening = content_text(self.messages[0].get("content"))
        return question.startswith(TASK_TEMPLATES) or (
            opening.startswith(TOOL_CHOICE_TEMPLATE) and question.startswith(TOOL_CHOICE_QUESTIONS)
        )

    @property
    def is_temporary(self) -> bool:
        return (self.options.conversation_id or "").startswith(TEMPORARY_CHAT)

    @cached_property
    def spoken(self) -> list[dict[str, str]]:
        """What the user and the assistant said, up to the user's newest message, which is always the last."""
        said = [
            {"role": message["role"], "content": content_text(message.get("content"))}
            for message in self.messages[: (self.newest or 0) + 1]
            if message.get("role") in ("user", "assistant")
        ]
        return [*(message for message in said[:-1] if message["content"]), *said[-1:]]

    @cached_property
    def conversation_id(self) -> str:
        """Without a header, a chat is known by its first message."""
        opening = content_text(self.messages[self._first or 0].get("content"))
        return self.options.conversation_id or f"chat-{self.name_for(self.options.scope, opening)}"

    @cached_property
    def turn_id(self) -> str:
        """The id of the user's newest message: the same in every retry, regeneration and tool step."""
        content = self.messages[self.newest or 0].get("content")
        return self.name_for(self.spoken, None if self.spoken[-1]["content"] else content)

    @property
    def previous_turn_id(self) -> str | None:
        asked = [at for at, message in enumerate(self.spoken[:-1]) if message["role"] == "user"]
        return self.name_for(self.spoken[: asked[-1] + 1], None) if asked else None

    def name_for(self, *said: Any) -> str:
        """An id made from a message. It is a keyed hash, since it stays after those words are forgotten."""
        signed = salted_hmac("chat proxy", json.dumps([self.user_id, *said]), algorithm="sha256")
        return signed.hexdigest()[:20]


def _options(headers: Mapping[str, str]) -> Options:
    names = [str(field.alias) for field in Options.model_fields.values()]
    given = {name: value for name in names if (value := _header(headers, name))}
    return Options.parse(**{"X-Memory-Conversation": _header(headers, "X-OpenWebUI-Chat-Id")} | given)


def _parse(body: bytes) -> dict[str, Any]:
    # Unlike orjson, this keeps integers of any size, and the half of an emoji that JavaScript may cut off.
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        raise InvalidInput("The body is not valid JSON in UTF-8.") from None
    match fields:
        case {"messages": list(messages)} if all(isinstance(message, dict) for message in messages):
            return fields
    raise InvalidInput("messages: must be a list of objects.")


def _named_user(fields: dict[str, Any], headers: Mapping[str, str]) -> str | None:
    return (
        _header(headers, "X-Memory-User")
        or _header(headers, "X-OpenWebUI-User-Id")
        or _subject(headers.get("X-OpenWebUI-User-Jwt", ""))
        or _filled(fields.get("safety_identifier"))
        or _filled(fields.get("user"))
    )


def _subject(token: str) -> str | None:
    """The user that a JWT names. Its signature is unchecked: the API key may name any user anyway."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return _filled(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["sub"])
    return None


def _header(headers: Mapping[str, str], name: str) -> str | None:
    """A header's value, which senders percent-encode because a header carries only ASCII."""
    return _filled(unquote(headers.get(name, "")))


def _filled(value: Any) -> str | None:
    """The value, unless it is a front end's unfilled placeholder, which would make everyone one user."""
    text = value.strip() if isinstance(value, str) else ""
    return None if not text or _UNFILLED.fullmatch(text) else text
