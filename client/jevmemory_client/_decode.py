"""Turns JSON into the dataclasses of `results`, guided by their annotations."""

from collections.abc import Callable
from dataclasses import is_dataclass
from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

Decoder = Callable[[Any], Any]


@cache
def decoder(shape: Any) -> Decoder:
    """Built once per type, since reading annotations costs more than a request."""
    if shape is datetime:
        return datetime.fromisoformat
    if isinstance(shape, type) and is_dataclass(shape):
        return _dataclass_decoder(shape)
    if get_origin(shape) is list:
        item = decoder(get_args(shape)[0])
        return lambda values: [item(value) for value in values]
    if get_origin(shape) is UnionType and get_args(shape)[1:] == (NoneType,):
        present = decoder(get_args(shape)[0])
        return lambda value: None if value is None else present(value)
    return lambda value: value


def _dataclass_decoder(shape: type) -> Decoder:
    fields = {name: decoder(hint) for name, hint in get_type_hints(shape).items()}
    if fields.pop("extras", None):
        return lambda body: shape(
            **{name: decode(body[name]) for name, decode in fields.items()},
            extras={name: value for name, value in body.items() if name not in fields},
        )
    # Unknown fields are skipped, so that a newer server does not break an older client.
    return lambda body: shape(**{name: decode(body[name]) for name, decode in fields.items() if name in body})
