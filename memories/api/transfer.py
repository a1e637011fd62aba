from typing import IO, Any, cast
from uuid import UUID

from django.http import HttpResponse, StreamingHttpResponse
from django.http.multipartparser import MultiPartParserError
from ninja import Query, Router
from pydantic import Field

from memories.api.edge import Request, query_of, replies, reply
from memories.errors import InvalidInput
from memories.services import transfer
from memories.services.inputs import Phrase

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
    transfer.check_size(request.headers.get("Content-Length"))
    stream, fields = _upload(request)
    options = ImportRequest.parse(**fields | query_of(request))
    document = transfer.read_file(stream, options.name, options)
    if options.background:
        return reply(transfer.start_import(request.auth, document, options), 202)
    return reply(transfer.import_document(request.auth, document, options))


def _upload(request: Request) -> tuple[IO[bytes], dict[str, Any]]:
    if request.content_type != "multipart/form-data":
        return cast(IO[bytes], request), {}
    try:
        file = request.FILES["file"]
    except (KeyError, MultiPartParserError):
        raise InvalidInput("file: required, as a file in a well-formed multipart form.") from None
    return cast(IO[bytes], file), {"name": getattr(file, "name", "")} | request.POST.dict()


@router.get("/imports/{id}", response=replies(transfer.ImportStatus))
def import_status(request: Request, id: UUID) -> HttpResponse:
    """The progress of a background import and, once its `state` is `done`, its report."""
    return reply(transfer.import_status(request.auth, id))


@router.get("/export", response=replies(None), openapi_extra={"responses": {200: {"content": DOWNLOAD}}})
def export(request: Request, query: Query[transfer.ExportOptions]) -> StreamingHttpResponse:
    """Stream one user's data, or the whole space's."""
    return transfer.export(request.auth, **query_of(request)).as_download()
