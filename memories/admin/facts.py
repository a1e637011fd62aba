from functools import partial
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.text import Truncator

from memories.admin.scoping import ScopedAdmin, SpaceFilter
from memories.errors import Conflict
from memories.models import Memory, Verdict
from memories.services.curation.bulk import BulkAction, apply_action, names_from

Chosen = QuerySet[Memory]


class TagsForm(forms.Form):
    tags = forms.CharField(help_text="Separate tags with commas. They are added to those a fact has.")

    def clean_tags(self) -> list[str]:
        return names_from(self.cleaned_data["tags"])


class ExpiryForm(forms.Form):
    expires_at = forms.DateTimeField(
        required=False,
        widget=forms.DateTimeInput(attrs={"type": "datetime-local"}),
        help_text="In UTC. Leave it empty to remove the expiry.",
    )


class ReviewFilter(admin.SimpleListFilter):
    title = parameter_name = "review"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("flagged", "Flagged")]

    def queryset(self, request: HttpRequest, queryset: Chosen) -> Chosen:
        return queryset.filter(review__gt="") if self.value() else queryset


class VerdictInline(admin.TabularInline):
    model = Verdict
    fields = ["created_at", "action", "reason", "judge", "actor"]
    ordering = ["created_at", "pk"]
    can_delete = False

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(Memory)
class MemoryAdmin(ScopedAdmin):
    list_display = ["fact", "owner", "status", "pinned", "tag_list", "durable", "stale", "created_at"]
    list_filter = [SpaceFilter, "status", "pinned", ReviewFilter, "created_at"]
    list_select_related = ()
    search_fields = ["text"]
    search_help_text = "Words in the text, or user:NAME, tag:NAME and key:NAME."
    ordering = ["space_id", "status", "created_at", "id"]  # an index's order, so a page sorts nothing
    actions = ["pin", "unpin", "tag", "set_expiry", "evict", "restore", "store", "forget"]
    inlines = [VerdictInline]
    fields = [
        *("text", "space", "owner", "status", "pinned", "key", "tags", "metadata", "source", "durability"),
        *("lead_in", "speaker", "kind", "scope"),
        *("eviction_score", "review", "superseded_by"),
        *("occurred_at", "expires_at", "created_at", "updated_at"),
    ]

    def get_queryset(self, request: HttpRequest) -> Chosen:
        return super().get_queryset(request).prefetch_related("owner")

    def get_search_results(
        self, request: HttpRequest, queryset: Any, search_term: str
    ) -> tuple[Chosen, bool]:
        lookups = {"user": "owner__user_id", "tag": "tags__includes", "key": "key"}
        for term in search_term.split():
            name, _, value = term.partition(":")
            is_filter = name in lookups and value
            queryset = queryset.filter(**{lookups[name]: value}) if is_filter else queryset.containing(term)
        return queryset, False

    @admin.display(description="text")
    def fact(self, memory: Memory) -> str:
        return Truncator(memory.text).chars(120)

    @admin.display(description="tags")
    def tag_list(self, memory: Memory) -> str:
        return ", ".join(memory.tags)

    @admin.display(description="durability", ordering="durability")
    def durable(self, memory: Memory) -> str | None:
        return _two_decimals(memory.durability)

    @admin.display(description="eviction score", ordering="eviction_score")
    def stale(self, memory: Memory) -> str | None:
        return _two_decimals(memory.eviction_score)

    @admin.action(description="Pin", permissions=["operate"])
    def pin(self, request: HttpRequest, chosen: Chosen) -> None:
        self._apply(request, chosen, "pin")

    @admin.action(description="Unpin", permissions=["operate"])
    def unpin(self, request: HttpRequest, chosen: Chosen) -> None:
        self._apply(request, chosen, "unpin")

    @admin.action(description="Evict", permissions=["operate"])
    def evict(self, request: HttpRequest, chosen: Chosen) -> None:
        self._apply(request, chosen, "evict")

    @admin.action(description="Restore evicted facts", permissions=["operate"])
    def restore(self, request: HttpRequest, chosen: Chosen) -> None:
        self._apply(request, chosen, "restore")

    @admin.action(description="Store rejected facts anyway", permissions=["operate"])
    def store(self, request: HttpRequest, chosen: Chosen) -> None:
        self._apply(request, chosen, "store")

    @admin.action(description="Add tags…", permissions=["operate"])
    def tag(self, request: HttpRequest, chosen: Chosen) -> HttpResponse | None:
        run = partial(self._apply, request, chosen, "tag")
        return self.ask_first(request, chosen, "Add tags", TagsForm, run)

    @admin.action(description="Set expiry…", permissions=["operate"])
    def set_expiry(self, request: HttpRequest, chosen: Chosen) -> HttpResponse | None:
        run = partial(self._apply, request, chosen, "expire")
        return self.ask_first(request, chosen, "Set expiry", ExpiryForm, run)

    @admin.action(description="Forget…", permissions=["operate"])
    def forget(self, request: HttpRequest, chosen: Chosen) -> HttpResponse | None:
        run = partial(self._apply, request, chosen, "forget")
        warning = "Forgetting removes these facts and their earlier edits for good. It cannot be undone."
        return self.ask_first(request, chosen, "Forget", forms.Form, run, warning)

    def _apply(self, request: HttpRequest, chosen: Chosen, do: str, **answers: Any) -> None:
        action = BulkAction.parse(do=do, **answers)
        for access, own in self.by_space(request, chosen):
            try:
                outcome = apply_action(access, action, own.values_list("id", flat=True))
            except Conflict as refusal:
                self.message_user(request, f"{access.space}: {refusal}", messages.WARNING)
            else:
                self.message_user(request, f"{access.space}: {outcome.message}")


def _two_decimals(score: float | None) -> str | None:
    return None if score is None else f"{score:.2f}"
