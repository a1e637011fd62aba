"""The files in an upload, a ZIP or a folder. Each is unpacked in memory in its turn, never past the limit."""

import gzip
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from memories.errors import InvalidInput, LimitExceeded
from memories.formats.records import PassedOver

MAX_BYTES = 200 * 1024 * 1024
MAX_MEMBERS = 10_000
TOO_LARGE = "An import may be 200 MB, unpacked. Split the file."
# Real text packs to no less than a hundredth. A small upload must not be able to take much memory.
MOST_PACKED, ANY_PACKING_BYTES = 100, 16 * 1024 * 1024
TOO_PACKED = f"It unpacks to over {MOST_PACKED} times its size. If it is a real export, unpack it first."
ZIP_START = b"PK\x03\x04"
MARKDOWN = (".md", ".markdown")
# A project's folder is full of text files and tables that are no memories.
READ_IN_A_FOLDER = (*MARKDOWN, ".json", ".jsonl")
READ_IN_A_ZIP = (*READ_IN_A_FOLDER, ".csv", ".tsv", ".txt", ".gz")
# Other people's packages, and what Claude Code keeps beside a transcript.
FOREIGN_FOLDERS = {"node_modules", "site-packages", "__MACOSX", "subagents", "tool-results"}
CHATS = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)
# OpenMemory's ZIP holds its memories twice. The JSON file is preferred because it names the owner.
MEMORY_MEMBERS = ("memories.json", "memories.jsonl.gz")
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError)

NOT_ITS_OWN = "Hidden files, installed packages and the output of tools are not read."
NOT_EXPORTED_DATA = "Only the conversations and memories of an export are read."
OTHER_TYPE = "Files of this type are not read here. If it holds memories, import it by itself."
LINKED_FOLDER = "Links to folders are not followed."


class File(NamedTuple):
    name: str  # empty for a file that came by itself
    content: bytes
    # It merely lay in a folder, so it counts only if it is some product's export.
    is_incidental: bool = False


def read_limited(
    stream: IO[bytes] | io.BufferedIOBase, limit: int = MAX_BYTES, refusal: str = TOO_LARGE
) -> bytes:
    buffer = io.BytesIO()
    while chunk := stream.read(1024 * 1024):
        if buffer.tell() + len(chunk) > limit:
            raise LimitExceeded(refusal)
        buffer.write(chunk)
    return buffer.getvalue()


def files_in(stream: IO[bytes]) -> Iterator[File | PassedOver]:
    """Of a seekable stream. Members of a ZIP that are not read, such as pictures, count against no limit."""
    is_zip = stream.read(len(ZIP_START)) == ZIP_START
    plausible = max(ANY_PACKING_BYTES, MOST_PACKED * stream.seek(0, io.SEEK_END))
    room, refusal = (plausible, TOO_PACKED) if plausible < MAX_BYTES else (MAX_BYTES, TOO_LARGE)
    stream.seek(0)
    try:
        yield from _members(stream, room, refusal) if is_zip else [File("", _unpacked(stream, room, refusal))]
    except DAMAGE:
        raise InvalidInput("The archive is damaged, or needs a password.") from None


def files_under(folder: Path) -> Iterator[File | PassedOver]:
    """The limit applies to each file, since transcripts are mostly tools' output, which is left out."""
    names = []
    for parent, folders, files in os.walk(folder, onerror=_raise):
        inside = Path(parent).relative_to(folder)
        for name in sorted(folders):
            if _is_foreign(name) or Path(parent, name).is_symlink():
                folders.remove(name)
                reason = NOT_ITS_OWN if _is_foreign(name) else LINKED_FOLDER
                yield PassedOver(f"{(inside / name).as_posix()}/", reason)
        names += [(inside / name).as_posix() for name in files]
        if len(names) > MAX_MEMBERS:
            raise LimitExceeded(f"A folder may hold {MAX_MEMBERS:,} files. Import its parts one by one.")
    exported = _exported([name for name in names if "/" not in name])
    if not any(map(CHATS.fullmatch, exported)):
        exported = set()
    for name in sorted(names):
        path = folder / name
        if why := _why_not_read(name, exported, READ_IN_A_FOLDER) if path.is_file() else OTHER_TYPE:
            yield PassedOver(name, why)
            continue
        with path.open("rb") as stream:
            is_expected = name.lower().endswith(MARKDOWN) or bool(CHATS.fullmatch(path.name))
            yield File(name, read_limited(stream, MAX_BYTES), is_incidental=not is_expected)


def _raise(error: OSError) -> None:
    raise error


def _unpacked(stream: IO[bytes], limit: int, refusal: str) -> bytes:
    data = read_limited(stream, limit, refusal)
    is_gzip = data.startswith(b"\x1f\x8b")
    return read_limited(gzip.GzipFile(fileobj=io.BytesIO(data)), limit, refusal) if is_gzip else data


def _members(stream: IO[bytes], room: int, refusal: str) -> Iterator[File | PassedOver]:
    with zipfile.ZipFile(stream) as archive:
        members = [member for member in archive.infolist() if not member.filename.endswith("/")]
        if len(members) > MAX_MEMBERS:
            raise LimitExceeded(f"An archive may hold {MAX_MEMBERS:,} files.")
        # Python unpacks these two a block of any size at a time, which no limit could interrupt.
        if any(member.compress_type in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA) for member in members):
            raise InvalidInput("The archive uses bzip2 or LZMA. Pack it again as an ordinary ZIP.")
        exported = _exported([member.filename for member in members])
        reasons = [_why_not_read(member.filename, exported, READ_IN_A_ZIP) for member in members]
        if all(reasons):
            raise InvalidInput(
                "The archive holds no JSON, CSV or Markdown file. Save a spreadsheet as CSV first."
            )
        for member, reason in zip(members, reasons, strict=True):
            if reason:
                yield PassedOver(member.filename[-200:], reason)
                continue
            if member.file_size > room:
                raise LimitExceeded(refusal)
            with archive.open(member) as packed:
                content = _unpacked(packed, room, refusal)
            room -= max(len(content), member.file_size)
            yield File(member.filename[-200:], content)


def _exported(names: list[str]) -> set[str]:
    """If these files are a product's export, the ones to read. It holds much else."""
    base = {name: PurePosixPath(name).name.lower() for name in names}
    chats = {name for name in names if CHATS.fullmatch(base[name])}
    for wanted in MEMORY_MEMBERS:
        if found := {name for name in names if base[name] == wanted}:
            return chats | found
    return chats


def _is_foreign(folder_name: str) -> bool:
    return folder_name.startswith(".") or folder_name in FOREIGN_FOLDERS


def _why_not_read(name: str, exported: set[str], suffixes: tuple[str, ...]) -> str | None:
    path = PurePosixPath(name)
    if exported:
        return None if name in exported else NOT_EXPORTED_DATA
    if path.name.startswith(".") or FOREIGN_FOLDERS.intersection(path.parts):
        return NOT_ITS_OWN
    return None if name.lower().endswith(suffixes) else OTHER_TYPE
