"""Importing memories from files and from Mem0, and exporting them."""

from memories.services.transfer.background import ImportStatus, import_status, latest_import, start_import
from memories.services.transfer.exporting import EXPORT_FORMATS, Export, ExportOptions, export
from memories.services.transfer.importing import (
    check_size,
    first_facts,
    import_document,
    import_file,
    read_file,
    read_folder,
    read_mem0,
)
from memories.services.transfer.report import ImportReport
from memories.services.transfer.run import Doubted, ImportOptions
from memories.services.transfer.undoing import UndoneImport, undo_import

__all__ = [
    "EXPORT_FORMATS",
    "Doubted",
    "Export",
    "ExportOptions",
    "ImportOptions",
    "ImportReport",
    "ImportStatus",
    "UndoneImport",
    "check_size",
    "export",
    "first_facts",
    "import_document",
    "import_file",
    "import_status",
    "latest_import",
    "read_file",
    "read_folder",
    "read_mem0",
    "start_import",
    "undo_import",
]
