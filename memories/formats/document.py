"""Everything in one import. It is read whole first, so that a broken file stores nothing."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from memories.errors import InvalidInput, LimitExceeded
from memories.formats import archives
from memories.formats.records import (
    MAX_RECORDS,
    FactRecord,
    NextMessage,
    Notice,
    PassedOver,
    Record,
    Skipped,
    Transcript,
)

# In metadata, tags and messages. Each takes about a hundred bytes, however few it took in the file.
MAX_NESTED_VALUES = 2_000_000


@dataclass
class Document:
    name: str
    # Used as an ordered set: an archive may hold several formats.
    formats: dict[str, None] = field(default_factory=dict)
    facts: list[FactRecord] = field(default_factory=list)
    transcripts: list[Transcript] = field(default_factory=list)
    unreadable: list[Skipped] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    _characters: int = 0
    _values: int = 0

    @property
    def format(self) -> str:
        return ", ".join(self.formats)

    def __len__(self) -> int:
        return len(self.facts) + len(self.transcripts) + len(self.unreadable)

    def extend(self, records: Iterable[Record]) -> None:
        for record in records:
            match record:
                case FactRecord():
                    self.facts.append(record)
                    self._weigh([record.metadata, record.tags, [*record.reviews]])
                    self._characters += len(record.text)
                case Transcript():
                    self.transcripts.append(record)
                    self._weigh([record.metadata])
                    for message in record.messages:
                        self._weigh_message(message)
                case NextMessage():
                    self.transcripts[-1].messages.append(record.fields)
                    self._weigh_message(record.fields)
                case Skipped():
                    self.unreadable.append(record)
                case PassedOver():
                    self.passed_over.append(PassedOver(printable(record.name), record.reason))
                case Notice() if record.message not in self.notices:
                    self.notices.append(record.message)
            self._check_limits()

    def recognised(self) -> "Document":
        if self.facts or self.transcripts:
            return self
        causes = [f" {row.where[:1].upper()}{row.where[1:]}: {row.reason}" for row in self.unreadable[:1]]
        causes += [f" {file.name}: {file.reason}" for file in self.passed_over[:1]]
        raise InvalidInput(f"No fact or conversation was recognised.{''.join(causes)}")

    def _weigh_message(self, message: dict[str, Any]) -> None:
        self._values += 2
        self._weigh([*message.values()])

    def _weigh(self, pending: list[Any]) -> None:
        while pending:
            value = pending.pop()
            if isinstance(value, str):
                self._characters += len(value)
            elif isinstance(value, dict | list):
                self._values += len(value)
                pending += value.values() if isinstance(value, dict) else value

    def _check_limits(self) -> None:
        if len(self) > MAX_RECORDS:
            raise LimitExceeded(f"An import may hold {MAX_RECORDS:,} records. Split the file.")
        if self._values > MAX_NESTED_VALUES:
            raise LimitExceeded(
                f"An import may hold {MAX_NESTED_VALUES:,} values in tags, metadata and messages. Split it."
            )
        if self._characters > archives.MAX_BYTES:
            raise LimitExceeded(archives.TOO_LARGE)


def printable(name: str) -> str:
    """A file's name may hold control characters, or bytes that its system's locale couldn't decode."""
    return "".join(character if character.isprintable() else "?" for character in name).strip()
