"""How Mem0's callers send their key, and how they read an error."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from ninja.responses import codes_4xx
from ninja.security import APIKeyHeader

from memories import errors
from memories.api import edge
from memories.services.base.access import Access
from memories.services.base.keys import authenticate

NOT_SUPPORTED = (
    "jevmemory does not offer this call of Mem0's API. It has add, search, get_all, get, update, history, "
    "delete, delete_all, the batches, users and delete_users. See /mem0/openapi.json."
)


@dataclass
class Refusal:
    detail: str
    code: str


@dataclass
class Done:
    message: str


class NotSupported(errors.JevMemoryError):
    code = "NOT_SUPPORTED"


class KeyAuth(APIKeyHeader):
    """`Authorization: Token KEY` as the platform takes it, or `X-API-Key` as the self-hosted server does."""

    param_name = "Authorization"

    def authenticate(self, request: HttpRequest, key: str | None) -> Access:
        token = request.headers.get("X-API-Key") or (key or "").partition(" ")[2]
        if not token.strip():
            raise errors.Unauthorized("Send an API key as `Authorization: Token KEY` or `X-API-Key: KEY`.")
        return authenticate(token.strip())


def replies(body: Any) -> dict[Any, Any]:
    return {200: body, codes_4xx | {413, 422}: Refusal, 503: Refusal}


def error_reply(error: errors.JevMemoryError) -> HttpResponse:
    if isinstance(error, errors.MethodNotAllowed):
        error = errors.MethodNotAllowed(f"{error} {NOT_SUPPORTED}")
    response = edge.error_reply(error)
    response.content = edge.reply(Refusal(str(error), error.code)).content
    if response.status_code == errors.InvalidInput.status:
        response.status_code = 400
    return response


def query_of(request: HttpRequest) -> dict[str, Any]:
    """The query's parameters. Python's client repeats one to send a list, so a repeat is not one value."""
    return {name: values[0] if len(values) == 1 else values for name, values in request.GET.lists()}


@csrf_exempt
def not_supported(request: HttpRequest) -> HttpResponse:
    return error_reply(NotSupported(NOT_SUPPORTED))
