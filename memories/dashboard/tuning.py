"""Thresholds, and the corrections that teach the write gate."""

from typing import Annotated, Literal

from django.http import HttpRequest, HttpResponse
from django.urls import path
from pydantic import Field

from memories.dashboard import charts
from memories.dashboard.queries import tuning
from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.paging import Paged, page_of
from memories.dashboard.shell import action, ask, done, page, parsed, show, undo_link
from memories.search import MIN_SCORE
from memories.services.base.inputs import Input, PositiveCount
from memories.services.curation import actions, settings
from memories.services.curation.choice import counted
from memories.services.store.corrections import corrections_of


class Trial(Input):
    score: Literal["durability", "eviction"]
    value: Annotated[float, Field(gt=0, le=1)]


class CorrectionQuery(Paged):
    id: PositiveCount | None = None


@page
def thresholds(request: HttpRequest, focus: Focus) -> HttpResponse:
    histograms = {score: charts.histogram(Focus(focus.access), score) for score in settings.THRESHOLDS}
    saved = {name: getattr(focus.space, name) for name in settings.SETTINGS}
    return show(request, focus, "thresholds.html", charts=histograms, saved=saved, floor=MIN_SCORE)


@page
def flips(request: HttpRequest, focus: Focus) -> HttpResponse:
    trial, whole_space = parsed(Trial, request.GET), Focus(focus.access)
    found = tuning.flips(whole_space, trial.score, trial.value)
    everything = charts.scored_link(whole_space, trial.score, found.low, found.high, found.status, flips=True)
    return show(request, focus, "parts/flips.html", flips=found, score=trial.score, everything=everything)


@action
def save_settings(request: HttpRequest, focus: Focus) -> HttpResponse:
    """Only what the person changed, so that an old tab does not undo a colleague's change."""
    form = request.POST
    values = settings.parse_settings(
        {name: form[name] for name in form if form[name] != form.get(f"was_{name}")}
    )
    lost = settings.lost_to_retention(focus.space, values.get("retention_days"))
    if lost.ids and form.get("confirmed") != lost.fingerprint:
        question = (
            f"This retention deletes {counted(len(lost.ids), 'conversation')} within a minute. Save it?"
        )
        return ask(request, focus, lost, question=question, effects=[settings.FACTS_STAY])
    activity_id = settings.save_settings(focus.access, values)
    message = "Saved. It applies from now on." if activity_id else "Nothing was changed."
    return done(request, message, undo=undo_link(focus, activity_id))


@page
def corrections(request: HttpRequest, focus: Focus) -> HttpResponse:
    """Those of every user, since each one moves the gate for the whole space."""
    query = parsed(CorrectionQuery, request.GET)
    rows = corrections_of(focus.access).select_related("memory__owner")
    found = page_of(rows.filter(pk=query.id) if query.id else rows, query.page)
    return show(request, focus, "corrections.html", page=found, named=query.id)


@action
def withdraw(request: HttpRequest, focus: Focus, correction_id: int) -> HttpResponse:
    activity_id = actions.withdraw_correction(focus.access, correction_id)
    return done(request, f"Withdrew correction #{correction_id}.", undo=undo_link(focus, activity_id))


urlpatterns = [
    path("thresholds/", thresholds, name="thresholds"),
    path("thresholds/flips/", flips, name="flips"),
    path("thresholds/settings/", save_settings, name="save-settings"),
    path("corrections/", corrections, name="corrections"),
    path("corrections/<int:correction_id>/withdraw/", withdraw, name="withdraw"),
]
