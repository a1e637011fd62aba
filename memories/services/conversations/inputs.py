"""What callers may send about conversations."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from memories import limits
from memories.errors import InvalidInput
from memories.search import content_text
from memories.services.base.inputs import (
    Count,
    Cursor,
    ForUser,
    Input,
    LocalMoment,
    LongName,
    Metadata,
    Moment,
    Name,
    PageSize,
    Phrase,
    PositiveCount,
    Team,
    bounded_json,
)
from memories.services.conversations.messages.extras import IN_REQUESTS, wrapped
from memories.services.conversations.messages.parts import RESULTS, parts_of

# PostgreSQL cannot store NUL. This is Unicode's symbol for it.
NUL_SYMBOL = "\u2400"


def storable(value: Any, depth: int = 0) -> Any:
    """With a symbol for each NUL, and "?" for half of a surrogate pair. Tools and models return both."""
    if isinstance(value, str):
        return value.replace("\0", NUL_SYMBOL).encode(errors="replace").decode()
    if depth > limits.JSON_DEPTH:
        return value  # which is refused as too deep
    if isinstance(value, dict):
        return {storable(name): storable(item, depth + 1) for name, item in value.items()}
    return [storable(item, depth + 1) for item in value] if isinstance(value, list) else value


def _fits_an_address(conversation_id: str) -> str:
    if "/" in conversation_id:
        raise ValueError('must not contain "/"')
    return conversation_id


def _within_the_text_limit(content: Any) -> Any:
    if len(content_text(content).encode()) > limits.MESSAGE_BYTES:
        raise ValueError(f"its text must be at most {limits.MESSAGE_BYTES // 1024:,} KB")
    return content


def _says_something(content: Any) -> Any:
    if not (content.strip() if isinstance(content, str) else content):
        raise ValueError("must not be blank")
    return content


Role = Literal["system", "developer", "user", "assistant", "tool"]
COUNTS = ("tokens", "masked")
INSTRUCTING_ROLES = ("system", "developer")
# Otherwise each of half a million faulty items would get an error of its own.
Objects = Annotated[list[dict[str, Any]], Field(fail_fast=True)]
Body = Annotated[str | Objects, bounded_json(limits.MESSAGE_WITH_FILES_BYTES)]
Content = Annotated[Body, AfterValidator(_within_the_text_limit)]
Extras = Annotated[dict[str, Any], bounded_json(limits.MESSAGE_WITH_FILES_BYTES)]
ToolCalls = Annotated[Objects, bounded_json(limits.MESSAGE_BYTES)]
ConversationId = Annotated[Name, AfterValidator(_fits_an_address)]


class NamedConversation(Input):
    id: ConversationId


class NewMessage(Input):
    """A message as an SDK takes or returns it, or an item of OpenAI's Responses."""

    model_config = ConfigDict(json_schema_extra={"additionalProperties": True})

    role: Role
    content: Body | None = Field(None, description="Text, or a list of parts, which are kept whole.")
    id: Name | None = Field(None, description="A message whose id the conversation has is not added again.")
    name: Name | None = None
    tool_calls: ToolCalls | None = None
    tool_call_id: LongName | None = None
    timestamp: LocalMoment | None = None
    metadata: Metadata | None = None
    extras: Extras = Field({}, description="An SDK's own fields. They may also stand beside these.")

    @model_validator(mode="before")
    @classmethod
    def _gather_extras(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if "role" not in given and isinstance(given.get("type"), str) and given["type"] != "message":
            given = wrapped(given)
        # A message that was read from the history comes with our counts.
        own = {name: value for name, value in given.items() if name in cls.model_fields or name not in COUNTS}
        is_returned = given.get("role") in ("assistant", "tool") or parts_of(given.get("content"), *RESULTS)
        # In a message that the caller wrote, an unknown field is more likely a misspelt one.
        others = {
            name: own.pop(name)
            for name in list(own)
            if name not in cls.model_fields and (is_returned or name in IN_REQUESTS or own[name] is None)
        }
        if others and isinstance(extras := own.get("extras", {}), dict):
            own["extras"] = extras | others
        return storable(own) if is_returned else own

    @model_validator(mode="after")
    def _has_a_body(self) -> Self:
        if not (self.tool_calls or "content" in self.model_fields_set or self.extras.get("refusal")):
            raise ValueError("needs `content` or `tool_calls`")
        if self.role != "tool":  # whose text may be a file
            _within_the_text_limit(self.content)
        return self

    @classmethod
    def fitted(cls, message: dict[str, Any]) -> Self:
        """For a message that nobody can mend. Past a limit, only its text is kept, cut to fit."""
        fields = storable(message)
        own = {name: fields.pop(name) for name in list(fields) if name in cls.model_fields}
        try:
            return cls.parse(**own | {"extras": fields})
        except InvalidInput:
            text = content_text(own.get("content")).encode()[: limits.MESSAGE_BYTES]
            labels = {name: own.get(name) for name in ("role", "id", "tool_call_id")}
            return cls.parse(content=text.decode(errors="ignore"), **labels)


class Details(ForUser):
    """What is given replaces what the conversation had."""

    session_id: Name | None = None
    scope: LongName | None = Field(None, description="What is captured from the conversation inherits it.")
    title: Phrase | None = None
    metadata: Metadata | None = Field(None, description="Such as the user's role, `tags` and custom data.")
    token_threshold: PositiveCount | None = Field(None, description="Overrides the space's for summaries.")


class AppendRequest(Details):
    messages: Annotated[list[NewMessage], Field(max_length=limits.BATCH_ITEMS)]
    capture: bool = Field(False, description="Offer the user's sentences to the write gate.")
    request_id: Name | None = Field(None, description="Makes a retry safe for messages that have no ids.")


class ImportedMessage(NewMessage):
    masked: Count = 0
    withheld: list[Name] = []


class ImportedConversation(Details):
    """A conversation from a file, with its own dates and summary. Nothing is captured from it."""

    messages: list[ImportedMessage]
    archived: bool = False
    summary: Annotated[str, bounded_json(limits.MESSAGE_BYTES)] | None = None
    last_summarised_id: Name | None = None
    created_at: Moment | None = None
    updated_at: Moment | None = None


class HistoryRequest(ForUser):
    order: Literal["asc", "desc"] = "asc"
    limit: PageSize = limits.PAGE_ITEMS
    cursor: Cursor = None


class ConversationsRequest(ForUser):
    archived: bool | None = None
    session_id: Name | None = None
    limit: PageSize = 100
    cursor: Cursor = None


class ContextRequest(ForUser):
    input: Content | None = Field(None, description="The turn to answer. It ends `messages`, unstored.")
    token_budget: Count | None = Field(None, description="Covers all of `messages`.")
    scope: LongName | None = Field(None, description="Read in this scope, not in the conversation's.")
    also_from: Team | None = None
    separate_system: bool = Field(
        False, description="Join the system messages in `system`, out of `messages`."
    )


class GenerateRequest(Details):
    input: Annotated[Content, AfterValidator(_says_something)]
    token_budget: Count | None = Field(None, description="Covers all that is sent to the model.")
    also_from: Team | None = None
    model: Name | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    stream: bool = False
    capture: bool = True
