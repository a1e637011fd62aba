"""Replies to errors that no view handled. They use neither the database nor a template."""

import errno
import sys

from django.core.exceptions import DisallowedHost
from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse

from jevmemory_site import logs
from jevmemory_site.middleware import is_for_programs
from memories import errors
from memories.api.edge import error_reply

OUT_OF_SPACE = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}


class BadRequest(errors.JevMemoryError):
    code = "BAD_REQUEST"


class InternalError(errors.JevMemoryError):
    code = "INTERNAL_ERROR"
    status = 500


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return _reply(request, BadRequest("This host name is not in JEVMEMORY_ALLOWED_HOSTS."))
    return _reply(request, BadRequest("The request is malformed or too large."))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _reply(request, errors.NotFound("No such page. The dashboard is at /."))


def server_error(request: HttpRequest) -> HttpResponse:
    match sys.exception():
        case errors.JevMemoryError() as error:
            return _reply(request, error)
        case DatabaseError() | InterfaceError():
            return _reply(request, errors.DatabaseUnavailable())
        case OSError(errno=number) if number in OUT_OF_SPACE:
            return _reply(request, errors.StorageError("The server's disk is full."))
    message = f"Something failed unexpectedly. The server's log has it as request {logs.request_id.get()}."
    return _reply(request, InternalError(message))


def _reply(request: HttpRequest, error: errors.JevMemoryError) -> HttpResponse:
    if is_for_programs(request):
        return error_reply(error)
    return HttpResponse(str(error), status=error.status, content_type="text/plain; charset=utf-8")
