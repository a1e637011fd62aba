from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.urls import path

from memories import limits
from memories.dashboard import snippets
from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.paging import Paged, page_of
from memories.dashboard.shell import action, changed, done, given, page, parsed, show
from memories.services.base.keys import KeyRequest, create_key, revoke_key
from memories.services.curation.bulk import names_from


@page
def keys(request: HttpRequest, focus: Focus) -> HttpResponse:
    rows = focus.space.keys.order_by(F("revoked_at").desc(nulls_first=True), "-pk")
    members = focus.space.memberships.select_related("user").order_by("role", "pk")
    return show(
        request,
        focus,
        "keys.html",
        page=page_of(rows, parsed(Paged, request.GET).page),
        members=[member for member in members if member.user.is_active],
        most_requests=limits.REQUESTS_PER_SECOND,
    )


@action
def create(request: HttpRequest, focus: Focus) -> HttpResponse:
    wanted = KeyRequest.parse(
        granted_users=names_from(request.POST.get("granted_users", "")),
        user_id=focus.typed_user(request.POST.get("user_id", "")),
        **given(request.POST, ["name", "read_only", "rate_limit"]),
    )
    key = create_key(focus.access, wanted)
    user = {"user_id": wanted.user_id or snippets.FIRST_FACT["user_id"]}
    endpoint, body = (
        ("select", {"state": "Plan my dinner"}) if wanted.read_only else ("memories", snippets.FIRST_FACT)
    )
    curl = snippets.curl(request, endpoint, body | user, key)
    return changed(show(request, focus, "parts/new_key.html", key=key, curl=curl))


@action
def revoke(request: HttpRequest, focus: Focus, prefix: str) -> HttpResponse:
    revoke_key(focus.access, prefix)
    return done(request, "Revoked the key.")


urlpatterns = [
    path("keys/", keys, name="keys"),
    path("keys/create/", create, name="create-key"),
    path("keys/<slug:prefix>/revoke/", revoke, name="revoke-key"),
]
