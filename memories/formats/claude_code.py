"""Claude Code's transcripts: a file a session, and a line for each message, tool step or event."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from memories import limits
from memories.formats import chats
from memories.formats.records import Notice, Record, Skipped, Unreadable
from memories.formats.rows import FilePlace, Row

BOOKKEEPING = ("parent_uuid", "leaf_uuid", "snapshot", "operation")
# Entries of the type "user" that the program wrote.
NOT_TYPED = ("is_meta", "is_compact_summary", "is_visible_in_transcript_only", "is_api_error_message")
# It wraps commands, their output, reminders and the editor's state in tags with a hyphen or an underscore.
WRAPPED = re.compile(r"<([a-z]++(?:[-_][a-z]++)++)(?:\s[^<>]{0,200})?>(?:.*</\1[^<>]{0,200}>|.*)", re.DOTALL)
INTERRUPTION = "[Request interrupted by user"
SCOPED = "Each Claude Code session has its folder as its scope, unless you give a scope."


def opens_transcript(value: object, place: FilePlace) -> bool:
    if not isinstance(value, dict):
        return False
    row = Row(value, place)
    names_a_session = row.has("session_id") and not row.has("text", "memory", "content", "fact", "messages")
    return row.has("type") and (row.has(*BOOKKEEPING) or names_a_session)


def read_session(values: Iterable[tuple[FilePlace, Any]], file: FilePlace) -> Iterator[Record]:
    session = _Session()
    for place, value in values:
        try:
            if isinstance(value, Skipped):
                yield value
            else:
                session.add(Row(value, place))
        except Unreadable as error:
            yield Skipped(place.where, str(error))
    whole = Row({}, FilePlace(file.where or "the session"))
    try:
        yield chats.transcript(
            whole,
            session.id,
            (session.said.get(id_) for id_ in chats.branch(session.parents, session.leaf)),
            title=session.title,
            scope=session.folder and session.folder[-limits.KEY_CHARACTERS :],
        )
        yield Notice(SCOPED)
    except Unreadable as error:
        yield Skipped(whole.place.where, str(error))


class _Session:
    def __init__(self) -> None:
        self.parents: dict[str, str | None] = {}
        self.said: dict[str, chats.Message | None] = {}
        self.id: str | None = None
        self.leaf: str | None = None
        self.title: str | None = None
        self.folder: str | None = None

    def add(self, entry: Row) -> None:
        id_ = entry.string("uuid")
        if id_ is None:
            # A summary may be that of another session.
            is_own = entry.string("leaf_uuid") in self.parents
            summary = entry.string("summary") if is_own else None
            self.title = entry.string("custom_title", "ai_title") or self.title or summary
            return
        # In a side chain the "user" is the main agent.
        if entry.flag("is_sidechain") or id_ in self.parents:
            return
        # Compacting starts a new chain, which names the end of the old one as its logical parent.
        parent = entry.string("parent_uuid", "logical_parent_uuid")
        self.parents[id_] = parent if parent is None or parent in self.parents else self.leaf
        if entry.has("message"):
            self.leaf = id_
            self.id = entry.string("session_id") or self.id
            self.folder = self.folder or entry.string("cwd")
            self.said[id_] = chats.message(id_, entry.get("type"), _words(entry), entry.date("timestamp"))


def _words(entry: Row) -> str:
    origin = entry.get("origin")
    if any(map(entry.flag, NOT_TYPED)) or (isinstance(origin, dict) and origin.get("kind") != "human"):
        return ""
    content = Row(entry.mapping("message"), entry.place).get("content")
    if entry.get("type") == "assistant":
        return chats.spoken_text(content)
    parts = [chats.spoken_text(part) for part in (content if isinstance(content, list) else [content])]
    typed = [WRAPPED.sub("", part).strip() for part in parts if not part.startswith(INTERRUPTION)]
    return chats.spoken_text(typed)
