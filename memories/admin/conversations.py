from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import Truncator

from memories.admin.confirming import ask_first
from memories.admin.filters import ScopeFilter, UserFilter
from memories.admin.scoping import ScopedAdmin, SpaceFilter
from memories.models.chunks import in_chunks
from memories.models.conversations import Conversation, Message
from memories.services.conversations.history.reading import matching
from memories.services.conversations.history.removal import delete_conversations
from memories.services.conversations.messages.content import readable
from memories.services.conversations.suppression.retired import current_summary
from memories.services.curation.activity import note
from memories.services.curation.choice import Choice, counted
from memories.services.curation.settings import FACTS_STAY

Chosen = QuerySet[Conversation]


@admin.register(Conversation)
class ConversationAdmin(ScopedAdmin):
    list_display = [
        "public_id",
        "title",
        "space",
        "owner",
        "message_count",
        "total_tokens",
        "archived",
        "updated_at",
    ]
    list_filter = [SpaceFilter, UserFilter, ScopeFilter, "archived", "updated_at"]
    list_select_related = ["space", "owner"]
    search_fields = ["title"]
    search_help_text = "Part of an id, a session id, a title or a user."
    ordering = ["-updated_at", "-id"]
    actions = ["delete"]
    fields = [
        *(
            "public_id",
            "space",
            "owner",
            "session_id",
            "scope",
            "title",
            "metadata",
            "archived",
            "transcript",
        ),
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
        def run(choice: Choice) -> None:
            for access in self.by_space(request, choice.spaces):
                chunks = in_chunks(choice.spaces[access.space.name])
                count = sum(
                    delete_conversations(access, Conversation.objects.filter(id__in=ids)) for ids in chunks
                )
                message = f"Deleted {counted(count, 'conversation')}."
                note(access, message, choice.users_in(access.space.name))
                self.message_user(request, f"{access.space}: {message}")

        details = {"effects": [FACTS_STAY]}
        return ask_first(
            self, request, chosen, title="Delete conversations", run=run, details=lambda _: details
        )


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
