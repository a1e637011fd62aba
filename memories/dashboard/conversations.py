from itertools import accumulate
from typing import Annotated
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.urls import path
from pydantic import Field

from memories.dashboard.queries import transcript
from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.paging import Page, Paged, page_of
from memories.dashboard.shell import action, done, given, link, page, parsed, read_only_post, show, undo_link
from memories.errors import Conflict
from memories.models.conversations import Conversation
from memories.services.base.inputs import Count, Input, Phrase
from memories.services.conversations import summaries
from memories.services.conversations.context import SUMMARY_HEADING, build_context
from memories.services.conversations.history.reading import conversation_snapshot, matching
from memories.services.conversations.history.removal import delete_conversation
from memories.services.conversations.inputs import ContextRequest
from memories.services.conversations.messages.content import readable
from memories.services.curation import actions
from memories.services.curation.activity import note

PREVIEW_BUDGET = 2_000


class ConversationSearch(Paged):
    q: Phrase = ""


class Stretch(Input):
    page: Annotated[int, Field(ge=1, le=1_000_000)] | None = None


class TranscriptQuery(Input):
    position: Count


@page
def conversations(request: HttpRequest, focus: Focus) -> HttpResponse:
    search = parsed(ConversationSearch, request.GET)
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
def message(request: HttpRequest, focus: Focus, pk: UUID, position: int) -> HttpResponse:
    row, number = transcript.find_by_pk(focus.access, pk), transcript.page_holding(position)
    entry = transcript.whole_entry(row, position)
    return show(request, focus, "conversations/message.html", row=row, entry=entry, page_number=number)


@action
def keep(request: HttpRequest, focus: Focus, pk: UUID) -> HttpResponse:
    row, form = transcript.find_by_pk(focus.access, pk), request.POST
    said = transcript.whole_entry(row, parsed(TranscriptQuery, form).position).message
    result, activity_id = actions.keep(
        focus.access, said, form.get("words", ""), **given(form, ["lead_in", "kind"])
    )
    if result.outcome not in ("stored", "duplicate"):
        raise Conflict(result.reason)
    return done(
        request, "Kept as a fact." if result.stored else result.reason, undo=undo_link(focus, activity_id)
    )


@page
def context(request: HttpRequest, focus: Focus, pk: UUID) -> HttpResponse:
    row = transcript.find_by_pk(focus.access, pk)
    return show(request, focus, "conversations/context.html", row=row, budget=PREVIEW_BUDGET)


@read_only_post
def layers(request: HttpRequest, focus: Focus, pk: UUID) -> HttpResponse:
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
            (m["role"], readable(m.get("content"), m.get("tool_calls")))
            for m in built.messages
            if not m.get("content") or m["content"] not in blocks
        ],
        turn_tokens=shares["turns"],
    )


@action
def delete(request: HttpRequest, focus: Focus, pk: UUID) -> HttpResponse:
    row = transcript.find_by_pk(focus.access, pk)
    delete_conversation(focus.access, row.public_id, row.owner.user_id)
    note(focus.access, "Deleted 1 conversation.", [row.owner.user_id])
    return done(request, "Deleted the conversation.", to=link(focus, "conversations"))


urlpatterns = [
    path("conversations/", conversations, name="conversations"),
    path("conversations/<uuid:pk>/", conversation, name="conversation"),
    path("conversations/<uuid:pk>/messages/<int:position>/", message, name="message"),
    path("conversations/<uuid:pk>/keep/", keep, name="keep"),
    path("conversations/<uuid:pk>/context/", context, name="conversation_context"),
    path("conversations/<uuid:pk>/layers/", layers, name="conversation_layers"),
    path("conversations/<uuid:pk>/delete/", delete, name="delete_conversation"),
]
