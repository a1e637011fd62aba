"""What callers may send about conversations."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from memories import limits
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


def _fits_an_address(conversation_id: str) -> str:
    if "/" in conversation_id:
        raise ValueError('must not contain "/"')
    return conversation_id


def _says_something(content: Any) -> Any:
    if not (content.strip() if isinstance(content, str) else content):
        raise ValueError("must not be blank")
    return content


Role = Literal["system", "developer", "user", "assistant", "tool"]
INSTRUCTING_ROLES = ("system", "developer")
Content = Annotated[str | list[dict[str, Any]], bounded_json(limits.MESSAGE_BYTES)]
ToolCalls = Annotated[list[dict[str, Any]], bounded_json(limits.MESSAGE_BYTES)]


class Named(Input):
    id: Annotated[Name, AfterValidator(_fits_an_address)]


class NewMessage(Input):
    role: Role
    content: Content | None = Field(None, description="Text, or a list of parts, which are kept whole.")
    id: Name | None = Field(None, description="A message whose id the conversation has is not added again.")
    name: Name | None = None
    tool_calls: ToolCalls | None = None
    tool_call_id: LongName | None = None
    timestamp: LocalMoment | None = None
    metadata: Metadata | None = None

    @model_validator(mode="after")
    def _has_a_body(self) -> Self:
        if not self.tool_calls and "content" not in self.model_fields_set:
            raise ValueError("needs `content` or `tool_calls`")
        return self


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


class GenerateRequest(Details):
    input: Annotated[Content, AfterValidator(_says_something)]
    token_budget: Count | None = Field(None, description="Covers all that is sent to the model.")
    also_from: Team | None = None
    model: Name | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    stream: bool = False
    capture: bool = True
