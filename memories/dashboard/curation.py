"""Changing facts: adding, editing, acting on one or many, and undoing."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.urls import path

from memories.dashboard.queries import browsing
from memories.dashboard.queries.focus import Focus
from memories.dashboard.shell import action, changed, done, given, link, parsed, show, undo_link
from memories.dashboard.snippets import typed
from memories.errors import InvalidInput
from memories.services.base.inputs import Input, Moment
from memories.services.curation import actions
from memories.services.curation.bulk import BulkAction, apply_action, names_from, summary
from memories.services.curation.undo import undo


class Ticked(Input):
    ids: list[UUID]
    all_matching_at: Moment | None = None  # when the page was loaded, if "all that match" is ticked


@action
def act(request: HttpRequest, focus: Focus) -> HttpResponse:
    form = request.POST
    wanted = BulkAction.parse(tags=names_from(form.get("tags", "")), **given(form, ["do", "expires_at"]))
    ids = _chosen(request, focus)
    if not ids:
        raise InvalidInput("Tick some facts first.")
    message, change_id = apply_action(focus.access, wanted, ids)
    next_page = link(focus, "facts") if "leave" in form else ""
    return done(request, message, undo=undo_link(focus, change_id), to=next_page)


def _chosen(request: HttpRequest, focus: Focus) -> list[UUID]:
    """The fact named by `only`, else all that match the filters in the address, else the ticked ones."""
    form = request.POST
    if "only" in form:
        return Ticked.parse(ids=[form["only"]]).ids
    ticked = Ticked.parse(ids=form.getlist("ids"), **given(form, ["all_matching_at"]))
    if ticked.all_matching_at:
        return browsing.matching_ids(focus, parsed(browsing.Browse, request.GET), ticked.all_matching_at)
    return ticked.ids


@action
def undo_change(request: HttpRequest, focus: Focus, change_id: UUID) -> HttpResponse:
    return done(request, summary("Undone for", undo(focus.access, change_id)))


@action
def add(request: HttpRequest, focus: Focus) -> HttpResponse:
    form = request.POST
    result, change_id = actions.add(
        focus.access,
        typed(form.get("text", "")),
        tags=names_from(form.get("tags", "")),
        **given(form, ["user_id", "key", "pin", "force"]),
    )
    context = {"result": result, "undo": undo_link(focus, change_id), "act": link(focus, "act")}
    return changed(show(request, focus, "parts/verdict.html", **context))


@action
def edit(request: HttpRequest, focus: Focus, memory_id: UUID) -> HttpResponse:
    version, change_id = actions.edit(focus.access, memory_id, typed(request.POST.get("text", "")))
    message = "Saved as a new version." if change_id else "The text is unchanged."
    return done(request, message, undo=undo_link(focus, change_id), to=link(focus, "fact", version.id))


urlpatterns = [
    path("facts/act/", act, name="act"),
    path("facts/add/", add, name="add"),
    path("facts/<uuid:memory_id>/edit/", edit, name="edit"),
    path("undo/<uuid:change_id>/", undo_change, name="undo"),
]
