"""Markdown memory files and pasted lists: each bullet, paragraph or listed line is a fact."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from memories import limits
from memories.errors import InvalidInput, LimitExceeded
from memories.formats.dates import DATE_IN_A_TITLE, date_in, parse_date
from memories.formats.front_matter import split_front_matter
from memories.formats.records import FactRecord, Notice, Record, Skipped
from memories.formats.rows import FilePlace

MAX_LINES = 250_000
# Only blocks are parsed, so text stays as written. An indented line is no code block here, and
# "[unknown]: ..." is no link definition.
PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).disable(["inline", "code", "reference", "html_block"])
# The parser silently drops what lies below its nesting limit.
DEEPEST_LEVEL = 90

COMMENT = re.compile(r"^[ \t]*<!--(?:(?!<!--|-->).)*+-->", re.MULTILINE | re.DOTALL)
LIST_OR_HEADING = re.compile(r"^[ \t]*+(?:[-*+]|\d++[.)]|#++)[ \t]", re.MULTILINE)
# Text copied from a web page.
MARKER_BEFORE_NBSP = re.compile(r"^([ \t]*+(?:[-*+]|\d++[.)]|#++))\xa0", re.MULTILINE)
LONGEST_TOPIC = 1_000
LONGEST_PARENT = 1_000
FIELDS_KEPT = ("name", "description", "type")
# Titles that say what the file is, and nothing about its lines.
FILE_TITLE = re.compile(r"[\w.-]+\.md|memory|memories|model set context", re.IGNORECASE)
HERMES_SEPARATOR = re.compile(r"^[ \t]*§[ \t]*$", re.MULTILINE)
TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ \t|:-]+")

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


def read_markdown(text: str, place: FilePlace, metadata: dict[str, Any] | None = None) -> Iterator[Record]:
    if "\0" in text:
        raise InvalidInput("The file holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_LINES:
        raise LimitExceeded(f"A text or Markdown file may have {MAX_LINES:,} lines. Split it, or use CSV.")
    if HERMES_SEPARATOR.search(text):
        yield from _hermes_entries(text, place)
        return
    text = COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    fields, text = split_front_matter(MARKER_BEFORE_NBSP.sub(r"\1 ", text))
    metadata = (metadata or {}) | {name: fields[name] for name in FIELDS_KEPT if name in fields}
    has_structure = bool(LIST_OR_HEADING.search(text))
    outline = _Outline(place, metadata, may_be_wrapped=has_structure or bool(fields))
    written = date_in(fields.get("date", "")[:100], place.date_order, place.at("line 1").where)[0]
    outline.headings[0] = _Heading("", fields.get("title", fields.get("name", ""))[:200], written)
    if fields and 0 < len(body := text.strip()) <= LONGEST_TOPIC and not has_structure:
        yield outline.record(re.sub(r"[ \t]++\n", "\n", body), place.at("body"))
        return
    if answer := _answer_block(text):
        yield Notice("Only the code block was read. The text around it was taken for remarks.")
    yield from outline.read(PARSER.parse(answer or text))


def _hermes_entries(text: str, place: FilePlace) -> Iterator[FactRecord]:
    for number, entry in enumerate(HERMES_SEPARATOR.split(text), 1):
        if entry.strip():
            yield FactRecord(place.at(f"entry {number}").where, entry.strip(), curated=True, is_note=True)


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


def _entries(lines: list[str], *, in_list: bool, may_be_wrapped: bool) -> Iterator[tuple[int, str]]:
    """Tell wrapped prose from a list with one entry a line. Yields each entry with its line's offset."""
    ends_as_prose = bool(SENTENCE_END.search(lines[-1]))
    start = 0
    for number in range(1, len(lines)):
        previous, line = lines[number - 1], lines[number]
        marked = TYPED_BULLET.match(line) or DATE_MARKER.match(line) or line.startswith(("@", "|"))
        # Any one of these is common in a list too, so it takes two to join lines.
        starts_mid_sentence = line[:1].islower() and line[:2].islower() and not lines[start][:1].islower()
        signs = starts_mid_sentence + (len(previous) >= WRAP_WIDTH) + ends_as_prose
        runs_on = signs >= 2 and (may_be_wrapped or starts_mid_sentence) and not SENTENCE_END.search(previous)
        wrapped = previous.endswith(",") or runs_on
        if marked or not (in_list or wrapped):
            yield start, " ".join(lines[start:number])
            start = number
    yield start, " ".join(lines[start:])


class _Heading(NamedTuple):
    text: str
    lead_in: str
    date: datetime | None


@dataclass
class _Outline:
    """Walks the blocks in order, keeping track of the headings and parent bullets above each."""

    place: FilePlace
    metadata: dict[str, Any]
    may_be_wrapped: bool
    headings: dict[int, _Heading] = field(default_factory=dict)
    # One for each open list: the text that its items continue, or "".
    parents: list[str] = field(default_factory=list)
    introduction: str = ""
    index_entries: int = 0

    def read(self, tokens: list[Token]) -> Iterator[Record]:
        for position, token in enumerate(tokens):
            line = token.map[0] + 1 if token.map else 0
            if token.level > DEEPEST_LEVEL:
                raise InvalidInput(f"Lists or quotes are nested too deep at line {line}.")
            if token.type.endswith("list_open"):
                self.parents.append(self.introduction)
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
                self.introduction = ""
        if self.index_entries:
            yield Notice(
                f"{self.index_entries} lines link to topic files. Importing their folder reads those too."
            )

    def _block(self, opening: Token, content: str, line: int, has_children: bool) -> Iterator[Record]:
        lines = [part.strip() for part in content.split("\n")]
        if opening.type == "heading_open" and len(lines) == 1:
            self._enter(int(opening.tag[1]), lines[0], line)
            return
        if not self.parents and (label := LABEL.fullmatch(lines[0])):
            self._enter(7, label[1], line)
            lines[0] = ""
        rule = next((at for at in range(1, len(lines)) if TABLE_RULE.fullmatch(lines[at])), None)
        if rule is None:
            yield from self._prose(lines, line, has_children)
            return
        if rule > 1:
            yield from self._prose(lines[: rule - 1], line, has_children=False)
        for offset, row in enumerate(lines[rule + 1 :], rule + 1):
            if WORD.search(row):
                header = lines[rule - 1] if "|" in row else ""
                yield self.record(row, self.place.at(f"line {line + offset}"), header)

    def _prose(self, lines: list[str], line: int, has_children: bool) -> Iterator[Record]:
        entries = list(_entries(lines, in_list=bool(self.parents), may_be_wrapped=self.may_be_wrapped))
        last = entries[-1][1]
        if has_children and last.rstrip("*").endswith(":"):
            entries.pop()
            self.introduction = last
        elif has_children and self.parents:
            self.introduction = last
        for offset, entry in entries:
            if WORD.search(entry):
                yield self.record(_without_bullet(entry), self.place.at(f"line {line + offset}"))

    def _enter(self, depth: int, text: str, line: int) -> None:
        text = text[:200]
        date, other_words = date_in(text, self.place.date_order, self.place.at(f"line {line}").where)
        says_nothing = not WORD.search(other_words) or FILE_TITLE.fullmatch(text)
        self.headings = {level: heading for level, heading in self.headings.items() if level < depth}
        self.headings[depth] = _Heading(text, "" if says_nothing else text, date)

    def record(self, entry: str, place: FilePlace, table_header: str = "") -> Record:
        if INCLUDE.fullmatch(entry):
            return Skipped(place.where, "It includes another file, which was not opened. Import that too.")
        self.index_entries += bool(INDEX_ENTRY.match(entry))
        headings = self.headings.values()
        fact = FactRecord(place.where, entry, metadata=dict(self.metadata), curated=True, is_note=True)
        fact.lead_in = _joined([*(heading.lead_in for heading in headings), *self.parents, table_header])
        dates = [*(heading.date for heading in headings), *(_opening_date(p, place) for p in self.parents)]
        fact.occurred_at = next(filter(None, reversed([*dates, _opening_date(entry, place)])), None)
        if marker := DATE_MARKER.match(entry):
            _take_date(fact, marker, place)
        if titles := [heading.text for heading in headings if heading.text]:
            fact.metadata["headings"] = titles
        return fact


def _joined(context: list[str]) -> str | None:
    """What stands above a line, outermost first. If it is too long, the nearest parts stay."""
    parts = [*dict.fromkeys(part[:LONGEST_PARENT] for part in context if part)]
    while len(joined := " > ".join(parts)) > limits.LEAD_IN_CHARACTERS:
        del parts[0]
    return joined or None


def _opening_date(entry: str, place: FilePlace) -> datetime | None:
    """Of a line in a log, such as "2025-02-03: moved house"."""
    opening = DATE_IN_A_TITLE.match(entry.lstrip("*"))
    if opening and opening.string[opening.end() :].lstrip("* ")[:1] in ("", ":", "-", "–", "—"):
        return date_in(opening[0], place.date_order, place.where)[0]
    return None


def _take_date(fact: FactRecord, marker: re.Match[str], place: FilePlace) -> None:
    """Brackets that hold neither a date nor a word for a missing one are part of the text."""
    try:
        if not NO_DATE.fullmatch(marker[1]):
            if not re.search(r"\d{4}", marker[1]):
                return
            fact.occurred_at = parse_date(marker[1], place.date_order, place.where)
    except ValueError:
        return
    fact.text = fact.text[marker.end() :]
