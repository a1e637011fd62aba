"""What callers may send. Every entrance builds these, so each rule is checked in one place."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self
from uuid import UUID

import orjson
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from memories import limits
from memories.errors import InvalidInput


def _storable(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return _without_nul(text)


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not contain NUL")
    return text


def _iso_8601(value: Any) -> datetime:
    """Parse a time strictly. Pydantic would read "20301231", or any number, as seconds since 1970."""
    try:
        return value if isinstance(value, datetime) else datetime.fromisoformat(value.upper())
    except (AttributeError, ValueError):
        raise ValueError("must be an ISO 8601 time, such as 2030-12-31T18:00:00Z") from None


def _with_offset(moment: datetime) -> datetime:
    if not 1000 <= moment.year <= 9000:
        raise ValueError("must be between the years 1000 and 9000")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


_OPERATORS = frozenset("eq ne gt gte lt lte in nin contains icontains exists and or not".split())  # noqa: SIM905


def _without_operators(wanted: dict[str, Any]) -> dict[str, Any]:
    """Refuse filters such as {"gte": 1}, which would be compared as plain values and match nothing."""
    inner = [name for value in wanted.values() if isinstance(value, dict) for name in value]
    outer = [name for name, value in wanted.items() if isinstance(value, list | dict)]
    if any(name.removeprefix("$").lower() in _OPERATORS for name in (*inner, *outer)):
        raise ValueError("matches equal values only, and takes no operators such as gte, in or OR")
    return wanted


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(limits.JSON_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [
            child for item in containers for child in (item.values() if isinstance(item, dict) else item)
        ]
    raise ValueError(f"must not be nested more than {limits.JSON_DEPTH} deep")


def bounded_json(max_bytes: int, *, stored: bool = True) -> AfterValidator:
    """Accepts JSON data within the size and depth limits. What is `stored` cannot hold NUL."""

    def check(value: Any) -> Any:
        try:
            encoded = orjson.dumps(value)
            size = len(value.encode() if isinstance(value, str) else encoded)
        except TypeError:
            _check_depth(value)
            raise ValueError("must be JSON data in valid Unicode") from None
        if size > max_bytes:
            raise ValueError(f"must be at most {max_bytes // 1024:,} KB")
        _check_depth(value)
        if stored and b"\\u0000" in encoded.replace(b"\\\\", b""):
            raise ValueError("must not contain NUL")
        return value

    return AfterValidator(check)


FactText = Annotated[str, Field(min_length=1, max_length=limits.FACT_CHARACTERS), AfterValidator(_storable)]
Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARACTERS), AfterValidator(_storable)]
LongName = Annotated[str, Field(min_length=1, max_length=limits.KEY_CHARACTERS), AfterValidator(_storable)]
Phrase = Annotated[str, Field(max_length=limits.KEY_CHARACTERS), AfterValidator(_without_nul)]
Tags = Annotated[list[Name], Field(max_length=limits.TAGS), AfterValidator(lambda t: [*dict.fromkeys(t)])]
Metadata = Annotated[dict[str, Any], bounded_json(limits.METADATA_BYTES)]
State = Annotated[str | dict[str, Any] | list[Any], bounded_json(limits.STATE_BYTES, stored=False)]
LocalMoment = Annotated[datetime, BeforeValidator(_iso_8601), AfterValidator(_with_offset)]
Moment = Annotated[LocalMoment, AfterValidator(lambda moment: moment.astimezone(UTC))]
LeadIn = Annotated[str, Field(min_length=1, max_length=limits.LEAD_IN_CHARACTERS), AfterValidator(_storable)]
KindName = Literal["fact", "rule", "safety", "event"]
Team = Annotated[list[Name], Field(max_length=limits.TEAM_USERS)]
Count = Annotated[int, Field(ge=0, le=2**31 - 1)]
PositiveCount = Annotated[int, Field(ge=1, le=2**31 - 1)]
# HTTP libraries send an absent cursor as an empty one.
Cursor = Annotated[Name | None, BeforeValidator(lambda cursor: cursor or None)]
PageSize = Annotated[int, Field(ge=1, le=limits.PAGE_ITEMS)]


def describe(faults: Iterable[Mapping[str, Any]]) -> str:
    """Name each faulty field and its rule, without the value that was sent."""
    described = []
    for fault in list(faults)[:5]:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:40]}" for part in fault["loc"])
        rule = "unknown field" if fault["type"] == "extra_forbidden" else fault["msg"]
        described.append(f"{place.lstrip('.') or 'body'}: {rule.removeprefix('Value error, ')}")
    return "; ".join(described) + "."


class Input(BaseModel):
    # An unknown field is refused, so that a misspelt `user_id` cannot misfile a fact.
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _has_few_fields(cls, given: Any) -> Any:
        """Each unknown field would get an error of its own, a hundred times its size."""
        if isinstance(given, dict) and len(given) > limits.FIELDS:
            raise ValueError(f"must have at most {limits.FIELDS} fields")
        return given

    @classmethod
    def parse(cls, /, **fields: Any) -> Self:
        """Like the constructor, but a fault is an `InvalidInput`."""
        try:
            return cls(**fields)
        except ValidationError as error:
            refusal = InvalidInput(describe(error.errors()))
            refusal.faults = error.errors(include_input=False)
            raise refusal from None


class ForUser(Input):
    user_id: Name | None = Field(None, description="Required unless the key is bound to a user.")


class Candidate(ForUser):
    """A text offered to the write gate."""

    text: FactText
    lead_in: LeadIn | None = Field(None, description="What the text needs, such as the question it answers.")
    speaker: Name | None = Field(None, description="Who said it, where several people share a memory.")
    kind: KindName | None = Field(None, description="Otherwise the judge gives it.")
    scope: Phrase | None = Field(
        None, description="A project, agent or run. Otherwise `metadata` may name one, unless this is empty."
    )
    state: State | None = Field(None, description="Context for a remote judge. Never stored.")
    pin: bool = Field(False, description="Skip the judge, always select the fact and never evict it.")
    force: bool = Field(False, description="Skip the judge.")
    key: LongName | None = Field(None, description="A newer fact with the same key supersedes this one.")
    tags: Tags | None = None
    metadata: Metadata | None = None
    source: LongName | None = Field(None, description="The conversation or file it came from.")
    occurred_at: LocalMoment | None = None
    expires_at: Moment | None = None


class Imported(Candidate):
    """A candidate from a file. It never overrules a person, and never fails its batch."""

    id: UUID | None = Field(None, description="The caller checks that it is free.")
    created_at: Moment | None = None
    for_every_reply: bool | None = None
    is_dated: bool | None = None
    imported_as: Literal["", "note", "row"] = ""
    keep_if_doubted: bool = False


class Patch(Input):
    """Only the fields that are given change. A null `expires_at` removes the expiry."""

    pinned: bool = False
    kind: KindName = "fact"
    tags: Tags = []
    metadata: Metadata = {}
    expires_at: Moment | None = None


class Replacement(Input):
    text: FactText


class SelectRequest(ForUser):
    state: State
    token_budget: Count | None = Field(None, description="Covers the whole rendered `prompt`.")
    limit: Count | None = None
    min_score: Annotated[float, Field(ge=0, le=1)] | None = None
    tags: Tags | None = Field(None, description="Only facts that have all of these tags.")
    metadata: Annotated[Metadata, AfterValidator(_without_operators)] | None = Field(
        None, description="Only facts whose metadata has these values."
    )
    scope: LongName | None = Field(None, description="Only this scope and the unscoped facts.")
    also_from: Team | None = None
    as_of: Moment | None = Field(None, description="Read the facts that held at this time.")
    exhaustive: bool = Field(False, description="Score every fact instead of a shortlist.")
    max_questions_per_call: PositiveCount | None = None
    heading: Phrase | None = Field(None, description="The first line of `prompt`. Empty for none.")


class CompactRequest(ForUser):
    state: State | None = None
    scope: LongName | None = Field(None, description="Of `state`, which outdates facts of that scope only.")
    speaker: Name | None = Field(None, description="Of `state`, likewise.")
    dry_run: bool = False
    max_questions_per_call: PositiveCount | None = None


class ProfileRequest(ForUser):
    scope: LongName | None = Field(None, description="Only this scope and the unscoped facts.")


class PageRequest(Input):
    limit: PageSize = 50
    cursor: Cursor = None


class ListRequest(ForUser):
    status: Literal["active", "evicted", "rejected", "all"] = "active"
    q: Phrase = Field("", description="Words that the text must contain.")
    tag: Tags = []
    key: LongName | None = None
    key_prefix: LongName | None = None
    scope: LongName | None = None
    kind: KindName | None = None
    limit: PageSize = 50
    cursor: Cursor = None
