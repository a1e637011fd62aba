from itertools import accumulate
from typing import Annotated
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_POST
from pydantic import Field

from memories.dashboard.queries import transcript
from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.paging import Page, Paged, page_of
from memories.dashboard.shell import action, done, focused, link, page, parsed, show
from memories.models.conversations import Conversation
from memories.services.base.inputs import Input, Phrase
from memories.services.conversations import summaries
from memories.services.conversations.context import SUMMARY_HEADING, build_context
from memories.services.conversations.history.reading import conversation_snapshot, matching
from memories.services.conversations.history.removal import delete_conversation
from memories.services.conversations.inputs import ContextRequest
from memories.services.conversations.messages.content import readable

PREVIEW_BUDGET = 2_000


class Search(Paged):
    q: Phrase = ""


class Stretch(Input):
    page: Annotated[int, Field(ge=1, le=1_000_000)] | None = None


@page
def conversations(request: HttpRequest, focus: Focus) -> HttpResponse:
    search = parsed(Search, request.GET)
    rows = matching(focus.narrow(Conversation.objects.select_related("owner")), search.q)
    found = page_of(rows.order_by("-updated_at", "-id"), search.page)
    return show(request, focus, "conversations/list.html", page=found, q=search.q)


@page
def conversation(request: HttpRequest, focus: Focus, pk: UUID) -> HttpResponse:
    """It opens at the newest messages."""
    row = transcript.find_by_pk(focus.access, pk)
    last = transcript.page_holding(row.message_count - 1)
    number = min(parsed(Stretch, request.GET).page or last, last)
    return show(
        request,
        focus,
        "conversations/transcript.html",
        row=row,
        conversation=conversation_snapshot(row),
        page=Page(transcript.entries(row, number), number, number < last),
        total=row.message_count,
        summary_page=transcript.page_holding(row.summarised_count - 1),
        threshold=summaries.threshold_of(row, focus.space),
    )


@page
def context(request: HttpRequest, focus: Focus, pk: UUID) -> HttpResponse:
    row = transcript.find_by_pk(focus.access, pk)
    return show(request, focus, "conversations/context.html", row=row, budget=PREVIEW_BUDGET)


@require_POST
@focused
def layers(request: HttpRequest, focus: Focus, pk: UUID) -> HttpResponse:
    """A POST, so that the turn stays out of addresses and logs. It changes nothing."""
    row = transcript.find_by_pk(focus.access, pk)
    asked = parsed(ContextRequest, request.POST).model_copy(update={"user_id": row.owner.user_id})
    built = build_context(focus.access, row.public_id, asked)
    parts = built.layers
    shares = {
        "working": parts.working_memory.tokens,
        "recall": parts.semantic_recall.tokens,
        "summary": parts.history.summary_tokens,
    }
    shares["turns"] = built.tokens - sum(shares.values())
    blocks = (
        parts.working_memory.prompt,
        parts.semantic_recall.prompt,
        f"{SUMMARY_HEADING}{parts.history.summary}",
    )
    widths = [100 * tokens / max(built.token_budget, built.tokens, 1) for tokens in shares.values()]
    return show(
        request,
        focus,
        "conversations/layers.html",
        built=built,
        segments=zip(shares, accumulate(widths, initial=0.0), widths, strict=False),
        turns=[
            (m["role"], readable(m["content"], m.get("tool_calls")))
            for m in built.messages
            if m.get("content") not in blocks
        ],
        turn_tokens=shares["turns"],
    )


@action
def delete(request: HttpRequest, focus: Focus, pk: UUID) -> HttpResponse:
    row = transcript.find_by_pk(focus.access, pk)
    delete_conversation(focus.access, row.public_id, row.owner.user_id)
    return done(request, "Deleted the conversation.", to=link(focus, "conversations"))


urlpatterns = [
    path("conversations/", conversations, name="conversations"),
    path("conversations/<uuid:pk>/", conversation, name="conversation"),
    path("conversations/<uuid:pk>/context/", context, name="conversation_context"),
    path("conversations/<uuid:pk>/layers/", layers, name="conversation_layers"),
    path("conversations/<uuid:pk>/delete/", delete, name="delete_conversation"),
]
