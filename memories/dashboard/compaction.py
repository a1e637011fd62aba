from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.urls import path

from memories.dashboard.queries.compaction import job_of, recent_runs, shown_of
from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.paging import Paged, page_of
from memories.dashboard.shell import action, changed, go, link, page, parsed, show
from memories.dashboard.snippets import state_from
from memories.models.journal import Activity
from memories.services.curation import runs


@page
def compaction(request: HttpRequest, focus: Focus) -> HttpResponse:
    recent = page_of(recent_runs(focus), parsed(Paged, request.GET).page)
    return show(request, focus, "compaction.html", page=recent)


@page
def run(request: HttpRequest, focus: Focus, run_id: UUID) -> HttpResponse:
    found = runs.find_run(focus.access, run_id)
    job = job_of(found)
    if found.is_working and job is None:
        found = runs.find_run(focus.access, run_id)  # it may have finished between the two reads
    return show(
        request,
        focus,
        "run.html",
        run=found,
        job=job,
        can_undo=Activity.objects.filter(pk=run_id, is_undone=False).exists(),
        rows=shown_of(found),
        unshown=max(0, len(found.proposals) - runs.MOST_SHOWN),
        is_open=found.stage == runs.Stage.PROPOSED and not focus.access.read_only,
    )


@action
def start(request: HttpRequest, focus: Focus) -> HttpResponse:
    state = request.POST.get("state", "").strip()
    started = runs.start(focus.access, request.POST.get("user_id"), state_from(state) if state else None)
    return go(request, link(focus, "run", started.pk))


@action
def apply(request: HttpRequest, focus: Focus, run_id: UUID) -> HttpResponse:
    runs.apply(focus.access, run_id, request.POST.getlist("ids"), unshown_too="unshown" in request.POST)
    return changed(HttpResponse(status=204))


urlpatterns = [
    path("compaction/", compaction, name="compaction"),
    path("compaction/start/", start, name="start-run"),
    path("compaction/<uuid:run_id>/", run, name="run"),
    path("compaction/<uuid:run_id>/apply/", apply, name="apply-run"),
]
