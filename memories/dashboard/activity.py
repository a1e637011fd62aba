"""Who did what, and undoing it."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.urls import path

from memories.dashboard.queries.activity import changes_in, recent_activities
from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.paging import Paged, page_of
from memories.dashboard.shell import action, done, link, page, parsed, show
from memories.services.curation.activity import find_activity
from memories.services.curation.bulk import summary
from memories.services.curation.undo import undo


@page
def activities(request: HttpRequest, focus: Focus) -> HttpResponse:
    found = page_of(recent_activities(focus), parsed(Paged, request.GET).page)
    return show(request, focus, "activity.html", page=found)


@page
def activity(request: HttpRequest, focus: Focus, activity_id: UUID) -> HttpResponse:
    found = find_activity(focus.access, activity_id)
    effects = page_of(
        found.effects.select_related("memory__owner").order_by("pk"), parsed(Paged, request.GET).page
    )
    rows = [(effect.memory, changes_in(effect)) for effect in effects.items]
    return show(request, focus, "effects.html", activity=found, page=effects, rows=rows)


@action
def undo_activity(request: HttpRequest, focus: Focus, activity_id: UUID) -> HttpResponse:
    applied = undo(focus.access, activity_id)
    message = summary("Undone for", applied) if applied.changed or applied.refusals else "Undone."
    # The page of a fact that the undo has removed cannot be shown again.
    shown = request.headers.get("HX-Current-URL", "")
    is_gone = any(f"/facts/{id_}/" in shown for id_ in applied.removed)
    return done(request, message, to=link(focus, "facts") if is_gone else "")


urlpatterns = [
    path("activity/", activities, name="activity"),
    path("activity/<uuid:activity_id>/", activity, name="effects"),
    path("activity/<uuid:activity_id>/undo/", undo_activity, name="undo"),
]
