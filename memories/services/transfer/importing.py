"""Importing: read the whole file, then write it batch by batch."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from memories.errors import InvalidInput, JevMemoryError, LimitExceeded
from memories.formats import archives, reading
from memories.formats.dates import DateOrder
from memories.formats.document import Document
from memories.formats.records import FactRecord
from memories.screening import find_secret
from memories.services.base.access import Access
from memories.services.base.inputs import Candidate
from memories.services.curation.activity import describe
from memories.services.store.editing import screened_texts
from memories.services.transfer.facts import FactImport
from memories.services.transfer.links import Links
from memories.services.transfer.rehearsal import rehearsed
from memories.services.transfer.report import ImportReport
from memories.services.transfer.run import IMPORTED, Doubted, ImportOptions, Progress, Run, user_of
from memories.services.transfer.transcripts import import_transcripts

PREVIEW_FACTS = 10


def check_size(size: int) -> None:
    """Refuse a file by its size in bytes, before reading any of it."""
    if size > archives.MAX_BYTES:
        raise LimitExceeded(archives.TOO_LARGE)


def read_file(stream: IO[bytes], name: str, options: ImportOptions, *, declared_size: int = 0) -> Document:
    """A stream that can seek is read in place, so a ZIP's pictures count against no limit."""
    if not (isinstance(stream, io.IOBase) and stream.seekable() and stream.tell() == 0):
        data = archives.read_limited(stream)
        if len(data) < declared_size:
            raise InvalidInput("The upload was cut off.")
        stream = io.BytesIO(data)
    return reading.read_files(archives.files_in(stream), name, options.date_order)


def read_folder(folder: Path, options: ImportOptions) -> Document:
    """Markdown files, transcripts and products' exports, at any depth."""
    return reading.read_files(archives.files_under(folder), folder.resolve().name, options.date_order)


def read_mem0(user_id: str | None) -> Document:
    """The key is the deployment's and reaches every user in it, so only the command line offers this."""
    # Imported here so that other commands don't pay for an HTTP client.
    from memories.services.base.mem0 import Mem0

    return reading.read_mem0_listing(Mem0.from_environment().listing(user_id))


def first_facts(document: Document) -> list[FactRecord]:
    """A few facts for a preview to show."""
    return list(filter(_may_be_shown, document.facts[:PREVIEW_FACTS]))


def _may_be_shown(fact: FactRecord) -> bool:
    try:
        Candidate.parse(text=fact.text, lead_in=fact.lead_in, user_id=fact.user_id)
    except InvalidInput:
        return False
    return find_secret(screened_texts(fact.text, fact.lead_in, fact.key)) is None


def import_file(
    access: Access,
    stream: IO[bytes],
    name: str = "",
    *,
    user_id: str | None = None,
    reassign: bool = False,
    scope: str | None = None,
    doubted: Doubted | None = None,
    force: bool = False,
    dry_run: bool = False,
    date_order: DateOrder | None = None,
) -> ImportReport:
    """`ImportOptions` describes the keyword arguments."""
    parsed = ImportOptions.parse(
        user_id=user_id,
        reassign=reassign,
        scope=scope,
        doubted=doubted,
        force=force,
        dry_run=dry_run,
        date_order=date_order,
    )
    return import_document(access, read_file(stream, name, parsed), parsed)


def import_document(
    access: Access, document: Document, options: ImportOptions, progress: Progress | None = None
) -> ImportReport:
    return run_import(Run(access, document, options), progress or (lambda done, total: None))


def run_import(run: Run, progress: Progress) -> ImportReport:
    """Each batch is a transaction. After a failure the earlier ones stay, and a repeat skips them."""
    total, done = run.report.records, len(run.report.skipped)
    steps = _steps(run)
    if run.options.dry_run:
        chats: dict[str, set[str]] = {user_id: set() for user_id in run.user_ids}
        for transcript in run.transcripts:
            chats[user_of(transcript)].add(transcript.id)
        steps = rehearsed(steps, run.access.space, chats)
    try:
        for count in steps:
            done += count
            progress(done, total)
    except JevMemoryError as error:
        stopped = f"The import stopped after {done:,} of {total:,} records. Running it again repeats nothing."
        raise type(error)(f"{error} {stopped}") from None
    return run.report


def _steps(run: Run) -> Iterator[int]:
    """Yields how many records each step dealt with."""
    run.enrol_users()
    links = Links(run)
    yield from FactImport(run, links).steps()
    yield from import_transcripts(run, links)
    report = run.report
    report.finish(run.id)
    facts, messages = report.stored + report.captured, report.messages
    describe(run.access, f"{IMPORTED} {report.format}. New facts: {facts:,}. New messages: {messages:,}.")
