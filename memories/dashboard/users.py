"""The space's users, and what is believed about the one in focus."""

from django.http import HttpRequest, HttpResponse
from django.urls import path

from memories.dashboard.queries import beliefs
from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.paging import Paged
from memories.dashboard.queries.users import MOST_SCOPES, list_users, scopes_of, timeline_of
from memories.dashboard.shell import action, done, link, page, parsed, show
from memories.errors import NotFound
from memories.models import Kind
from memories.services.base.inputs import Phrase
from memories.services.base.keys import keys_bound_to
from memories.services.curation.users import erase_user

FACTS_SHOWN = 12
CONVERSATIONS_SHOWN = 6


class UserSearch(Paged):
    q: Phrase = ""


@page
def users(request: HttpRequest, focus: Focus) -> HttpResponse:
    query = parsed(UserSearch, request.GET)
    if focus.user_id:
        return _one_user(request, focus, query.page)
    words = query.q.strip()
    listed = list_users(focus, words, query.page)
    return show(request, focus, "users/list.html", q=words, page=listed, total=focus.users(words).count())


def _one_user(request: HttpRequest, focus: Focus, timeline_page: int) -> HttpResponse:
    owner = focus.owner
    if owner is None:
        raise NotFound("Nothing is stored for this user.")
    counts, scopes = beliefs.counts_by_status(owner), scopes_of(owner)
    return show(
        request,
        focus,
        "users/one.html",
        owner=owner,
        counts=counts,
        held=sum(counts.values()),
        safety=beliefs.of_kind(owner, Kind.SAFETY, FACTS_SHOWN),
        rules=beliefs.of_kind(owner, Kind.RULE, FACTS_SHOWN),
        pins=beliefs.pins(owner, FACTS_SHOWN),
        scopes=scopes[:MOST_SCOPES],
        has_more_scopes=len(scopes) > MOST_SCOPES,
        page=timeline_of(owner, timeline_page),
        conversation_count=owner.conversations.count(),
        conversations=owner.conversations.order_by("-updated_at", "-id")[:CONVERSATIONS_SHOWN],
        key_count=keys_bound_to(focus.space, owner.user_id).filter(revoked_at=None).count(),
    )


@action
def erase(request: HttpRequest, focus: Focus) -> HttpResponse:
    if focus.owner is None:
        raise NotFound("Nothing is stored for this user.")
    went = erase_user(focus.access, focus.user_id)
    return done(request, f"Erased a user, with {went}.", to=link(focus, "users", user=None))


urlpatterns = [
    path("users/", users, name="users"),
    path("erase/", erase, name="erase"),
]
