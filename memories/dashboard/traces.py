from django.http import HttpRequest, HttpResponse
from django.urls import path

from memories.dashboard.shell import page, parsed, show
from memories.dashboard.snippets import state_from
from memories.search import state_text
from memories.services.console import history
from memories.services.console.focus import Focus
from memories.services.console.paging import Paged, page_of

GIST_CHARACTERS = 160


@page
def traces(request: HttpRequest, focus: Focus) -> HttpResponse:
    found = page_of(history.recent_traces(focus), parsed(Paged, request.GET).page)
    rows = [(trace, _gist(trace.state), len(trace.selected.split())) for trace in found.items]
    return show(request, focus, "traces.html", page=found, rows=rows)


@page
def trace(request: HttpRequest, focus: Focus, trace_id: int) -> HttpResponse:
    found = history.find_trace(focus.access, trace_id)
    return show(request, focus, "trace.html", trace=found, scored=history.returned_by(found))


def _gist(state: str) -> str:
    """The last thing said."""
    return state_text(state_from(state)).strip().rpartition("\n")[2][:GIST_CHARACTERS]


urlpatterns = [
    path("traces/", traces, name="traces"),
    path("traces/<int:trace_id>/", trace, name="trace"),
]
