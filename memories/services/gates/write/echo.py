"""Recognising our own prompt block when an agent feeds it back."""

import re
from typing import NamedTuple

from memories.models.fields import digest
from memories.packing import DEFAULT_HEADING, unline
from memories.quotations import without_time_note

HEADING = re.compile(r"^\s*[#<\[]|[:：]\W*$")


class Echo(NamedTuple):
    """A text shaped like our block: for each bullet, the digests of the facts that could have made it."""

    bullets: list[list[str]]
    has_our_heading: bool

    @property
    def digests(self) -> list[str]:
        return [candidate for bullet in self.bullets for candidate in bullet]

    def without(self, digests: set[str]) -> "Echo":
        return self._replace(bullets=[bullet for bullet in self.bullets if digests.isdisjoint(bullet)])


def read_echo(text: str) -> Echo | None:
    lines = [line for line in text.splitlines() if line.strip()]
    has_our_heading = lines[0].strip() == DEFAULT_HEADING
    bullets = [[digest(fact) for fact in _facts_in(line)] for line in lines]
    if has_our_heading:
        return Echo([bullet for bullet in bullets if bullet], has_our_heading)
    if len(bullets) > 1 and not bullets[0] and HEADING.search(lines[0]):
        del bullets[0]  # the caller's own heading
    return Echo(bullets, has_our_heading) if all(bullets) else None


def _facts_in(line: str) -> list[str]:
    """Agents often trim the lines that they pass on, and a context shows a fact's key before it."""
    shown = {fact for form in (line, line.strip()) for fact in unline(form)}
    shown |= {*map(without_time_note, shown)}
    return [*shown, *(fact.partition(": ")[2] for fact in shown if ": " in fact)]
