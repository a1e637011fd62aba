"""The JSON of other memory products, each known by its shape."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from memories.formats import chats, neurolink
from memories.formats.json_values import LongArray
from memories.formats.markdown import read_markdown
from memories.formats.records import FactRecord, Notice, Record, Skipped, Unreadable
from memories.formats.rows import TEXT_FIELDS, FilePlace, Row, attempt, plain, read_fact

MEM0_SCOPES = ("agent_id", "run_id", "app_id", "session_id", "actor_id", "role", "attributed_to")
MEM0_DEFAULT_LIMITS = (20, 1_000)
DEEPEST_WRAPPING = 4
LONGEST_ENTITY_NAME = 200
WRAPPERS = ("memories", "items", "facts", "conversations", "sessions")

Read = Callable[[Row], Iterator[Record]]


class JsonReader:
    """Finds the records in JSON values, and notes which products' shapes it met."""

    def __init__(self) -> None:
        self.formats: dict[str, None] = {}

    def read(self, value: Any, place: FilePlace, depth: int = 0) -> Iterator[Record]:
        if isinstance(value, Skipped):
            yield value
        elif isinstance(value, list | LongArray) and depth < DEEPEST_WRAPPING:
            yield from self._each(value, place, "record", depth)
        elif isinstance(value, str) and depth:
            self.formats["JSON"] = None
            yield FactRecord(place.where, value)
        else:
            try:
                yield from self._object(Row(value, place), depth)
            except Unreadable as error:
                yield Skipped(place.where or "record 1", str(error))

    def _each(self, values: Iterable[Any], place: FilePlace, noun: str, depth: int) -> Iterator[Record]:
        for number, value in enumerate(values, 1):
            yield from self.read(value, place.at(f"{noun} {number}"), depth + 1)

    def _object(self, row: Row, depth: int) -> Iterator[Record]:
        if shape := _shape(row):
            name, read = shape
            self.formats[name] = None
            yield from read(row)
        elif row.has(*WRAPPERS) and depth < DEEPEST_WRAPPING:
            for wrapper in WRAPPERS:
                yield from self._each(row.array(wrapper), row.place, "record", depth)
        else:
            raise Unreadable("It has no text.")


def _shape(row: Row) -> tuple[str, Read] | None:
    if row.has("mapping") and row.has("current_node", "create_time"):
        return "ChatGPT", _one(chats.read_chatgpt)
    if row.has("chat_messages"):
        return "Claude", _one(chats.read_claude)
    if isinstance(row.get("chat", "history"), dict) and not row.has(*TEXT_FIELDS):
        return "Open WebUI", _one(chats.read_open_webui)
    if row.has("memory"):
        return "Mem0", _one(mem0_fact)
    if row.has("content") and row.has("state"):
        return "OpenMemory", _one(read_fact)
    if row.has(*TEXT_FIELDS):
        return "jev-memory" if type(row.get("created_at")) is int else "JSON", _one(_plain_fact)
    if row.has("results") or row.get("kind") == "mem0_oss_qdrant_export":
        return "Mem0", _mem0_listing
    if row.has("export_meta") and row.has("memories"):
        return "OpenMemory", _openmemory
    if row.has("observations", "relation_type", "entity_type", "entities"):
        return "MCP memory server", _graph
    if row.has("conversations_memory", "project_memories", "memory_files"):
        return "Claude", _claude
    if row.has("messages"):
        return "NeuroLink", _one(neurolink.read_conversation)
    return None


def _one(read: Callable[[Row], Record]) -> Read:
    return lambda row: iter([read(row)])


def _all(read: Callable[[Row], Record], values: list[Any], place: FilePlace, noun: str) -> Iterator[Record]:
    for number, value in enumerate(values, 1):
        yield attempt(read, value, place.at(f"{noun} {number}"))


def _plain_fact(row: Row) -> FactRecord:
    if row.get("role") and row.has("content"):
        raise Unreadable("It is a chat message outside any conversation.")
    return read_fact(row)


def mem0_fact(row: Row) -> FactRecord:
    fact = read_fact(row)
    # The migration file keeps the expiry date among the metadata.
    if fact.expires_at is None and "expiration_date" in fact.metadata:
        row.fields[plain("expiration_date")] = fact.metadata["expiration_date"]
        fact = read_fact(row)
    scopes = {name: value for name in MEM0_SCOPES if (value := row.get(name)) is not None}
    if "session_id" in scopes:  # the platform's listings call the run this
        scopes.setdefault("run_id", scopes["session_id"])
    fact.metadata = scopes | fact.metadata
    fact.metadata.pop("text_lemmatized", None)
    return fact


def _mem0_listing(row: Row) -> Iterator[Record]:
    records = row.array("results", "records")
    if row.get("next"):
        yield Notice("This is one page of a longer Mem0 listing. `jevmemory import --mem0` fetches them all.")
    elif len(records) in MEM0_DEFAULT_LIMITS and not row.has("count", "kind"):
        yield Notice(f"Mem0 cuts listings short at {len(records):,} records, so this one may be incomplete.")
    yield from _all(mem0_fact, records, row.place, "record")


def _openmemory(export: Row) -> Iterator[Record]:
    # Each memory's own `user_id` is an internal UUID.
    owner = Row(export.mapping("user"), export.place).string("user_id")
    categories = (Row(category, export.place) for category in export.array("categories"))
    names = {category.string("id"): category.string("name") for category in categories}

    def read(row: Row) -> FactRecord:
        tags = [name for category_id in row.strings("category_ids") if (name := names.get(category_id))]
        return replace(read_fact(row), user_id=owner, tags=tags)

    yield from _all(read, export.array("memories"), export.place, "record")


def _graph(row: Row) -> Iterator[Record]:
    if row.has("relation_type"):
        yield _relation(row)
    elif not row.has("entities"):
        yield from _observations(row)
    else:
        for number, entity in enumerate(row.array("entities"), 1):
            place = row.place.at(f"entity {number}")
            try:
                yield from _observations(Row(entity, place))
            except Unreadable as error:
                yield Skipped(place.where, str(error))
        yield from _all(_relation, row.array("relations"), row.place, "relation")


def _observations(entity: Row) -> Iterator[Record]:
    """An observation often has no subject, so its entity's name is its lead-in."""
    name, observations = entity.string("name"), entity.array("observations")
    if not name or not observations:
        raise Unreadable(f"The entity has no {'observations' if name else 'name'}.")
    if len(name) > LONGEST_ENTITY_NAME:
        raise Unreadable(f"The entity's name is longer than {LONGEST_ENTITY_NAME} characters.")
    metadata = {"entity": name, "entity_type": entity.string("entity_type")}
    for number, text in enumerate(observations, 1):
        where = entity.place.at(f"observation {number}").where
        if isinstance(text, str) and text.strip():
            yield FactRecord(where, text, lead_in=name, metadata=dict(metadata), curated=True, is_note=True)
        else:
            yield Skipped(where, "It has no text.")


def _relation(row: Row) -> FactRecord:
    subject, verb, target = row.string("from"), row.string("relation_type"), row.string("to")
    if not (subject and verb and target):
        raise Unreadable("A relation needs from, to and relationType.")
    text = f"{subject} {verb.replace('_', ' ')} {target}"
    return FactRecord(
        row.place.where, text, metadata={"entity": subject, "derived": True}, curated=True, is_note=True
    )


def _claude(account: Row) -> Iterator[Record]:
    for record in _claude_notes(account):
        if isinstance(record, FactRecord):
            record.account = account.string("account_uuid")
            # Claude writes its summaries by itself. Only its files are memory files like any other.
            record.curated = "path" in record.metadata
        yield record


def _claude_notes(account: Row) -> Iterator[Record]:
    place = account.place
    yield from read_markdown(account.string("conversations_memory") or "", place.at("conversations_memory"))
    for number, (project, prose) in enumerate(account.mapping("project_memories").items(), 1):
        if isinstance(prose, str):
            yield from read_markdown(prose, place.at(f"project {number}"), {"project": project})
    for number, fields in enumerate(account.array("memory_files"), 1):
        file = Row(fields, place.at(f"file {number}"))
        yield from read_markdown(file.string("content") or "", file.place, {"path": file.string("path")})
