"""ZIP and gzip files, unpacked in memory and never past the limit."""

import gzip
import io
import zipfile
import zlib
from pathlib import PurePosixPath
from typing import IO

from memories.errors import InvalidInput, LimitExceeded

MAX_BYTES = 200 * 1024 * 1024
MAX_MEMBERS = 10_000
TOO_LARGE = "An import may be 200 MB, unpacked. Split the file."
READABLE = (".json", ".jsonl", ".csv", ".tsv", ".md", ".txt", ".gz")
# If a ZIP has one of these, only that is read: OpenMemory's holds its memories twice, and Claude's much else.
# The JSON file is preferred because it names the owner.
MEMORY_MEMBERS = ("memories.json", "memories.jsonl.gz")
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError)


def read_limited(stream: IO[bytes] | io.BufferedIOBase, limit: int = MAX_BYTES) -> bytes:
    buffer = io.BytesIO()
    while chunk := stream.read(1024 * 1024):
        if buffer.tell() + len(chunk) > limit:
            raise LimitExceeded(TOO_LARGE)
        buffer.write(chunk)
    return buffer.getvalue()


def unpack(data: bytes) -> list[tuple[str, bytes]]:
    """The files in `data`, with their names. A file that is no ZIP member has the name ""."""
    if len(data) > MAX_BYTES:
        raise LimitExceeded(TOO_LARGE)
    try:
        return _members(data) if data.startswith(b"PK\x03\x04") else [("", _gunzip(data, MAX_BYTES))]
    except DAMAGE:
        raise InvalidInput("The archive is damaged, or needs a password.") from None


def _gunzip(data: bytes, limit: int) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    return read_limited(gzip.GzipFile(fileobj=io.BytesIO(data)), limit)


def _members(data: bytes) -> list[tuple[str, bytes]]:
    files = []
    room = MAX_BYTES
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in _wanted(archive.infolist()):
            if member.file_size > room:
                raise LimitExceeded(TOO_LARGE)
            with archive.open(member) as stream:
                content = _gunzip(read_limited(stream, room), room)
            room -= max(len(content), member.file_size)
            files.append((member.filename[-200:], content))
    return files


def _wanted(members: list[zipfile.ZipInfo]) -> list[zipfile.ZipInfo]:
    if len(members) > MAX_MEMBERS:
        raise LimitExceeded(f"An archive may hold {MAX_MEMBERS:,} files.")
    # Python unpacks these two a block of any size at a time, which no limit could interrupt.
    if any(member.compress_type in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA) for member in members):
        raise InvalidInput("The archive uses bzip2 or LZMA. Pack it again as an ordinary ZIP.")
    names = [(PurePosixPath(member.filename).name.lower(), member) for member in members]
    for wanted in MEMORY_MEMBERS:
        if found := [member for name, member in names if name == wanted]:
            return found
    readable = [member for name, member in names if name.endswith(READABLE) and not name.startswith(".")]
    if not readable:
        raise InvalidInput(
            "The archive holds no JSON, CSV or Markdown file. Save a spreadsheet as CSV first."
        )
    return readable
