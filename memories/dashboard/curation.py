"""Changing facts: adding, editing, acting on one or many, and undoing."""

from functools import partial
from typing import Literal
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import pluralize
from django.urls import path

from memories.dashboard.shell import action, changed, done, given, link, parsed, show, undo_link
from memories.dashboard.snippets import names_from, typed
from memories.errors import Conflict, InvalidInput
from memories.models import Status
from memories.services import editing
from memories.services.console import actions, browsing
from memories.services.console.focus import Focus
from memories.services.console.undo import undo
from memories.services.curation import Applied, Step, apply_to_all
from memories.services.forgetting import forget_all
from memories.services.inputs import Input, Moment, Tags

DONE = {
    "pin": "Pinned",
    "unpin": "Unpinned",
    "evict": "Evicted",
    "restore": "Restored",
    "store": "Stored",
    "reject": "Rejected",
    "tag": "Tagged",
    "expire": "Set the expiry of",
}


class Order(Input):
    do: Literal["pin", "unpin", "evict", "restore", "store", "reject", "tag", "expire", "forget"]
    ids: list[UUID]
    everything: Moment | None = None  # that matched at this time
    tags: Tags
    expires_at: Moment | None = None

    @property
    def step(self) -> Step:
        steps: dict[str, Step] = {
            "pin": partial(editing.set_pinned, pinned=True),
            "unpin": partial(editing.set_pinned, pinned=False),
            "evict": editing.evict,
            "restore": partial(actions.restore_if, status=Status.EVICTED),
            "store": partial(actions.restore_if, status=Status.REJECTED),
            "reject": editing.reject,
            "tag": partial(editing.add_tags, tags=self.tags),
            "expire": partial(editing.set_expiry, expires_at=self.expires_at),
        }
        return steps[self.do]


@action
def act(request: HttpRequest, focus: Focus) -> HttpResponse:
    """On the fact named by `only`, else on everything that matches the address, else on the ticked `ids`."""
    form = request.POST
    order = Order.parse(
        ids=form.getlist("only") or form.getlist("ids"),
        tags=names_from(form.get("tags", "")),
        **given(form, ["do", "expires_at"] if "only" in form else ["do", "expires_at", "everything"]),
    )
    ids = order.ids
    if order.everything:
        ids = browsing.matching_ids(focus, parsed(browsing.Browse, request.GET), order.everything)
    if not ids:
        raise InvalidInput("Tick some facts first.")
    if order.do == "forget":
        count = forget_all(focus.access, ids)
        return done(request, f"Forgot {_facts(count)}.", to=link(focus, "facts") if "leave" in form else "")
    applied = apply_to_all(focus.access, ids, order.step)
    undoing = undo_link(focus, applied.change_id) if applied.changed else ""
    return done(request, summary(DONE[order.do], applied), undo=undoing)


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


def summary(verb: str, applied: Applied) -> str:
    """Raises when every fact refused, so that it shows as a failure."""
    refusals = [f"Skipped {count:,}: {reason}" for reason, count in applied.refusals.items()]
    if refusals and not applied.changed:
        raise Conflict(" ".join(applied.refusals))
    return " ".join([f"{verb} {_facts(applied.changed)}.", *refusals])


def _facts(count: int) -> str:
    return f"{count:,} fact{pluralize(count)}"


urlpatterns = [
    path("facts/act/", act, name="act"),
    path("facts/add/", add, name="add"),
    path("facts/<uuid:memory_id>/edit/", edit, name="edit"),
    path("undo/<uuid:change_id>/", undo_change, name="undo"),
]
