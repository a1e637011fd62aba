"""Thresholds, and the corrections that teach the write gate."""

from typing import Annotated, Literal

from django.http import HttpRequest, HttpResponse
from django.urls import path
from pydantic import Field

from memories.dashboard import charts
from memories.dashboard.queries import tuning
from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.paging import Paged, page_of
from memories.dashboard.shell import action, done, page, parsed, show
from memories.search import MIN_SCORE
from memories.services.base.inputs import Input, PositiveCount
from memories.services.curation import settings
from memories.services.store.corrections import corrections_of, withdraw_correction


class Trial(Input):
    score: Literal["durability", "eviction"]
    value: Annotated[float, Field(gt=0, le=1)]


class Named(Paged):
    id: PositiveCount | None = None


@page
def thresholds(request: HttpRequest, focus: Focus) -> HttpResponse:
    histograms = {score: charts.histogram(Focus(focus.access), score) for score in settings.THRESHOLDS}
    return show(request, focus, "thresholds.html", charts=histograms, floor=MIN_SCORE)


@page
def flips(request: HttpRequest, focus: Focus) -> HttpResponse:
    trial, whole_space = parsed(Trial, request.GET), Focus(focus.access)
    found = tuning.flips(whole_space, trial.score, trial.value)
    everything = charts.scored_link(whole_space, trial.score, found.low, found.high, found.status)
    return show(request, focus, "parts/flips.html", flips=found, score=trial.score, everything=everything)


@action
def save_threshold(request: HttpRequest, focus: Focus) -> HttpResponse:
    trial = parsed(Trial, request.POST)
    settings.save_settings(focus.access, {settings.THRESHOLDS[trial.score]: trial.value})
    return done(request, "Saved. It applies to new verdicts.")


@action
def save_settings(request: HttpRequest, focus: Focus) -> HttpResponse:
    settings.save_settings(focus.access, request.POST.dict())
    return done(request, "Saved.")


@page
def corrections(request: HttpRequest, focus: Focus) -> HttpResponse:
    """Those of every user, since each one moves the gate for the whole space."""
    query = parsed(Named, request.GET)
    rows = corrections_of(focus.access).select_related("memory__owner")
    found = page_of(rows.filter(pk=query.id) if query.id else rows, query.page)
    return show(request, focus, "corrections.html", page=found, named=query.id)


@action
def withdraw(request: HttpRequest, focus: Focus, correction_id: int) -> HttpResponse:
    withdraw_correction(focus.access, correction_id)
    return done(request, f"Withdrew correction #{correction_id}.")


urlpatterns = [
    path("thresholds/", thresholds, name="thresholds"),
    path("thresholds/flips/", flips, name="flips"),
    path("thresholds/save/", save_threshold, name="save-threshold"),
    path("thresholds/settings/", save_settings, name="save-settings"),
    path("corrections/", corrections, name="corrections"),
    path("corrections/<int:correction_id>/withdraw/", withdraw, name="withdraw"),
]
