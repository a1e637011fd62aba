"""Changing facts: adding, editing, and acting on one or many."""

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
from memories.services.curation.choice import Choice, choose, counted, effects_of, examples_of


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
    choice = _choice(request, focus, ticked, ticked.asked_at)
    if "ask" in form and form.get("confirmed") != choice.fingerprint:
        current = _choice(request, focus, ticked, None)
        return ask(
            request,
            focus,
            current,
            question=f"Forget {counted(len(current.ids), 'fact')}? {_left_out(ticked, current)}",
            effects=effects_of(wanted.do, current),
            examples=examples_of(current),
            asked_at=now.isoformat(),
        )
    message, activity_id = apply_action(focus.access, wanted, choice.ids)
    message = f"{message} {_left_out(ticked, choice)}".strip()
    next_page = link(focus, "facts") if "leave" in form else ""
    return done(request, message, undo=undo_link(focus, activity_id), to=next_page)


def _choice(request: HttpRequest, focus: Focus, ticked: Ticked, asked_at: Moment | None) -> Choice:
    if not ticked.all_matching_at:
        if not ticked.ids:
            raise InvalidInput("Tick some facts first.")
        choice = choose(focus.access.memories().filter(id__in=ticked.ids), asked_at)
    else:
        choice = choose(
            browsing.matching(focus, parsed(browsing.Browse, request.GET))[0], ticked.all_matching_at
        )
        if ticked.total is not None and len(choice.ids) > ticked.total:
            raise Conflict("More facts match than this page showed, so nothing was done. Reload it.")
    if not choice.ids and not asked_at:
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
