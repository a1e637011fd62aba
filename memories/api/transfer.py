from typing import IO, Any, cast
from uuid import UUID

from django.http import HttpResponse, StreamingHttpResponse
from django.http.multipartparser import MultiPartParserError
from ninja import Query, Router
from pydantic import Field

from memories.api.edge import Request, query_of, replies, reply
from memories.errors import InvalidInput
from memories.formats.document import Document
from memories.services import transfer
from memories.services.base.inputs import Phrase

router = Router(tags=["import and export"])

FILE = {"type": "string", "format": "binary"}
UPLOAD = {
    "application/octet-stream": {"schema": FILE},
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": FILE}, "required": ["file"]}},
}
DOWNLOAD: dict[str, Any] = {form.content_type: {"schema": {}} for form in transfer.EXPORT_FORMATS.values()}


class ImportRequest(transfer.ImportOptions):
    name: Phrase = Field("", description="The file's name, which becomes each fact's `source`.")
    background: bool = Field(False, description="Answer 202 at once. Follow it at `/imports/{id}`.")


@router.post(
    "/import",
    response=replies(transfer.ImportReport) | {202: transfer.ImportStatus},
    openapi_extra={"requestBody": {"required": True, "content": UPLOAD}},
)
def import_file(request: Request, query: Query[ImportRequest]) -> HttpResponse:
    """Import the body, or the form's `file`. Its content decides the format."""
    request.auth.require_write()
    declared = request.headers.get("Content-Length", "")
    size = int(declared[:20]) if declared.isdecimal() else 0
    transfer.check_size(size)
    if request.content_type == "multipart/form-data":
        options, document = _read_form(request)
    else:
        options, document = _read_body(request, size)
    if options.background:
        return reply(transfer.start_import(request.auth, document, options), 202)
    return reply(transfer.import_document(request.auth, document, options))


def _read_body(request: Request, size: int) -> tuple[ImportRequest, Document]:
    """Read the whole body. A WSGI server hides a broken upload, and a cut list would store half a fact."""
    if "Transfer-Encoding" in request.headers:
        raise InvalidInput(
            "A chunked body cannot be told from one that broke off. "
            "Send a Content-Length, or send the file as `file` in a multipart form."
        )
    options = ImportRequest.parse(**query_of(request))
    return options, transfer.read_file(cast(IO[bytes], request), options.name, options, declared_size=size)


def _read_form(request: Request) -> tuple[ImportRequest, Document]:
    """A form may be chunked, since Django leaves out a file whose closing boundary never came."""
    try:
        file = cast(IO[bytes], request.FILES["file"])
    except (KeyError, MultiPartParserError):
        raise InvalidInput("file: required, as a file in a well-formed multipart form.") from None
    options = ImportRequest.parse(**{"name": file.name} | request.POST.dict() | query_of(request))
    return options, transfer.read_file(file, options.name, options)


@router.get("/imports/{id}", response=replies(transfer.ImportStatus))
def import_status(request: Request, id: UUID) -> HttpResponse:
    """The progress of a background import and, once its `state` is `done`, its report."""
    return reply(transfer.import_status(request.auth, id))


@router.post("/imports/{id}/undo", response=replies(transfer.UndoneImport))
def undo_import(request: Request, id: UUID) -> HttpResponse:
    """Remove what an import added and put back what it changed, except what has been changed since."""
    return reply(transfer.undo_import(request.auth, id))


@router.get("/export", response=replies(None), openapi_extra={"responses": {200: {"content": DOWNLOAD}}})
def export(request: Request, query: Query[transfer.ExportOptions]) -> StreamingHttpResponse:
    """Stream one user's data, or the whole space's."""
    options = transfer.ExportOptions.parse(**query_of(request))
    return transfer.export(request.auth, **dict(options)).as_download()
