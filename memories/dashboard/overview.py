from collections import Counter

from django.http import HttpRequest, HttpResponse
from django.urls import path

from memories.dashboard import charts, snippets
from memories.dashboard.queries.figures import figures
from memories.dashboard.queries.focus import Focus
from memories.dashboard.shell import action, changed, done, link, page, show
from memories.services.base.runtime import get_judge
from memories.services.curation import samples


@page
def overview(request: HttpRequest, focus: Focus) -> HttpResponse:
    if not focus.access.memories().exists():
        return show(
            request, focus, "welcome.html", curl=snippets.curl(request, "memories", snippets.FIRST_FACT)
        )
    found = figures(focus)
    added = [
        charts.Column(f"{day:%b %d}", link(focus, "facts", status="all", day=day), counts)
        for day, counts in zip(found.days, found.added, strict=True)
    ]
    selects = [
        charts.Column(f"{day:%b %d}", "", Counter(selects=count))
        for day, count in zip(found.days, found.selects, strict=True)
    ]
    return show(
        request,
        focus,
        "overview.html",
        figures=found,
        offered=sum(day.total() for day in found.added),
        work=sum(found.gates.values(), Counter[str]()),
        refused=found.statuses.get("rejected", 0) + found.secrets,
        gates=[(gate, t["requests"], t["ms"] / (t["requests"] or 1)) for gate, t in found.gates.items()],
        judge=get_judge().name,
        charts={
            "added": charts.bars(added),
            "selects": charts.bars(selects),
            "durability": charts.histogram(focus, "durability"),
            "eviction": charts.histogram(focus, "eviction"),
        },
    )


@page
def first_fact(request: HttpRequest, focus: Focus) -> HttpResponse:
    """The welcome page asks this until there is something to show."""
    response = HttpResponse(status=204)
    return changed(response) if focus.access.memories().exists() else response


@action
def load_samples(request: HttpRequest, focus: Focus) -> HttpResponse:
    stored = samples.load_samples(focus.access)
    return done(
        request, f"The write gate stored {stored} of the sample facts.", to=link(focus, "overview", user=None)
    )


urlpatterns = [
    path("", overview, name="overview"),
    path("first-fact/", first_fact, name="first-fact"),
    path("samples/", load_samples, name="samples"),
]
