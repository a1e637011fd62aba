from django.http import HttpRequest, HttpResponse
from django.urls import path

from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.paging import page_of
from memories.dashboard.queries.traces import (
    SELECTS_SEARCHED,
    TraceSearch,
    explained,
    find_trace,
    recent_traces,
)
from memories.dashboard.shell import page, parsed, show
from memories.dashboard.snippets import state_from
from memories.models.activity import Trace
from memories.search import state_text

GIST_CHARACTERS = 160


@page
def traces(request: HttpRequest, focus: Focus) -> HttpResponse:
    search = parsed(TraceSearch, request.GET)
    found = page_of(recent_traces(focus, search), search.page)
    rows = [(trace, _gist(trace), len(trace.selected.split())) for trace in found.items]
    return show(
        request, focus, "traces.html", page=found, rows=rows, search=search, searched=SELECTS_SEARCHED
    )


@page
def trace(request: HttpRequest, focus: Focus, trace_id: int) -> HttpResponse:
    found = find_trace(focus.access, trace_id)
    returned, dropped = explained(found)
    return show(request, focus, "trace.html", trace=found, returned=returned, dropped=dropped)


def _gist(trace: Trace) -> str:
    """The turn being answered: the last of a list of messages, and the end of a long text."""
    state = trace.state if trace.is_text else state_from(trace.state)
    text = " ".join(state_text(state[-1:] if isinstance(state, list) else state).split())
    return text if len(text) <= GIST_CHARACTERS else f"…{text[-GIST_CHARACTERS:]}"


urlpatterns = [
    path("traces/", traces, name="traces"),
    path("traces/<int:trace_id>/", trace, name="trace"),
]
