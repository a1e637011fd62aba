"""Our own export: a header line, a line for each fact, conversation and message, and an end line."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from memories.errors import InvalidInput
from memories.formats.records import (
    EXPORT_FORMAT,
    EXPORT_VERSION,
    FactRecord,
    NextMessage,
    Notice,
    Record,
    Skipped,
    Transcript,
    Unreadable,
)
from memories.formats.rows import FilePlace, Row, attempt, plain, read_fact


def is_header(value: object) -> bool:
    return _keyword(value, "format") == EXPORT_FORMAT


def read_export(values: Iterable[tuple[FilePlace, Any]]) -> Iterator[Record]:
    """A transcript is yielded first, and its messages are added to it as their lines go by."""
    transcript = None
    kind = None
    for place, value in values:
        kind = _keyword(value, "type")
        if isinstance(value, Skipped):
            yield value
        elif kind == "conversation":
            record = attempt(_conversation, value, place)
            transcript = record if isinstance(record, Transcript) else None
            yield record
        elif kind == "message":
            yield from _add_message(transcript, value, place)
        elif is_header(value):
            _check_version(Row(value, place).get("version"))
        elif kind in ("memory", None):
            yield attempt(_fact, value, place)
        elif kind != "end":
            yield Skipped(place.where, "Its type is none of memory, conversation, message and end.")
    if kind != "end":
        yield Notice("The export has no end line, so it may have been cut short.")


def _keyword(value: object, field: str) -> str | None:
    if not isinstance(value, dict):
        return None
    return next((plain(str(word)) for name, word in value.items() if plain(name) == field), None)


def _check_version(version: object) -> None:
    known = [str(number) for number in range(1, EXPORT_VERSION + 1)]
    if str(version).removesuffix(".0") not in known:
        raise InvalidInput(
            f"This jevmemory reads export versions up to {EXPORT_VERSION}. Upgrade it to read this file."
        )


def _fact(row: Row) -> FactRecord:
    return replace(
        read_fact(row),
        durability=row.number("durability"),
        eviction_score=row.number("eviction_score"),
        edited_into=row.string("edited_into"),
        for_every_reply=row.flag("for_every_reply") if row.has("for_every_reply") else None,
        is_dated=row.flag("is_dated") if row.has("is_dated") else None,
        true_until=row.date("true_until"),
        forget_at=row.date("forget_at"),
        imported_as=row.string("imported_as"),
        reviews=tuple(row.array("reviews")),
        judged=True,
    )


def _conversation(row: Row) -> Transcript:
    conversation_id = row.string("id")
    if conversation_id is None:
        raise Unreadable("It has no id.")
    threshold = row.number("token_threshold")
    return Transcript(
        where=row.place.where,
        id=conversation_id,
        user_id=row.string("user_id"),
        session_id=row.string("session_id"),
        scope=row.string("scope"),
        title=row.string("title"),
        metadata=row.mapping("metadata"),
        token_threshold=None if threshold is None else int(threshold),
        archived=row.flag("archived"),
        summary=row.string("summary"),
        last_summarised_id=row.string("summarized_up_to_message_id"),
        created_at=row.date("created_at"),
        updated_at=row.date("updated_at"),
    )


def _add_message(transcript: Transcript | None, value: dict[str, Any], place: FilePlace) -> Iterator[Record]:
    if transcript is None or (value.get("conversation_id"), value.get("user_id")) != (
        transcript.id,
        transcript.user_id,
    ):
        yield Skipped(place.where, "The line of this message's conversation is missing or unreadable.")
        return
    row = Row(value, place)
    try:
        # Without an id, each repeat of the import would add the message again.
        message_id = row.string("id") or f"imported-{len(transcript.messages) + 1}"
        checked = {"id": message_id, "timestamp": row.date("timestamp"), "captured": row.strings("captured")}
    except Unreadable as error:
        yield Skipped(place.where, str(error))
    else:
        yield NextMessage(value | checked)
