import re
from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.text import Truncator

from memories.admin import filters
from memories.admin.confirming import ask_first
from memories.admin.scoping import ScopedAdmin, SpaceFilter
from memories.errors import Conflict
from memories.models import Kind, Memory, Verdict
from memories.services.curation.bulk import BulkAction, apply_action, names_from
from memories.services.curation.choice import Choice, choose, choose_to_forget, effects_of, examples_of

Chosen = QuerySet[Memory]

NEW_VERSION = "Each fact gets a new version. Leave this empty to remove it."
SEARCH_TERM = re.compile(r'(?P<name>\w+):(?:"(?P<quoted>[^"]+)"|(?P<plain>\S+))|\S+')
LOOKUPS = {
    "user": "owner__user_id",
    "tag": "tags__iincludes",
    **{name: name for name in ("key", "scope", "speaker", "kind")},
}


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


class KindForm(forms.Form):
    kind = forms.ChoiceField(choices=Kind.choices)


class ScopeForm(forms.Form):
    scope = forms.CharField(required=False, empty_value=None, help_text=NEW_VERSION)


class SpeakerForm(forms.Form):
    speaker = forms.CharField(required=False, empty_value=None, help_text=NEW_VERSION)


class LeadInForm(forms.Form):
    lead_in = forms.CharField(label="Lead-in", required=False, empty_value=None, help_text=NEW_VERSION)


def _action(do: str, title: str, form_class: type[forms.Form] | None = None) -> Callable[..., Any]:
    """It asks first if it has a form, or if it reaches past the rows on the page."""

    @admin.action(description=f"{title}…" if form_class else title, permissions=["operate"])
    def act(self: "MemoryAdmin", request: HttpRequest, chosen: Chosen) -> HttpResponse | None:
        run = partial(self.apply, request, do)
        if not form_class and request.POST.get("select_across", "0") == "0":
            return run(choose(chosen))

        def details(choice: Choice) -> dict[str, Any]:
            return {"examples": examples_of(choice), "effects": effects_of(do, choice)}

        return ask_first(
            self,
            request,
            chosen,
            title=title,
            run=run,
            details=details,
            form_class=form_class or forms.Form,
            chooser=choose_to_forget if do == "forget" else choose,
        )

    return act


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
    list_display = [
        *("fact", "space", "owner", "status", "pinned", "kind", "scope", "speaker", "tag_list"),
        *("durable", "stale", "created_at"),
    ]
    list_filter = [
        *(SpaceFilter, filters.UserFilter, filters.TagFilter, filters.ScopeFilter, filters.SpeakerFilter),
        *("status", "pinned", "kind", filters.LeadInFilter, filters.ExpiryFilter, filters.ReviewFilter),
        "created_at",
    ]
    list_select_related = ()
    search_fields = ["text"]
    search_help_text = (
        'Words in the text, or user:, tag:, key:, scope:, speaker: and kind:, as in user:"Ada Byron".'
    )
    ordering = ["space_id", "status", "created_at", "id"]  # an index's order, so a page sorts nothing
    actions = [
        *("pin", "unpin", "tag", "set_expiry", "set_kind", "set_scope", "set_speaker", "set_lead_in"),
        *("evict", "restore", "store", "forget"),
    ]
    inlines = [VerdictInline]
    fields = [
        *("text", "space", "owner", "status", "pinned", "key", "tags", "metadata", "source", "durability"),
        *("lead_in", "speaker", "kind", "scope"),
        *("eviction_score", "review", "superseded_by"),
        *("occurred_at", "expires_at", "true_until", "forget_at", "created_at", "updated_at"),
    ]

    def get_queryset(self, request: HttpRequest) -> Chosen:
        return super().get_queryset(request).prefetch_related("space", "owner")

    def get_search_results(
        self, request: HttpRequest, queryset: Any, search_term: str
    ) -> tuple[Chosen, bool]:
        for term in SEARCH_TERM.finditer(search_term):
            if lookup := LOOKUPS.get(term["name"]):
                queryset = queryset.filter(**{lookup: term["quoted"] or term["plain"]})
            else:
                queryset = queryset.containing(term[0].replace('"', " "))
        return queryset, False

    @admin.display(description="text")
    def fact(self, memory: Memory) -> str:
        return Truncator(memory.full_text).chars(120)

    @admin.display(description="tags")
    def tag_list(self, memory: Memory) -> str:
        return ", ".join(memory.tags)

    @admin.display(description="durability", ordering="durability")
    def durable(self, memory: Memory) -> str | None:
        return _two_decimals(memory.durability)

    @admin.display(description="eviction score", ordering="eviction_score")
    def stale(self, memory: Memory) -> str | None:
        return _two_decimals(memory.eviction_score)

    pin = _action("pin", "Pin")
    unpin = _action("unpin", "Unpin")
    evict = _action("evict", "Evict")
    restore = _action("restore", "Restore evicted facts")
    store = _action("store", "Store rejected facts anyway")
    tag = _action("tag", "Add tags", TagsForm)
    set_expiry = _action("expire", "Set expiry", ExpiryForm)
    set_kind = _action("kind", "Set kind", KindForm)
    set_scope = _action("scope", "Set scope", ScopeForm)
    set_speaker = _action("speaker", "Set speaker", SpeakerForm)
    set_lead_in = _action("lead_in", "Set lead-in", LeadInForm)
    forget = _action("forget", "Forget", forms.Form)

    def apply(self, request: HttpRequest, do: str, choice: Choice, **answers: Any) -> None:
        action = BulkAction.parse(do=do, **answers)
        for access in self.by_space(request, choice.spaces):
            try:
                outcome = apply_action(access, action, choice.spaces[access.space.name])
            except Conflict as refusal:
                self.message_user(request, f"{access.space}: {refusal}", messages.WARNING)
            else:
                self.message_user(request, f"{access.space}: {outcome.message}")


def _two_decimals(score: float | None) -> str | None:
    return None if score is None else f"{score:.2f}"
