"""Changing facts: adding, editing, and acting on one or many."""

from collections.abc import Callable
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils import timezone
from django_htmx.http import trigger_client_event

from memories.dashboard.queries import browsing
from memories.dashboard.queries.focus import Focus
from memories.dashboard.shell import action, ask, changed, done, given, link, parsed, show, toast, undo_link
from memories.dashboard.snippets import typed
from memories.errors import Conflict, InvalidInput
from memories.services.base.inputs import Count, Input, Moment
from memories.services.curation import actions
from memories.services.curation.bulk import BulkAction, apply_action, names_from
from memories.services.curation.choice import (
    Choice,
    choose,
    choose_to_forget,
    counted,
    effects_of,
    examples_of,
)


class Ticked(Input):
    ids: list[UUID]
    all_matching_at: Moment | None = None  # when the page was loaded, if "all that match" is ticked
    total: Count | None = None  # how many matched then
    asked_at: Moment | None = None  # when a confirmation was shown


@action
def act(request: HttpRequest, focus: Focus) -> HttpResponse:
    """Acts on the fact named by `only`, else on all that match the address, else on the ticked ones."""
    form, now = request.POST, timezone.now()
    values = given(form, ["do", "expires_at", "kind", "scope", "speaker"])
    wanted = BulkAction.parse(tags=names_from(form.get("tags", "")), **values)
    if "only" in form:
        ticked = Ticked.parse(ids=[form["only"]], **given(form, ["asked_at"]))
    else:
        ticked = Ticked.parse(
            ids=form.getlist("ids"), **given(form, ["all_matching_at", "total", "asked_at"])
        )
    choice = _choice(request, focus, ticked, choose_to_forget if "ask" in form else choose)
    if "ask" in form and form.get("confirmed") != choice.fingerprint:
        if ticked.asked_at:
            choice = _choice(request, focus, ticked.model_copy(update={"asked_at": None}), choose_to_forget)
        return ask(
            request,
            focus,
            choice,
            question=f"Forget {counted(len(choice.ids), 'fact')}? {_left_out(ticked, choice)}",
            effects=effects_of(wanted.do, choice),
            examples=examples_of(choice),
            asked_at=now.isoformat(),
        )
    message, activity_id = apply_action(focus.access, wanted, choice.ids)
    message = f"{message} {_left_out(ticked, choice)}".strip()
    next_page = link(focus, "facts") if "leave" in form else ""
    return done(request, message, undo=undo_link(focus, activity_id), to=next_page)


def _choice(request: HttpRequest, focus: Focus, ticked: Ticked, chooser: Callable[..., Choice]) -> Choice:
    if ticked.all_matching_at:
        matching, _ = browsing.matching(focus, parsed(browsing.Browse, request.GET))
        choice = chooser(matching, ticked.all_matching_at)
        if ticked.total is not None and len(choice.ids) > ticked.total:
            raise Conflict("More facts match than this page showed, so nothing was done. Reload it.")
    elif ticked.ids:
        choice = chooser(focus.access.memories().filter(id__in=ticked.ids), ticked.asked_at)
    else:
        raise InvalidInput("Tick some facts first.")
    if not choice.ids and not ticked.asked_at:
        raise Conflict("Those facts have changed or gone since this page was loaded. Reload it.")
    return choice


def _left_out(ticked: Ticked, choice: Choice) -> str:
    shown = (ticked.total or 0) if ticked.all_matching_at else len(set(ticked.ids))
    missing = shown - len(choice.ids)
    return (
        f"Left out {counted(missing, 'fact')} that changed since the page was loaded." if missing > 0 else ""
    )


@action
def add(request: HttpRequest, focus: Focus) -> HttpResponse:
    form = request.POST
    result, activity_id = actions.add(
        focus.access,
        typed(form.get("text", "")),
        tags=names_from(form.get("tags", "")),
        user_id=focus.typed_user(form.get("user_id", "")),
        **given(form, ["key", "pin", "force", "lead_in", "speaker", "kind", "scope"]),
    )
    undo = undo_link(focus, activity_id)
    response = changed(
        show(request, focus, "parts/verdict.html", result=result, undo=undo, act=link(focus, "act"))
    )
    return (
        trigger_client_event(toast(response, "Added a fact.", undo), "stored") if result.stored else response
    )


@action
def edit(request: HttpRequest, focus: Focus, memory_id: UUID) -> HttpResponse:
    fields = {
        name: typed(request.POST[name]) for name in actions.Revision.model_fields if name in request.POST
    }
    version, activity_id = actions.edit(focus.access, memory_id, **fields)
    message = "Saved as a new version." if activity_id else "Nothing was changed."
    return done(request, message, undo=undo_link(focus, activity_id), to=link(focus, "fact", version.id))


urlpatterns = [
    path("facts/act/", act, name="act"),
    path("facts/add/", add, name="add"),
    path("facts/<uuid:memory_id>/edit/", edit, name="edit"),
]
