"""Reading a large text line by line, without a second copy of it."""

import re
from collections.abc import Iterator

LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")


def lines_of(text: str, start: int = 0) -> Iterator[str]:
    """Lines with their ends, one at a time. Unlike `splitlines`, only CR and LF end one."""
    return (line[0] for line in LINE.finditer(text, start))
