from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path

from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.review import queue_of
from memories.dashboard.shell import action, link, page, parsed, show, toast, undo_link
from memories.models import Review
from memories.services.base.inputs import Count, Input
from memories.services.curation import review

KINDS = {
    Review.Kind.STALE: "Suspected stale",
    Review.Kind.DUPLICATE: "Near-duplicate",
    Review.Kind.BORDERLINE: "Borderline rejection",
    Review.Kind.UNREADABLE: "Stored unjudged",
    Review.Kind.DOUBTED: "Imported, but doubted",
}


class QueueQuery(Input):
    kind: Review.Kind | None = None
    skipped: Count = 0


@page
def queue(request: HttpRequest, focus: Focus) -> HttpResponse:
    return _queue(request, focus)


@action
def settle(request: HttpRequest, focus: Focus, case_id: int) -> HttpResponse:
    """Replies with the next case, so that an answer takes one round trip."""
    outcome, activity_id = review.settle(focus.access, case_id, request.POST.get("answer", ""))
    return toast(_queue(request, focus), outcome, undo_link(focus, activity_id))


def _queue(request: HttpRequest, focus: Focus) -> HttpResponse:
    place = parsed(QueueQuery, request.GET)
    found = queue_of(focus, place.kind, place.skipped)
    context: dict[str, Any] = {
        "queue": found,
        "kind": place.kind,
        "kinds": [(kind, label, found.counts[kind]) for kind, label in KINDS.items()],
        "up_next": [(case, KINDS[Review.Kind(case.kind)]) for case in found.cases[1:]],
    }
    if found.cases:
        case = found.cases[0]
        context |= {
            "case": case,
            "label": KINDS[Review.Kind(case.kind)],
            "pair": case.other and review.older_and_newer(case),
            "answers": review.answers_to(case),
            "settle": link(focus, "settle", case.pk, kind=place.kind, skipped=found.place),
            "skip": link(focus, "review", kind=place.kind, skipped=found.place + 1),
        }
    return show(request, focus, "review.html", **context)


urlpatterns = [
    path("review/", queue, name="review"),
    path("review/<int:case_id>/", settle, name="settle"),
]
