"""A LangGraph store that keeps each item as a keyed fact."""

import asyncio
import hashlib
import json
import operator
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, time
from functools import partial
from itertools import islice
from typing import Any
from uuid import UUID

from langgraph.store.base import (
    BaseStore,
    GetOp,
    InvalidNamespaceError,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    validate_op_namespace,
)
from langgraph.store.memory import InMemoryStore
from pydantic_core import to_jsonable_python

from .client import JevMemory
from .errors import InvalidInput, NotFound, SecretRefused
from .results import Memory

Namespace = tuple[str, ...]

ROOT = "langgraph."
# The server's limits. A longer tag or key keeps its start, and ends in a digest of the whole.
TAG_CHARACTERS, KEY_CHARACTERS, DIGEST_CHARACTERS = 200, 512, 32
_OPERATORS = {f"${name}": getattr(operator, name) for name in ("eq", "ne", "gt", "lt")} | {
    "$gte": operator.ge,
    "$lte": operator.le,
}


class JevMemoryStore(BaseStore):
    """Items belong to the client's user, or to the one named by the namespace label at `user_label`."""

    def __init__(self, client: JevMemory, *, user_label: int | None = None) -> None:
        if user_label is not None and user_label < 0:
            raise ValueError("user_label counts from the start of a namespace, so it cannot be negative.")
        self._client = client
        self._user_label = user_label

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [self._run(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, ops)

    def _run(self, op: Op) -> Result:
        validate_op_namespace(op)
        match op:
            case GetOp():
                return self._get(op)
            case SearchOp():
                return self._search(op)
            case ListNamespacesOp():
                return self._list_namespaces(op)
            case PutOp(value=None):
                self._delete(op)
            case PutOp():
                self._put(op)
        return None

    def _owner(self, namespace: Namespace) -> JevMemory:
        if self._user_label is None:
            return self._client
        if len(namespace) <= self._user_label:
            raise InvalidNamespaceError(f"The namespace must name a user at position {self._user_label}.")
        return self._client.using(user_id=namespace[self._user_label])

    def _get(self, op: GetOp) -> Item | None:
        memory = next(self._owner(op.namespace).list(key=_key(op)), None)
        return None if memory is None else Item(**_item_fields(memory))

    def _put(self, op: PutOp) -> None:
        text, metadata = _split(op)
        depths = () if op.index is False else range(len(op.namespace) + 1)
        tags = [_tag(op.namespace[:depth]) for depth in depths]
        if _key(op) != _full_key(op):
            metadata["address"] = _full_key(op)
        # Forced, because a store must return what was put into it, durable or not.
        result = self._owner(op.namespace).remember(
            text, key=_key(op), tags=tags, metadata=metadata, force=True
        )
        if result.outcome == "secret":
            raise SecretRefused(result.reason)
        if result.memory is None or (result.memory.key, result.memory.status) != (_key(op), "active"):
            raise InvalidInput(result.reason)

    def _delete(self, op: PutOp) -> None:
        owner = self._owner(op.namespace)
        for memory in list(owner.list(key=_key(op), status="all")):
            # Forgetting one version may take earlier ones with it.
            with suppress(NotFound):
                owner.forget(memory.id)

    def _search(self, op: SearchOp) -> list[SearchItem]:
        items = (SearchItem(**_item_fields(memory), score=score) for memory, score in self._candidates(op))
        wanted = to_jsonable_python(op.filter or {})
        matching = (item for item in items if _matches(item.value, wanted))
        return list(islice(matching, op.offset, op.offset + op.limit))

    def _candidates(self, op: SearchOp) -> Iterator[tuple[Memory, float | None]]:
        owner, prefix = self._owner(op.namespace_prefix), _prefix(op.namespace_prefix)
        if not op.query:
            return ((memory, None) for memory in self._facts_under(op.namespace_prefix))
        select = partial(owner.select, op.query, tags=[_tag(op.namespace_prefix)], min_score=0)
        wanted = op.offset + op.limit
        found = select(exhaustive=True) if op.filter else select(limit=wanted)
        # Pins, rules and outdated facts are selected on other grounds, and count towards the limit.
        limit = wanted
        while (
            not op.filter
            and len(found.memories) >= limit
            and [*found.reasons.values()].count("relevant") < wanted
        ):
            limit = 2 * len(found.memories)
            found = select(limit=limit)
        current = (m for m in found.memories if m.status == "active" and _stored_key(m).startswith(prefix))
        return iter(
            sorted(((memory, found.scores[memory.id]) for memory in current), key=lambda pair: -pair[1])
        )

    def _facts_under(self, namespace: Namespace) -> Iterator[Memory]:
        prefix = _prefix(namespace)
        listed = self._owner(namespace).list(key_prefix=prefix[: KEY_CHARACTERS - DIGEST_CHARACTERS])
        return (memory for memory in listed if _stored_key(memory).startswith(prefix))

    def _list_namespaces(self, op: ListNamespacesOp) -> Result:
        path = next((match.path for match in op.match_conditions or () if match.match_type == "prefix"), ())
        fixed = tuple(path[: path.index("*")] if "*" in path else path)
        namespaces = {_address(memory)[0] for memory in self._facts_under(fixed)}
        # LangGraph's own store applies the wildcards, depth and paging.
        outline = InMemoryStore()
        outline.batch([PutOp(namespace, "", {}) for namespace in namespaces])
        return outline.batch([op])[0]


def _prefix(namespace: Namespace) -> str:
    return ROOT + "".join(f"{label}." for label in namespace)


def _shortened(name: str, most: int) -> str:
    if len(name) <= most:
        return name
    return name[: most - DIGEST_CHARACTERS] + hashlib.sha256(name.encode()).hexdigest()[:DIGEST_CHARACTERS]


def _tag(namespace: Namespace) -> str:
    return _shortened(_prefix(namespace), TAG_CHARACTERS)


def _key(op: GetOp | PutOp) -> str:
    return _shortened(_full_key(op), KEY_CHARACTERS)


def _stored_key(memory: Memory) -> str:
    return memory.metadata.get("address") or memory.key or ""


def _full_key(op: GetOp | PutOp) -> str:
    # Labels are never empty and hold no period, so the first ".." ends the namespace.
    return f"{_prefix(op.namespace)}.{op.key}"


def _address(memory: Memory) -> tuple[Namespace, str]:
    labels, _, key = _stored_key(memory).partition("..")
    return tuple(labels.split(".")[1:]), key


def _split(op: PutOp) -> tuple[str, dict[str, Any]]:
    """A value's only text field becomes the fact, and the rest metadata. Other values are kept as JSON."""
    given = dict(op.value or {})
    not_text = int | float | date | time | UUID | None
    value = to_jsonable_python(given)
    match op.index or [name for name, part in given.items() if not isinstance(part, not_text)]:
        case [field] if isinstance(value.get(field), str) and value[field].strip():
            return value.pop(field), {"field": field, "rest": value}
        case _:
            return json.dumps(value, ensure_ascii=False), {"field": None, "rest": {}}


def _value(memory: Memory) -> dict[str, Any]:
    if (field := memory.metadata.get("field")) is not None:
        return {field: memory.text, **memory.metadata.get("rest", {})}
    with suppress(ValueError, TypeError):
        return dict(json.loads(memory.text))
    # A person has edited the fact into something that is no longer a JSON object.
    return {"text": memory.text}


def _item_fields(memory: Memory) -> dict[str, Any]:
    namespace, key = _address(memory)
    times = {"created_at": memory.created_at, "updated_at": memory.updated_at}
    return {"namespace": namespace, "key": key, "value": _value(memory), **times}


def _matches(value: Any, wanted: Any) -> bool:
    if not isinstance(wanted, Mapping):
        return bool(value == wanted)
    return all(
        _compares(value, name, part)
        if name.startswith("$")
        else isinstance(value, dict) and _matches(value.get(name), part)
        for name, part in wanted.items()
    )


def _compares(value: Any, name: str, operand: Any) -> bool:
    if name not in _OPERATORS:
        raise ValueError(f"Unsupported filter operator: {name}")
    # A missing field, or one of another type, is neither greater nor less.
    with suppress(TypeError):
        return bool(_OPERATORS[name](value, operand))
    return False
