from django.http import HttpRequest, HttpResponse
from django.urls import path

from memories.dashboard.queries import history
from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.paging import Paged, page_of
from memories.dashboard.shell import page, parsed, show
from memories.dashboard.snippets import state_from
from memories.search import state_text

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
    """The turn being answered: the last of a list of messages, and the end of a long text."""
    parsed_state = state_from(state)
    text = " ".join(state_text(parsed_state[-1:] if isinstance(parsed_state, list) else parsed_state).split())
    return text if len(text) <= GIST_CHARACTERS else f"…{text[-GIST_CHARACTERS:]}"


urlpatterns = [
    path("traces/", traces, name="traces"),
    path("traces/<int:trace_id>/", trace, name="trace"),
]
