"""The page on which a person sees their own memory. It has no login: each request carries a link's token."""

from functools import wraps
from typing import Any, Literal
from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST, require_safe

from memories import limits
from memories.dashboard.queries import beliefs
from memories.dashboard.queries.paging import Paged
from memories.dashboard.shell import View, guarded, is_htmx, parsed
from memories.dashboard.snippets import typed
from memories.errors import InvalidInput, JevMemoryError
from memories.models import Kind, Status
from memories.services.base.access import Access
from memories.services.base.inputs import Phrase
from memories.services.base.personal_links import LinkExpired, open_token
from memories.services.curation import actions
from memories.services.curation.bulk import BulkAction, apply_action
from memories.services.curation.plain_words import in_plain_words
from memories.services.curation.users import erase_user
from memories.services.store.reading import find_memory
from memories.services.transfer.own_data import export_own_data

TABS = {Status.ACTIVE: "In use", Status.EVICTED: "No longer used", Status.REJECTED: "Not used"}
SHOWN_FIRST = {Kind.SAFETY: "Health and safety", Kind.RULE: "How to treat you"}


class Showing(Paged):
    status: Literal["active", "evicted", "rejected"] = "active"
    q: Phrase = ""


def private(view: View) -> View:
    @wraps(view)
    def with_headers(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        response = view(request, **kwargs)
        response["Referrer-Policy"], response["X-Robots-Tag"] = "no-referrer", "noindex"
        return response

    # No cookie admits these requests, so another site has nothing to forge one with.
    return guarded(csrf_exempt(with_headers))


def linked(view: View) -> View:
    """Call `view(request, access, ...)` for the user whose token was posted, and present named errors."""

    @wraps(view)
    def with_access(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        try:
            return view(request, open_token(request.POST.get("token", "")), **kwargs)
        except JevMemoryError as error:
            template = "failure.html" if is_htmx(request) else "page.html"
            context = {"error": in_plain_words(error), "is_over": isinstance(error, LinkExpired)}
            return render(request, f"memories/personal/{template}", context, status=error.status)

    return private(require_POST(with_access))


@private
@require_safe
def page(request: HttpRequest) -> HttpResponse:
    """The same for everyone. Its script posts the token that follows "#" in the address."""
    return render(request, "memories/personal/page.html")


@linked
def remembered(request: HttpRequest, access: Access) -> HttpResponse:
    return _remembered(request, access)


@linked
def correct(request: HttpRequest, access: Access, memory_id: UUID) -> HttpResponse:
    text = typed(request.POST.get("text", ""))
    if not text.strip():
        raise InvalidInput("Write what is true instead, or choose Forget.")
    _, activity_id = actions.edit(access, memory_id, text=text)
    if activity_id is None:
        return _remembered(request, access, "Nothing was changed.")
    return _remembered(request, access, f"Corrected. The earlier wording is under “{TABS[Status.EVICTED]}”.")


@linked
def forget(request: HttpRequest, access: Access, memory_id: UUID) -> HttpResponse:
    apply_action(access, BulkAction(do="forget"), [find_memory(access, memory_id).id])
    return _remembered(request, access, "Forgotten.")


@linked
def download(request: HttpRequest, access: Access) -> HttpResponseBase:
    return export_own_data(access).as_download()


@linked
def erase(request: HttpRequest, access: Access) -> HttpResponse:
    return render(request, "memories/personal/erased.html", {"went": erase_user(access)})


def _remembered(request: HttpRequest, access: Access, message: str = "") -> HttpResponse:
    showing, owner = parsed(Showing, request.POST), access.find_owner(None)
    if owner is None:
        raise LinkExpired
    groups = {}
    if showing.status == Status.ACTIVE and not showing.q:
        groups = {title: beliefs.of_kind(owner, kind).facts for kind, title in SHOWN_FIRST.items()}
    first = [memory for group in groups.values() for memory in group]
    rest = beliefs.newest_first(owner, showing.status, showing.page, words=showing.q, without=first)
    groups = groups if showing.page == 1 else {}
    groups["Everything else" if first else TABS[Status(showing.status)]] = rest.items
    counts = beliefs.counts_by_status(owner)
    tabs = [status for status in TABS if counts[status] or status in (Status.ACTIVE, showing.status)]
    context = {
        "user_id": owner.user_id,
        "showing": showing,
        "tabs": [(status.value, TABS[status], counts[status]) for status in tabs],
        "groups": [(title, group) for title, group in groups.items() if group],
        "page": rest,
        "total": sum(counts.values()),
        "conversations": owner.conversations.count(),
        "longest": limits.FACT_CHARACTERS,
        "message": message,
    }
    return render(request, "memories/personal/remembered.html", context)


urlpatterns = [
    path("me/", page, name="personal"),
    path("me/facts/", remembered, name="personal-facts"),
    path("me/facts/<uuid:memory_id>/correct/", correct, name="personal-correct"),
    path("me/facts/<uuid:memory_id>/forget/", forget, name="personal-forget"),
    path("me/download/", download, name="personal-download"),
    path("me/erase/", erase, name="personal-erase"),
]
