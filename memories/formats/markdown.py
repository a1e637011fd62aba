"""Markdown memory files and pasted lists: each bullet, paragraph or listed line is a fact."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from memories.errors import InvalidInput, LimitExceeded
from memories.formats.dates import parse_date
from memories.formats.records import Fact, Notice, Record, Skipped
from memories.formats.rows import Place

MAX_LINES = 250_000
# Only blocks are parsed, so text stays as written. An indented line is no code block here, and
# "[unknown]: ..." is no link definition.
PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).disable(["inline", "code", "reference", "html_block"])
# The parser silently drops what lies below its nesting limit.
DEEPEST_LEVEL = 90

FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?:[\w-]+:.*\n)(?:[\w-]+:.*\n|[ \t-].*\n|\n)*?)---[ \t]*(?:\n|\Z)")
FRONT_MATTER_FIELD = re.compile(r"^[ \t]*(name|description|type):(.*)$", re.MULTILINE | re.IGNORECASE)
LONGEST_FRONT_MATTER = 4_000
COMMENT = re.compile(r"^[ \t]*<!--(?:(?!<!--|-->).)*+-->", re.MULTILINE | re.DOTALL)
LIST_OR_HEADING = re.compile(r"^[ \t]*+(?:[-*+]|\d++[.)]|#++)[ \t]", re.MULTILINE)
# Text copied from a web page.
MARKER_BEFORE_NBSP = re.compile(r"^([ \t]*+(?:[-*+]|\d++[.)]|#++))\xa0", re.MULTILINE)
LONGEST_TOPIC = 1_000
LONGEST_CONTEXT = 1_000

TYPED_BULLET = re.compile(r"[•◦▪‣·●–—]\s*|\d{1,6}[.)]\s+|[-*+]\s+")
DATE_MARKER = re.compile(r"\[([^\[\]]{0,40})\](?![(\[])[.:]?\s*(?:[-–—]\s+)?")
NO_DATE = re.compile(r"[?–—-]*|.*\b(unknown|undated|date|n/a|none|not available)\b.*", re.IGNORECASE)
INCLUDE = re.compile(r"@\S+")
INDEX_ENTRY = re.compile(r"\[[^\]]+\]\([^)]+\.md\)")
LABEL = re.compile(r"\*\*([^*.!?]+)\*\*:?")
WORD = re.compile(r"\w")
SENTENCE_END = re.compile(r"[.!?。！？][\"')*`”’]{0,3}$")
# A line shorter than this was ended on purpose, not wrapped.
WRAP_WIDTH = 60
# Under such a heading a line means something else, or the opposite, when it stands alone.
GOVERNING = re.compile(
    r"\b(never|not|don['’]?ts?|avoid|forbidden|banned|prohibited|deprecated|dislikes?|hates?|allerg\w+"
    r"|anti-?patterns?|when|if|before|after|unless|only)\b",
    re.IGNORECASE,
)
CHAT_REMARK = re.compile(r"\b(here|below|memories|memory|remember)\b", re.IGNORECASE)


def read_markdown(text: str, place: Place, metadata: dict[str, Any] | None = None) -> Iterator[Record]:
    if "\0" in text:
        raise InvalidInput("The file holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_LINES:
        raise LimitExceeded(f"A text or Markdown file may have {MAX_LINES:,} lines. Split it, or use CSV.")
    text = COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    text = MARKER_BEFORE_NBSP.sub(r"\1 ", text)
    metadata = metadata or {}
    if front := FRONT_MATTER.match(text[:LONGEST_FRONT_MATTER]):
        fields = FRONT_MATTER_FIELD.findall(front[1])
        metadata = metadata | {name.lower(): value.strip().strip("\"'") for name, value in fields}
        text = "\n" * front[0].count("\n") + text[front.end() :]
        body = text.strip()
        if 0 < len(body) <= LONGEST_TOPIC and not LIST_OR_HEADING.search(body):
            yield Fact(place.at("body").where, re.sub(r"[ \t]++\n", "\n", body), metadata=metadata)
            return
    if answer := _answer_block(text):
        yield Notice("Only the code block was read. The text around it was taken for remarks.")
    yield from _Outline(place, metadata).read(PARSER.parse(answer or text))


def _answer_block(text: str) -> str | None:
    """Where a chat model lists dated entries in a code block, the rest is its remarks."""
    lines = text.split("\n")
    kept = [""] * len(lines)
    fences = [number for number, line in enumerate(lines) if line.lstrip().startswith("```")]
    for start, end in zip(fences[::2], [*fences[1::2], len(lines)], strict=False):
        block = lines[start + 1 : end]
        if any(_is_dated_entry(line) for line in block):
            kept[start + 1 : end] = block
    # A document with a structure of its own is no answer: its block is an example, such as a log.
    around = "\n".join(line for line, in_block in zip(lines, kept, strict=True) if not in_block)
    return "\n".join(kept) if any(kept) and not LIST_OR_HEADING.search(around) else None


def _is_dated_entry(line: str) -> bool:
    line = _without_bullet(line.strip())
    marker = DATE_MARKER.match(line)
    if not marker or not line[marker.end() : marker.end() + 1].isalpha():
        return False
    return bool(re.search(r"\d{4}", marker[1]) or (marker[1].strip() and NO_DATE.fullmatch(marker[1])))


def _without_bullet(line: str) -> str:
    bullet = TYPED_BULLET.match(line)
    return line[bullet.end() :] if bullet else line


def _entries(lines: list[str], *, in_list: bool) -> Iterator[tuple[int, str]]:
    """Tell wrapped prose from a list with one entry a line. Yields each entry with its line's offset."""
    ends_as_prose = bool(SENTENCE_END.search(lines[-1]))
    start = 0
    for number in range(1, len(lines)):
        previous, line = lines[number - 1], lines[number]
        marked = TYPED_BULLET.match(line) or DATE_MARKER.match(line) or line.startswith(("@", "|"))
        # Any one of these is common in a list too, so it takes two to join lines.
        starts_mid_sentence = line[:1].islower() and line[:2].islower() and not lines[start][:1].islower()
        signs = starts_mid_sentence + (len(previous) >= WRAP_WIDTH) + ends_as_prose
        wrapped = previous.endswith(",") or (signs >= 2 and not SENTENCE_END.search(previous))
        if marked or not (in_list or wrapped):
            yield start, " ".join(lines[start:number])
            start = number
    yield start, " ".join(lines[start:])


@dataclass
class _Outline:
    """Walks the blocks in order, keeping track of the headings and parent bullets above each."""

    place: Place
    metadata: dict[str, Any]
    headings: dict[int, str] = field(default_factory=dict)
    # One for each open list: the text that its items continue, or "".
    parents: list[str] = field(default_factory=list)
    lead_in: str = ""
    index_entries: int = 0

    def read(self, tokens: list[Token]) -> Iterator[Record]:
        for position, token in enumerate(tokens):
            line = token.map[0] + 1 if token.map else 0
            if token.level > DEEPEST_LEVEL:
                raise InvalidInput(f"Lists or quotes are nested too deep at line {line}.")
            if token.type.endswith("list_open"):
                self.parents.append(self.lead_in)
            elif token.type.endswith("list_close"):
                self.parents.pop()
            elif token.type == "fence":
                yield Skipped(self.place.at(f"line {line}").where, "It is a block of code.")
            elif token.type == "inline":
                following = tokens[position + 2].type if position + 2 < len(tokens) else ""
                yield from self._block(
                    tokens[position - 1], token.content, line, following.endswith("list_open")
                )
            if token.type.endswith(("list_open", "list_close")):
                self.lead_in = ""
        if self.index_entries:
            yield Notice(
                f"{self.index_entries} lines link to topic files, which were not opened. Import those too."
            )

    def _block(self, opening: Token, content: str, line: int, has_children: bool) -> Iterator[Record]:
        lines = [part.strip() for part in content.split("\n")]
        if opening.type == "heading_open" and len(lines) == 1:
            self._enter(int(opening.tag[1]), lines[0])
            return
        if not self.parents and (label := LABEL.fullmatch(lines[0])):
            self._enter(7, label[1])
            lines[0] = ""
        entries = list(_entries(lines, in_list=bool(self.parents)))
        last = entries[-1][1]
        if has_children and last.rstrip("*").endswith(":"):
            entries.pop()
            self.lead_in = (
                last if self.parents or GOVERNING.search(last) or not CHAT_REMARK.search(last) else ""
            )
        elif has_children and self.parents:
            self.lead_in = last
        for offset, entry in entries:
            if WORD.search(entry):
                yield self._record(_without_bullet(entry), self.place.at(f"line {line + offset}"))

    def _enter(self, depth: int, heading: str) -> None:
        self.headings = {level: text for level, text in self.headings.items() if level < depth}
        self.headings[depth] = heading[:200]

    def _record(self, entry: str, place: Place) -> Record:
        if INCLUDE.fullmatch(entry):
            return Skipped(place.where, "It includes another file, which was not opened. Import that too.")
        self.index_entries += bool(INDEX_ENTRY.match(entry))
        fact = Fact(place.where, entry, metadata=dict(self.metadata))
        if marker := DATE_MARKER.match(entry):
            _take_date(fact, marker, place)
        headings = list(self.headings.values())
        if headings:
            fact.metadata["headings"] = headings
        context = [heading for heading in headings if GOVERNING.search(heading)] + self.parents
        if sum(map(len, context)) > LONGEST_CONTEXT:
            return Skipped(
                place.where, f"The bullets above it are longer than {LONGEST_CONTEXT:,} characters."
            )
        fact.text = "".join(_as_prefix(part) for part in context if part) + fact.text
        return fact


def _as_prefix(context: str) -> str:
    return f"{context} " if context.rstrip("*").endswith((":", ".")) else f"{context}: "


def _take_date(fact: Fact, marker: re.Match[str], place: Place) -> None:
    """Brackets that hold neither a date nor a word for a missing one are part of the text."""
    try:
        if not NO_DATE.fullmatch(marker[1]):
            if not re.search(r"\d{4}", marker[1]):
                return
            fact.occurred_at = parse_date(marker[1], place.date_order, place.where)
    except ValueError:
        return
    fact.text = fact.text[marker.end() :]
