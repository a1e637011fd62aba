"""The chat exports of ChatGPT, Claude and Open WebUI: what was said and shown, on the current branch."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from memories import limits
from memories.formats.records import Transcript, Unreadable
from memories.formats.rows import Row

ROLES = {"user": "user", "human": "user", "assistant": "assistant"}
# Others hold reasoning, code for a tool, or instructions that the chat never showed.
CHATGPT_SPOKEN = ("text", "multimodal_text")
SPOKEN_PARTS = ("text", "audio_transcription")
# At four bytes a character, this stays within the limit on a message.
LONGEST_MESSAGE = limits.MESSAGE_BYTES // 4

Message = dict[str, Any]


def read_chatgpt(chat: Row) -> Transcript:
    nodes = {id_: Row(node, chat.place) for id_, node in chat.mapping("mapping").items()}
    rows = {id_: Row(node.mapping("message"), chat.place) for id_, node in nodes.items()}
    parents = {id_: node.string("parent") for id_, node in nodes.items()}
    leaf = chat.string("current_node")
    if leaf not in nodes:
        leaf = _latest_leaf(parents, {id_: row.date("create_time") for id_, row in rows.items()})
    return transcript(
        chat,
        chat.string("conversation_id", "id"),
        (_chatgpt_message(id_, rows[id_]) for id_ in branch(parents, leaf)),
        title=chat.string("title"),
        created_at=chat.date("create_time"),
        archived=chat.flag("is_archived"),
        capture=not chat.flag("is_do_not_remember"),
    )


def _chatgpt_message(id_: str, row: Row) -> Message | None:
    content = row.mapping("content")
    is_hidden = row.mapping("metadata").get("is_visually_hidden_from_conversation")
    is_for_a_tool = row.string("recipient") not in (None, "all")
    if is_hidden or is_for_a_tool or content.get("content_type") not in CHATGPT_SPOKEN:
        return None
    role = row.mapping("author").get("role")
    return message(id_, role, spoken_text(content.get("parts")), row.date("create_time"))


def read_claude(chat: Row) -> Transcript:
    rows = [Row(fields, chat.place) for fields in chat.array("chat_messages")]
    by_id = {row.string("uuid") or f"claude-{number}": row for number, row in enumerate(rows, 1)}
    parents = {id_: row.string("parent_message_uuid") for id_, row in by_id.items()}
    leaf = chat.string("current_leaf_message_uuid")
    if leaf not in by_id:
        leaf = _latest_leaf(parents, {id_: row.date("created_at") for id_, row in by_id.items()})
    # Older exports name no parents.
    shown = branch(parents, leaf) if by_id.keys() & parents.values() else list(by_id)
    return transcript(
        chat,
        chat.string("uuid"),
        (_claude_message(id_, by_id[id_]) for id_ in shown),
        title=chat.string("name"),
        created_at=chat.date("created_at"),
        account=Row(chat.mapping("account"), chat.place).string("uuid"),
    )


def _claude_message(id_: str, row: Row) -> Message | None:
    # Where there are blocks, `text` runs the model's reasoning together with its answer.
    text = spoken_text(row.get("content") or row.get("text"))
    return message(id_, row.get("sender"), text, row.date("created_at"))


def read_open_webui(outer: Row) -> Transcript:
    """The oldest exports are the inner `chat` object alone."""
    chat = Row(outer.mapping("chat"), outer.place) if outer.has("chat") else outer
    history = Row(chat.mapping("history"), chat.place)
    rows = {id_: Row(fields, chat.place) for id_, fields in history.mapping("messages").items()}
    if rows:
        parents = {id_: row.string("parent_id") for id_, row in rows.items()}
        leaf = history.string("current_id")
        if leaf not in rows:
            leaf = _latest_leaf(parents, {id_: row.date("timestamp") for id_, row in rows.items()})
        rows = {id_: rows[id_] for id_ in branch(parents, leaf)}
    else:
        listed = (Row(fields, chat.place) for fields in chat.array("messages"))
        rows = {row.string("id") or f"open-webui-{number}": row for number, row in enumerate(listed, 1)}
    return transcript(
        outer,
        outer.string("id"),
        (_open_webui_message(id_, row) for id_, row in rows.items()),
        title=outer.string("title") or chat.string("title"),
        created_at=outer.date("created_at") or chat.date("timestamp"),
        archived=outer.flag("archived"),
        account=outer.string("user_id"),
    )


def _open_webui_message(id_: str, row: Row) -> Message | None:
    text = spoken_text(row.get("content"))
    # A reply opens with the model's reasoning and tool calls, each in a fold of its own.
    while row.get("role") == "assistant" and text.startswith('<details type="') and "</details>" in text:
        text = text.partition("</details>")[2].lstrip()
    return message(id_, row.get("role"), text, row.date("timestamp"))


def branch(parents: Mapping[str, str | None], leaf: str | None) -> list[str]:
    """The ids from the root to `leaf`. Editing a message or retrying a reply leaves other branches behind."""
    path: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(path)[::-1]


def _latest_leaf(parents: Mapping[str, str | None], times: Mapping[str, datetime | None]) -> str | None:
    inner = set(parents.values())
    leaves = [id_ for id_ in reversed(list(parents)) if id_ not in inner]
    return max(leaves, key=lambda id_: time.timestamp() if (time := times[id_]) else 0, default=None)


def spoken_text(content: object) -> str:
    """The words of a string or a list of parts, without pictures, reasoning or tools."""
    texts = []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict) and part.get("type", part.get("content_type")) in SPOKEN_PARTS:
            part = part.get("text")
        if isinstance(part, str) and part.strip():
            texts.append(part)
    return "\n\n".join(texts)


def message(id_: str, role: object, text: str, timestamp: datetime | None) -> Message | None:
    """None unless the user or the assistant said something."""
    # No database stores NUL or half a surrogate pair, and either would cost the whole conversation.
    text = text[:LONGEST_MESSAGE].replace("\0", "").encode(errors="replace").decode()
    speaker = ROLES.get(str(role).strip().lower())
    if speaker is None or not text.strip():
        return None
    return {"id": id_, "role": speaker, "content": text, "timestamp": timestamp}


def transcript(
    chat: Row,
    id_: str | None,
    messages: Iterable[Message | None],
    *,
    title: str | None,
    created_at: datetime | None = None,
    archived: bool = False,
    capture: bool = True,
    account: str | None = None,
    scope: str | None = None,
) -> Transcript:
    said = [*filter(None, messages)]
    if not said:
        raise Unreadable("The conversation holds no text.")
    # Without a time, what was said years ago would count as said today.
    time = created_at or next((each["timestamp"] for each in said if each["timestamp"]), None)
    for each in said:
        time = each["timestamp"] = each["timestamp"] or time
    return Transcript(
        where=chat.place.where,
        id=id_ or said[0]["id"],
        title=title and title[: limits.KEY_CHARACTERS],
        scope=scope,
        created_at=created_at,
        archived=archived,
        messages=said,
        capture=capture and time is not None,
        account=account,
    )
