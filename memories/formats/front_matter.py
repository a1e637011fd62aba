"""The YAML block that may open a Markdown file."""

import re
from typing import Any

import frontmatter
import yaml

LONGEST = 4_000
FIRST_FIELD = re.compile(r"\s*---[ \t]*\n[\w-]+:")


class _Handler(frontmatter.YAMLHandler):
    def load(self, fm: str, **kwargs: object) -> Any:
        try:
            return super().load(fm, Loader=yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError):
            # Models write "description: Migrations: when they may run", which is no YAML.
            fields = (line.partition(":") for line in fm.splitlines())
            return {name.strip(): value.strip().strip("\"'") for name, _, value in fields}


def split_front_matter(text: str) -> tuple[dict[str, str], str]:
    """Its plain fields, and the text with blank lines in their place, so that lines keep their numbers."""
    head = text[:LONGEST].rstrip()
    fields, body = frontmatter.parse(head, handler=_Handler()) if FIRST_FIELD.match(head) else ({}, "")
    if not fields:
        return {}, text
    end = len(head) - len(body)
    plain = {name.lower(): value for name, value in fields.items() if isinstance(value, str)}
    return plain, "\n" * text.count("\n", 0, end) + text[end:]
