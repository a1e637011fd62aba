"""Finds credentials in text and JSON-like data, by their shape or by the label in front of them.

Every repetition in the patterns is bounded, or consumes its run once, so time is linear in the input.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from memories.screening.labels import after_labels, before_labels, field_kind, is_literal_secret, logins
from memories.screening.numbers import in_field, numbers
from memories.screening.secret import Secret
from memories.screening.shapes import carried, shaped

MASK = "[masked]"
# Text with none of these cannot match a carrier or a label, and most text has none.
_HINT = re.compile(
    r"pass|pw|pin|cv[vc]|co(?:de|mbination|ntraseña)|token|secret|credential|key|phrase|://|bearer"
    r"|login|authorization|sessionid|curl |wachtwoord|senha|пароль|密[码碼]|パスワード|비밀번호"
)

Confirm = Callable[[str, Secret], bool]


def find_secret(value: object, *, confirm: Confirm | None = None) -> str | None:
    """The kind of the first credential in a string, or anywhere in JSON-like data.

    `confirm` is asked about each guess. Without it, a guess counts.
    """
    return next(_kinds(value, "", confirm), None)


def labelled(text: str, key: str | None) -> str:
    """For screening a fact: its key, such as "router_password", can be what gives its text away."""
    return f"{key}: {text}" if key else text


def mask_secrets(value: Any, *, confirm: Confirm | None = None) -> tuple[Any, int]:
    """A copy of `value` with each credential replaced by `MASK`, and how many there were."""
    found: list[Secret] = []
    return _masked(value, "", found, confirm), len(found)


def _kinds(value: object, field: str, confirm: Confirm | None) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _kinds(key, "", confirm)
            yield from _kinds(item, str(key), confirm)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _kinds(item, field, confirm)
    else:
        yield from (secret.kind for secret in _in_scalar(value, field, confirm))


def _masked(value: Any, field: str, found: list[Secret], confirm: Confirm | None) -> Any:
    if isinstance(value, dict):
        copy = {}
        for position, (key, item) in enumerate(value.items()):
            name = _masked(key, "", found, confirm)
            if name != key and (name in copy or name in value):
                name = f"{name} {position}"
            copy[name] = _masked(item, str(key), found, confirm)
        return copy
    if isinstance(value, list | tuple):
        return type(value)(_masked(item, field, found, confirm) for item in value)
    pieces, done = [], 0
    for secret in _in_scalar(value, field, confirm):
        if secret.start >= done:
            pieces += [str(value)[done : secret.start], MASK]
            found.append(secret)
        done = max(done, secret.end)
    return "".join(pieces) + str(value)[done:] if pieces else value


def _in_scalar(value: object, field: str, confirm: Confirm | None) -> list[Secret]:
    if field and type(value) in (str, int) and (kind := _named_by(field, str(value))):
        return [Secret(0, len(str(value)), kind)]
    if not isinstance(value, str):
        return []
    found = [*shaped(value), *numbers(value)]
    if _HINT.search(value.lower()):
        found += [*carried(value), *after_labels(value), *before_labels(value), *logins(value)]
    return sorted(secret for secret in found if not (confirm and secret.is_guess) or confirm(value, secret))


def _named_by(field: str, value: str) -> str | None:
    kind = field_kind(field)
    return kind if kind and is_literal_secret(value, kind) else in_field(field, value)
