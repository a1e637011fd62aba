"""What Mem0's callers may send."""

from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from memories import limits
from memories.services.base.inputs import (
    FactText,
    Input,
    Metadata,
    Name,
    PageSize,
    PositiveCount,
    Tags,
    bounded_json,
)
from memories.services.conversations.inputs import Content, Role
from memories.services.mem0_api.filters import Filter, parse
from memories.services.mem0_api.values import CAMEL_CASE, ENTITY_IDS, EntityName, Expiry, OneEntity, Time


def _not_supported(reason: str) -> AfterValidator:
    def refuse(value: Any) -> Any:
        if value:
            raise ValueError(f"is not supported: {reason}")
        return value

    return AfterValidator(refuse)


def _from_json(text: Any) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        raise ValueError(
            "must be a JSON object, which Mem0's clients send only if given it as a string"
        ) from None


Filters = Annotated[
    dict[str, Any],
    bounded_json(limits.FILTER_BYTES),
    Field(json_schema_extra={"examples": [{"user_id": "*"}]}),
]
TopK = Annotated[int, Field(ge=1, le=limits.BATCH_ITEMS)]


class Lenient(Input):
    """Mem0's clients forward any option, and its own server passes over those that it does not know."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _in_snake_case(cls, given: Any) -> Any:
        # Ninja hands over the body as it came, which may be any JSON.
        return {CAMEL_CASE.get(k, k): v for k, v in given.items()} if isinstance(given, dict) else given

    @property
    def ignored(self) -> list[str]:
        return sorted(self.model_extra or ())


class Said(Lenient):
    role: Role = "user"
    content: Content | None = None
    name: Name | None = None


class AddRequest(Lenient):
    messages: Annotated[list[Said], Field(min_length=1, max_length=limits.BATCH_ITEMS)]
    user_id: OneEntity | None = None
    agent_id: OneEntity | None = None
    app_id: OneEntity | None = None
    run_id: OneEntity | None = None
    filters: Filters | None = Field(None, description="The ids may be given here instead.")
    metadata: Metadata | None = None
    infer: bool | None = Field(None, description="False stores each message whole, without judging it.")
    timestamp: Time | None = None
    expiration_date: Expiry | None = None
    memory_type: Annotated[Name | None, _not_supported("a procedural memory is written by a model")] = None


class Entities(Input):
    user_id: EntityName | None = None
    agent_id: EntityName | None = None
    app_id: EntityName | None = None
    run_id: EntityName | None = None

    @property
    def ids(self) -> dict[str, Any]:
        return self.model_dump(include=set(ENTITY_IDS), exclude_none=True)


class ReadRequest(Entities, Lenient):
    filters: Filters | None = None
    metadata: Filters | None = None
    categories: Tags | None = None
    start_date: Name | None = None
    end_date: Name | None = None
    latest_only: bool | None = Field(None, description="Superseded memories are left out unless it is false.")

    def as_filter(self, *, bare_metadata: bool = False) -> Filter:
        period = {name: day for name, day in (("gte", self.start_date), ("lte", self.end_date)) if day}
        options = {"metadata": self.metadata, "categories": self.categories, "created_at": period}
        given = {name: value for name, value in options.items() if value}
        return parse(self.filters or {}, self.ids, given, bare_metadata=bare_metadata)


class ListRequest(ReadRequest):
    show_expired: bool | None = None


class SearchRequest(ReadRequest):
    query: Annotated[str, Field(min_length=1), bounded_json(limits.STATE_BYTES, stored=False)]
    top_k: TopK | None = None
    limit: TopK | None = Field(None, description="An older name for `top_k`.")
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    show_expired: Annotated[bool | None, _not_supported("expired memories can only be listed")] = None
    reference_date: Annotated[str | int | None, _not_supported("a query is read as of now")] = None


class Paging(Lenient):
    page: PositiveCount | None = None
    page_size: PageSize | None = None


class UnpagedListRequest(Entities):
    top_k: TopK = limits.BATCH_ITEMS
    show_expired: bool = False


class Update(Lenient):
    """Only what is given changes. Metadata is merged, and a null `expiration_date` removes the expiry."""

    text: FactText | None = None
    metadata: Metadata | None = None
    timestamp: Time | None = None
    expiration_date: Expiry | None = None

    @property
    def sets_expiry(self) -> bool:
        return "expiration_date" in self.model_fields_set

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if (self.text, self.metadata, self.timestamp) == (None, None, None) and not self.sets_expiry:
            raise ValueError("needs text, metadata, timestamp or expiration_date")
        return self


class Identified(Lenient):
    memory_id: Name


class IdentifiedUpdate(Update, Identified):
    pass


class BatchUpdate(Input):
    memories: Annotated[list[IdentifiedUpdate], Field(min_length=1, max_length=limits.BATCH_ITEMS)]


class BatchDelete(Input):
    memories: Annotated[list[Identified], Field(min_length=1, max_length=limits.BATCH_ITEMS)]


class DeleteRequest(Lenient):
    delete_linked: bool = False


class DeleteAllRequest(Entities):
    """Strict, because passing over a parameter would delete more than was meant."""

    metadata: Annotated[Filters, BeforeValidator(_from_json, str)] | None = None
    filters: Annotated[
        Annotated[str, Field(min_length=1)] | None,
        _not_supported("Mem0's clients garble it. Pass user_id, agent_id, app_id or run_id directly"),
    ] = None
    # Mem0's tools add these to every call. They choose no memories.
    org_id: Name | None = None
    project_id: Name | None = None
    source: Name | None = None


EntityType = Literal["user", "agent", "app", "run"]


class Entity(Input):
    type: EntityType
    name: OneEntity
