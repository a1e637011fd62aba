"""What every endpoint shares: the key, JSON in and out, and the shape of an error."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

import orjson
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.db import DatabaseError, InterfaceError
from django.db.transaction import non_atomic_requests
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.parser import Parser
from ninja.responses import codes_4xx
from ninja.security import HttpBearer

from memories import cores, errors, limits
from memories.json_size import check_value_count
from memories.services.base.access import Access
from memories.services.base.inputs import describe
from memories.services.base.keys import authenticate
from memories.services.base.waiting import release_connection
from memories.services.store.snapshot import to_json

logger = logging.getLogger(__name__)

Refuse = Callable[[errors.JevMemoryError], HttpResponse]

# In the WSGI environment, from a server that can tell: a function that is true once the caller has left.
HAS_HUNG_UP = "jevmemory.has_hung_up"


class Request(HttpRequest):
    auth: Access


@dataclass
class ErrorDetail:
    code: str
    message: str


@dataclass
class Error:
    error: ErrorDetail


class KeyAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Access:
        return authenticate(token.strip())


class BodyParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        check_value_count(request.body)
        return orjson.loads(request.body)


def replies(body: Any, status: int = 200) -> dict[Any, Any]:
    """An endpoint's `response`, for the OpenAPI description."""
    return {status: body, codes_4xx | {413, 422}: Error, 503: Error}


def reply(body: Any, status: int = 200) -> HttpResponse:
    """Services return dataclasses that are already valid, so they skip ninja's slower second pass."""
    return HttpResponse(to_json(body), status=status, content_type="application/json")


def query_of(request: HttpRequest, *lists: str) -> dict[str, Any]:
    """Every query parameter, for a service to check. Ninja would drop a misspelt one in silence."""
    return {name: values if name in lists else values[-1] for name, values in request.GET.lists()}


def error_reply(error: errors.JevMemoryError) -> HttpResponse:
    response = reply(Error(ErrorDetail(error.code, str(error))), error.status)
    if error.retry_after:
        response["Retry-After"] = error.retry_after
    if isinstance(error, errors.Unauthorized):
        response["WWW-Authenticate"] = "Bearer"
    return response


@csrf_exempt
def no_such_endpoint(request: HttpRequest) -> HttpResponse:
    return error_reply(errors.NotFound("No such endpoint. See /api/v1/docs."))


def as_endpoint(
    view: Callable[..., HttpResponse], refuse: Refuse = error_reply
) -> Callable[..., HttpResponse]:
    """Shape ninja's plain-text 405 like our errors, and keep a host's ATOMIC_REQUESTS off the gates."""

    @non_atomic_requests
    @wraps(view)
    def endpoint(request: HttpRequest, **path: Any) -> HttpResponse:
        with cores.doing(_work_of(request)):
            response = view(request, **path)
        if response.status_code != errors.MethodNotAllowed.status:
            return response
        refusal = refuse(errors.MethodNotAllowed(f"This endpoint takes {response['Allow']}."))
        refusal["Allow"] = response["Allow"]
        return refusal

    return endpoint


def _work_of(request: Any) -> cores.Work:
    work = cores.Work(lambda: request.auth.space.pk, is_request=True, before_waiting=release_connection)
    # Forgetting is finished whatever it takes.
    if request.method != "DELETE":
        work.is_abandoned = request.META.get(HAS_HUNG_UP, work.is_abandoned)
        # An import has limits of its own, and stores as it goes.
        work.most_runs = math.inf if request.resolver_match.url_name == "import_file" else limits.MODEL_RUNS
    return work


def answer_errors(api: NinjaAPI, refuse: Refuse = error_reply) -> None:
    kinds = (errors.JevMemoryError, HttpError, ValidationError, RequestDataTooBig, TooManyFieldsSent)
    for kind in (*kinds, DatabaseError, InterfaceError):
        api.add_exception_handler(kind, lambda request, error: refuse(_named(error)))


def _named(error: Any) -> errors.JevMemoryError:
    match error:
        case errors.JevMemoryError():
            return error
        case AuthenticationError():
            return errors.Unauthorized("Send an API key as `Authorization: Bearer KEY`.")
        case ValidationError():
            # A place starts with where it was sent and, for a body, the name of the view's argument.
            faults = ({**f, "loc": f["loc"][2 if f["loc"][0] == "body" else 1 :]} for f in error.errors)
            return errors.InvalidInput(describe(faults))
        case HttpError(__cause__=errors.JevMemoryError() as refusal):
            return refusal
        case HttpError():
            cause = getattr(error.__cause__, "msg", error.message)
            return errors.InvalidInput(f"The body is not valid JSON in UTF-8: {cause}.")
        case RequestDataTooBig():
            return errors.LimitExceeded(f"A request may be at most {limits.REQUEST_BYTES // 2**20} MB.")
        case TooManyFieldsSent():
            return errors.InvalidInput("Too many query parameters.")
    logger.error("The database failed", exc_info=error)
    return errors.DatabaseUnavailable()
