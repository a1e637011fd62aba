"""Labelled cases for scoring a judge: texts, pairs and whole chats, one to a line."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from memories import limits
from memories.errors import InvalidInput
from memories.formats.json_values import find_json, read_values
from memories.formats.reading import text_of
from memories.formats.records import Skipped
from memories.formats.rows import FilePlace, Row, plain

SHAPES = 'Each line is {"text", "durable"}, {"old", "new", "label"}, or a chat: {"messages", "kept", ...}.'

Text = Annotated[str, Field(min_length=1, max_length=limits.FACT_CHARACTERS)]
Folded = BeforeValidator(lambda value: plain(value) if isinstance(value, str) else value)


class WriteCase(BaseModel):
    text: Text
    durable: Annotated[bool, Folded]


class EvictCase(BaseModel):
    old: Text
    new: Text
    label: Annotated[Literal["supersedes", "restates", "coexists"], Folded]


class ChatCase(BaseModel):
    """Each expectation is a few of the chat's own words. A chat with none should leave nothing."""

    messages: Annotated[list[dict[str, Any]], Field(min_length=1)]
    # For each fact, words that must all stand in one stored fact or its lead-in.
    kept: list[
        Annotated[list[Text], BeforeValidator(lambda words: [words] if isinstance(words, str) else words)]
    ] = []
    left_out: list[Text] = []
    outdated: list[Text] = []
    still_true: list[Text] = []

    @property
    def is_idle(self) -> bool:
        return not (self.kept or self.left_out or self.outdated or self.still_true)


Case = WriteCase | EvictCase | ChatCase


def read_cases(content: bytes) -> list[Case]:
    """A faulty row is an error, since leaving it out would quietly change the figures."""
    text = text_of(content)
    start = find_json(text)
    cases = []
    for place, value in [] if start is None else read_values(text, start, FilePlace("")):
        if isinstance(value, list):
            cases += [_case(row, place.at(f"record {number}")) for number, row in enumerate(value, 1)]
        else:
            cases.append(_case(value, place))
    if not cases:
        raise InvalidInput(f"The file holds no cases in JSON. {SHAPES}")
    return cases


def _case(row: Any, place: FilePlace) -> Case:
    where = (place.where or "the file").capitalize()
    if not isinstance(row, dict):
        raise InvalidInput(f"{where}: {row.reason if isinstance(row, Skipped) else SHAPES}")
    fields = Row(row, place).fields
    try:
        if "messages" in fields:
            return ChatCase.model_validate(fields)
        return (EvictCase if fields.keys() & {"old", "new"} else WriteCase).model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidInput(f"{where}: {fault['loc'][0]}: {fault['msg']}. {SHAPES}") from None
