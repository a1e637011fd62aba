import re
import secrets
import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.urls import resolve

from jevmemory_site import logs
from memories.services.base.telemetry import metrics

Handler = Callable[[HttpRequest], HttpResponseBase]

CALLERS_REQUEST_ID = re.compile(r"[-\w.=]{1,64}", re.ASCII)
METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}


def is_for_programs(request: HttpRequest) -> bool:
    path = request.path_info
    return path == "/healthz" or (path.startswith(("/api/", "/v1/", "/mem0/")) and path != "/api/v1/docs")


def observed(get_response: Handler) -> Handler:
    """Give each request an id, a line in the log and a place in its space's metrics."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        started = time.perf_counter()
        given = request.META.get("HTTP_X_REQUEST_ID", "")
        request_id = given if CALLERS_REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        logs.request_id.set(request_id)
        response = get_response(request)
        response["X-Request-ID"] = request_id
        ms, endpoint = (time.perf_counter() - started) * 1000, _endpoint(request)
        space = getattr(getattr(request, "auth", None), "space", None)
        logs.note_request(endpoint, response.status_code, ms, space and space.name)
        if space:
            metrics.observe(space, endpoint, response.status_code, ms)
        return response

    return middleware


def _endpoint(request: HttpRequest) -> str:
    """The route's pattern, because a path holds ids of the caller's choosing."""
    method = request.method if request.method in METHODS else "OTHER"
    return f"{method} /{request.resolver_match.route}" if request.resolver_match else f"{method} (no route)"


def api_shortcut(get_response: Handler) -> Handler:
    """Call the API's views directly. They use keys, so the pages' middleware would only cost time."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not is_for_programs(request):
            return get_response(request)
        request.get_host()  # refuses a host that is not allowed
        match = request.resolver_match = resolve(request.path_info)
        return match.func(request, *match.args, **match.kwargs)

    return middleware


def address_from_proxy(get_response: Handler) -> Handler:
    """Logins are throttled by address, and behind a proxy everyone would share one."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if forwarded := request.META.get("HTTP_X_FORWARDED_FOR"):
            # Only the last entry is the proxy's own word.
            request.META["REMOTE_ADDR"] = forwarded.rpartition(",")[2].strip()
        return get_response(request)

    return middleware
