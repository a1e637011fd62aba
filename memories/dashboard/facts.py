"""The facts table, and one fact's page."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils import timezone

from memories.dashboard.queries import browsing, history
from memories.dashboard.queries.browsing import Browse
from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.transcript import page_holding
from memories.dashboard.shell import given, link, page, parsed, show

# Filters that come from links elsewhere, and so have no control of their own.
CARRIED = ["source", "day", "score", "low", "high", "flips"]


@page
def facts(request: HttpRequest, focus: Focus) -> HttpResponse:
    query, seen_at = parsed(Browse, request.GET), timezone.now()
    return show(
        request,
        focus,
        "facts.html",
        query=query,
        listing=browsing.list_facts(focus, query),
        carried=given(request.GET, CARRIED),
        act=link(focus, "act", **given(request.GET, Browse.model_fields)),
        seen_at=seen_at.isoformat(),
        narrowings={name: label for name, (label, _) in browsing.ONLY.items()},
        statuses=["active", "evicted", "rejected", "all"],
        users_by_meaning=browsing.USERS_BY_MEANING,
    )


@page
def fact(request: HttpRequest, focus: Focus, memory_id: UUID) -> HttpResponse:
    story = history.story_of(focus.access, memory_id)
    said = story.message
    return show(
        request,
        focus,
        "fact.html",
        story=story,
        memory=story.memory,
        selects=[(trace, trace.scores[str(memory_id)]) for trace in story.selects],
        transcript=said
        and link(focus, "conversation", said.conversation_id, page=page_holding(said.position)),
        act=link(focus, "act"),
    )


@page
def neighbours(request: HttpRequest, focus: Focus, memory_id: UUID) -> HttpResponse:
    """Apart from the fact's page, because a large index takes a while to load."""
    return show(request, focus, "parts/scored.html", scored=history.neighbours_of(focus.access, memory_id))


urlpatterns = [
    path("facts/", facts, name="facts"),
    path("facts/<uuid:memory_id>/", fact, name="fact"),
    path("facts/<uuid:memory_id>/neighbours/", neighbours, name="neighbours"),
]
