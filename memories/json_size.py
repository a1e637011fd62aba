"""Refusing JSON that is small as text and huge once parsed, where each `{}` takes 25 times its bytes."""

import numpy as np

from memories import limits
from memories.errors import LimitExceeded

# One of these comes before every value but the outermost.
MARKS = b",[{"


def check_value_count(text: bytes) -> None:
    if len(text) <= limits.JSON_VALUES or _marks_in(text) <= limits.JSON_VALUES:
        return
    # With a NUL it is not UTF-8, so its strings cannot be told by their bytes.
    if b"\0" in text or _marks_in(_outside_strings(text)) > limits.JSON_VALUES:
        raise LimitExceeded(f"A request may hold at most {limits.JSON_VALUES:,} JSON values.")


def _marks_in(text: bytes) -> int:
    return sum(map(text.count, MARKS))


def _outside_strings(text: bytes) -> bytes:
    unescaped = np.frombuffer(text.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    return unescaped[~np.logical_xor.accumulate(unescaped == ord('"'))].tobytes()
