"""What every page shares: the login check, the space and user in focus, headers, toasts and errors."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, TypeVar
from urllib.parse import urlsplit
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme, urlencode
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_protect
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect, reswap, retarget, trigger_client_event

from memories.dashboard.queries.focus import Focus
from memories.errors import JevMemoryError, Unauthorized
from memories.services.base.inputs import Input
from memories.services.curation.choice import CHANGED_MEANWHILE, Choice
from memories.services.curation.plain_words import in_plain_words
from memories.services.curation.review import AlreadySettled

View = Callable[..., HttpResponseBase]
SomeInput = TypeVar("SomeInput", bound=Input)


def guarded(view: View) -> View:
    """Add CSRF protection and strict headers. Middleware would impose them on a host project's pages."""

    @wraps(view)
    def with_headers(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        response = view(request, *args, **kwargs)
        assets = urlsplit(settings.STATIC_URL or "").netloc or "'self'"
        response["Content-Security-Policy"] = (
            f"default-src 'none'; script-src {assets}; style-src {assets}; img-src {assets}; "
            "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        )
        return response

    return never_cache(csrf_protect(with_headers))


def focused(view: View) -> View:
    """Call `view(request, focus, ...)` for a person who is logged in, and present named errors."""

    @wraps(view)
    def with_focus(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        if not request.user.is_authenticated:
            if is_htmx(request):
                return _failure(request, None, Unauthorized("Your login has expired."))
            back = request.get_full_path() if request.method == "GET" else reverse("memories:overview")
            return redirect_to_login(back, reverse("memories:login"))
        focus = None
        try:
            focus = Focus.of_person(request.user, request.GET.get("space"), request.GET.get("user") or None)
            return view(request, focus, **kwargs)
        except JevMemoryError as error:
            return _failure(request, focus, error)

    return guarded(with_focus)


def page(view: View) -> View:
    return require_safe(focused(view))


def read_only_post(view: View) -> View:
    """A POST that changes nothing. It keeps what was typed out of addresses and logs."""
    return require_POST(focused(view))


def action(view: View) -> View:
    """A POST that changes something, and so is refused to viewers."""

    @wraps(view)
    def for_operators(request: HttpRequest, focus: Focus, **kwargs: Any) -> HttpResponseBase:
        focus.access.require_write()
        return view(request, focus, **kwargs)

    return read_only_post(for_operators)


def is_htmx(request: HttpRequest) -> bool:
    return request.headers.get("HX-Request") == "true"


def link(focus: Focus, name: str, /, *args: Any, **query: Any) -> str:
    """The address of a view, in focus. Addresses carry the focus, so two tabs never disturb each other."""
    query = {"space": focus.space.name, "user": focus.user_id, **query}
    query = {key: value for key, value in query.items() if value not in (None, "")}
    return f"{reverse(f'memories:{name}', args=args)}?{urlencode(query)}"


def show(request: HttpRequest, focus: Focus | None, template: str, /, **context: Any) -> HttpResponse:
    can_write = focus is not None and not focus.access.read_only
    shared = {"request": request, "focus": focus, "can_write": can_write}
    return render(request, f"memories/{template}", shared | context)


def given(fields: QueryDict, names: Iterable[str]) -> dict[str, Any]:
    """Those of the named fields that were filled in."""
    return {name: fields[name] for name in names if fields.get(name)}


def parsed(kind: type[SomeInput], fields: QueryDict) -> SomeInput:
    return kind.parse(**given(fields, kind.model_fields))


def done(request: HttpRequest, message: str, *, undo: str = "", to: str = "") -> HttpResponse:
    """Show `message` and refresh the page, or go `to` another. It may go in a cookie, so quote no fact."""
    if is_htmx(request) and not to:
        return toast(changed(HttpResponse(status=204)), message, undo)
    messages.success(request, message, extra_tags=undo)
    return go(request, to or _referrer(request))


def ask(request: HttpRequest, focus: Focus, choice: Choice, **context: Any) -> HttpResponse:
    """Show what would be deleted. "Yes" sends the same form again, with the choice's fingerprint."""
    fields = (pair for pair in request.POST.lists() if pair[0] not in ("confirmed", "asked_at"))
    carried = [(name, value) for name, values in fields for value in values]
    notice = CHANGED_MEANWHILE if "confirmed" in request.POST else ""
    response = show(
        request, focus, "parts/confirm.html", choice=choice, carried=carried, notice=notice, **context
    )
    return reswap(retarget(response, "#asking"), "innerHTML")


def undo_link(focus: Focus, activity_id: UUID | None) -> str:
    return link(focus, "undo", activity_id, user=None) if activity_id else ""


def toast(response: HttpResponse, message: str, undo: str = "") -> HttpResponse:
    return trigger_client_event(response, "toast", {"message": message, "undo": undo})


def changed(response: HttpResponse) -> HttpResponse:
    """Have the page load its content again."""
    return trigger_client_event(response, "changed")


def go(request: HttpRequest, to: str) -> HttpResponse:
    return HttpResponseClientRedirect(to) if is_htmx(request) else HttpResponseRedirect(to)


def _referrer(request: HttpRequest) -> str:
    referrer = request.headers.get("Referer", "")
    is_ours = url_has_allowed_host_and_scheme(referrer, {request.get_host()})
    return referrer if is_ours else reverse("memories:overview")


def _failure(request: HttpRequest, focus: Focus | None, error: JevMemoryError) -> HttpResponse:
    message = in_plain_words(error)
    if is_htmx(request):
        response = HttpResponse(message, status=error.status, content_type="text/plain; charset=utf-8")
        return changed(response) if isinstance(error, AlreadySettled) else response
    response = show(request, focus, "error.html" if focus else "no_space.html", error=error, message=message)
    response.status_code = error.status
    return response
