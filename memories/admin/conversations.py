from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import Truncator

from memories.admin.scoping import ScopedAdmin, SpaceFilter
from memories.models.conversations import Conversation, Message
from memories.services.conversations.history.reading import matching
from memories.services.conversations.history.removal import delete_conversations
from memories.services.conversations.messages.content import readable
from memories.services.conversations.suppression.retired import current_summary

Chosen = QuerySet[Conversation]


@admin.register(Conversation)
class ConversationAdmin(ScopedAdmin):
    list_display = ["public_id", "title", "owner", "message_count", "total_tokens", "archived", "updated_at"]
    list_filter = [SpaceFilter, "archived", "updated_at"]
    list_select_related = ["owner"]
    search_fields = ["title"]
    search_help_text = "Part of an id, a session id, a title or a user."
    ordering = ["-updated_at", "-id"]
    actions = ["delete"]
    fields = [
        *("public_id", "space", "owner", "session_id", "title", "metadata", "archived", "transcript"),
        *("total_tokens", "token_threshold", "summary_now", "last_summarised_id", "summary_writer"),
        *("created_at", "updated_at"),
    ]

    def get_search_results(
        self, request: HttpRequest, queryset: Any, search_term: str
    ) -> tuple[Chosen, bool]:
        return matching(queryset, search_term), False

    @admin.display(description="summary")
    def summary_now(self, conversation: Conversation) -> str:
        return current_summary(conversation)

    @admin.display(description="messages")
    def transcript(self, conversation: Conversation) -> str:
        messages = reverse(f"{self.admin_site.name}:memories_message_changelist")
        count = conversation.message_count
        return format_html('<a href="{}?conversation={}">See all {}</a>', messages, conversation.pk, count)

    @admin.action(description="Delete", permissions=["operate"])
    def delete(self, request: HttpRequest, chosen: Chosen) -> HttpResponse | None:
        def run() -> None:
            count = sum(delete_conversations(access, own) for access, own in self.by_space(request, chosen))
            self.message_user(request, f"Conversations deleted: {count:,}.")

        warning = "Their messages and summaries go for good. Facts captured from them stay."
        return self.ask_first(request, chosen, "Delete conversations", forms.Form, run, warning)


@admin.register(Message)
class MessageAdmin(ScopedAdmin):
    space_field = "conversation__space_id"
    list_display = ["gist", "role", "conversation__public_id", "position", "tokens", "timestamp"]
    list_filter = ["role"]
    list_select_related = ["conversation"]
    ordering = ["-id"]
    fields = [
        *("public_id", "conversation", "position", "role", "name", "text", "tool_call_id", "metadata"),
        *("timestamp", "tokens", "masked"),
    ]

    def text(self, message: Message) -> str:
        return readable(message.content, message.tool_calls)

    @admin.display(description="text")
    def gist(self, message: Message) -> str:
        return Truncator(self.text(message)).chars(120)
