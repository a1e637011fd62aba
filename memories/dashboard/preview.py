from typing import Any, NamedTuple

import orjson
from django.http import HttpRequest, HttpResponse, QueryDict
from django.urls import path

from memories.dashboard import snippets
from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.preview import SLIDER_TOKENS, Preview, SavedScores, preview
from memories.dashboard.queries.traces import WHY_SELECTED, find_trace, without_zeros
from memories.dashboard.shell import given, page, parsed, read_only_post, show
from memories.errors import InvalidInput
from memories.services.base.inputs import Input, PositiveCount, SelectRequest
from memories.services.base.runtime import get_estimator
from memories.services.store.snapshot import Fact

USUAL_BUDGET = 200
MOST_ROWS = 100
LEFT_OUT = {
    "below_floor": "Under the minimum score",
    "restated": "Restates a better fact",
    "budget": "Did not fit the budget",
    "share": "Did not fit the share for rules and safety facts",
    "limit": "Past the limit",
}


class Replay(Input):
    trace: PositiveCount | None = None


class ShownFact(NamedTuple):
    fact: Fact
    shown: str
    score: float
    tokens: int
    signals: dict[str, float]
    reason: str
    why: str
    why_not: str


class BarSegment(NamedTuple):
    kind: str
    x: float
    width: float
    label: str


@page
def form(request: HttpRequest, focus: Focus) -> HttpResponse:
    trace_id = parsed(Replay, request.GET).trace
    trace = find_trace(focus.access, trace_id) if trace_id else None
    options = dict(trace.options) if trace else {"token_budget": USUAL_BUDGET}
    if trace and trace.also_from:
        options["also_from"] = trace.also_from
    return show(
        request,
        focus,
        "preview.html",
        trace=trace,
        as_text=trace and trace.is_text and not isinstance(snippets.state_from(trace.state), str),
        user_id=trace.owner.user_id if trace else focus.subject(),
        budget=options.pop("token_budget", None),
        options=orjson.dumps(options).decode() if options else "",
        slider_tokens=SLIDER_TOKENS,
    )


@read_only_post
def fit(request: HttpRequest, focus: Focus) -> HttpResponse:
    if not request.POST.get("state", "").strip():
        return show(request, focus, "parts/fit.html")
    asked = _request_from(request.POST)
    carried = _object_from(request.POST, "saved_scores") if "refit" in request.POST else {}
    result = preview(focus.access, asked, SavedScores.parse(**carried) if carried else None)
    selected, left_out = _lines(result)
    return show(
        request,
        focus,
        "parts/fit.html",
        result=result,
        selection=result.selection,
        budget=asked.token_budget,
        saved_scores=result.saved_scores.model_dump_json(),
        tables=[
            ("Selected", len(selected), selected[:MOST_ROWS]),
            ("Left out", len(left_out), left_out[:MOST_ROWS]),
        ],
        unconsidered=result.stored - len(selected) - len(left_out),
        segments=_segments(result, selected, asked.token_budget),
        curl=snippets.curl(request, "select", asked.model_dump(exclude_defaults=True)),
    )


def _request_from(form: QueryDict) -> SelectRequest:
    fields = _object_from(form, "options") | given(form, ["user_id", "token_budget"])
    read = snippets.typed if "as_text" in form else snippets.state_from
    return SelectRequest.parse(**fields | {"state": read(form.get("state", ""))})


def _object_from(form: QueryDict, name: str) -> dict[str, Any]:
    value = snippets.state_from(form.get(name, "").strip() or "{}")
    if not isinstance(value, dict):
        raise InvalidInput(f"The {name.replace('_', ' ')} must be a JSON object.")
    return value


def _lines(result: Preview) -> tuple[list[ShownFact], list[ShownFact]]:
    selection, contenders = result.selection, result.scoring.contenders
    reasons = {dropped.memory.id: "budget" for dropped in selection.dropped_for_budget}
    reasons |= {id_: "share" for id_, c in contenders.items() if c.score < result.scoring.min_score}
    reasons |= result.scoring.left_out()

    def line(id_: str, why_not: str = "") -> ShownFact:
        contender = contenders[id_]
        signals = without_zeros(contender.parts._asdict() if contender.parts else {})
        reason = selection.reasons.get(id_, "")
        figures = contender.score, selection.tokens[id_], signals
        return ShownFact(
            contender.fact, contender.line(), *figures, reason, WHY_SELECTED.get(reason, ""), why_not
        )

    chosen = {fact.id: line(fact.id) for fact in selection.memories}
    rest = [line(id_, LEFT_OUT[reasons.get(id_, "limit")]) for id_ in contenders if id_ not in chosen]
    return list(chosen.values()), sorted(rest, key=lambda each: -each.score)


def _segments(result: Preview, selected: list[ShownFact], budget: int | None) -> list[BarSegment]:
    """Each fact's share of the bar. What remains of the prompt is its heading and its bullets."""
    spent = result.selection.prompt_tokens
    framing = max(0, spent - get_estimator()("".join(line.shown for line in selected)))
    costs = [("framing", framing, "Heading and bullets")]
    costs += [("pin" if line.fact.pinned else "fact", line.tokens, line.fact.text[:80]) for line in selected]
    scale = 100 * spent / max(spent, budget or 0, 1) / (sum(cost for _, cost, _ in costs) or 1)
    segments, x = [], 0.0
    for kind, cost, label in costs:
        segments.append(BarSegment(kind, round(x, 2), round(cost * scale, 2), f"{cost} tokens: {label}"))
        x += cost * scale
    return segments


urlpatterns = [
    path("preview/", form, name="preview"),
    path("preview/fit/", fit, name="fit"),
]
