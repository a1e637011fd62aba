from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from memories.admin.confirming import ask_first
from memories.admin.scoping import ScopedAdmin, SpaceFilter, operates
from memories.models import ApiKey, Membership, Space
from memories.services.base.access import Access
from memories.services.base.keys import revoke_key
from memories.services.curation.choice import Choice, counted
from memories.services.curation.settings import FACTS_STAY, lost_to_retention, save_settings
from memories.services.curation.spaces import contents_of, delete_space

KEY_COLUMNS = ("name", "prefix", "space", "user_id", "read_only", "rate_limit", "created_at", "revoked_at")


class SpaceForm(forms.ModelForm):
    """A retention that deletes conversations is saved at the second press, once the form has said which."""

    def clean(self) -> dict[str, Any] | None:
        lost = (
            lost_to_retention(self.instance, self.cleaned_data.get("retention_days"))
            if self.instance.pk
            else None
        )
        if lost and lost.ids and self.data.get("confirmed") != lost.fingerprint:
            lines = [
                f"This retention deletes {counted(len(lost.ids), 'conversation')}.",
                *lost.whose,
                FACTS_STAY,
            ]
            box = '<label><input type="checkbox" name="confirmed" value="{}"> Yes, delete them</label>'
            raise forms.ValidationError([*lines, format_html(box, lost.fingerprint)])
        return super().clean()


class MembershipInline(admin.TabularInline):
    model = Membership
    extra = 1


def _what_goes(space: Space) -> str:
    rows = {
        "fact": space.memories,
        "conversation": space.conversations,
        "key": space.keys,
        "membership": space.memberships,
    }
    return (
        f"{space} goes for good, with {', '.join(counted(own.count(), noun) for noun, own in rows.items())}."
    )


@admin.register(Space)
class SpaceAdmin(ScopedAdmin):
    """Operators edit their spaces' settings. The rest is for superusers."""

    space_field = "pk"
    form = SpaceForm
    actions = ["delete"]
    list_display = ["name", "write_threshold", "evict_threshold", "summary_threshold", "retention_days"]

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_add_permission(request) or super().has_module_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return bool(getattr(request.user, "is_superuser", False))

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return operates(request, obj and obj.pk)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [] if self.has_add_permission(request) else ["name"]

    def get_inlines(self, request: HttpRequest, obj: Any) -> list[Any]:
        return [MembershipInline] if self.has_add_permission(request) else []

    def save_model(self, request: HttpRequest, obj: Any, form: forms.BaseForm, change: bool) -> None:
        if change:
            values = {name: getattr(obj, name) for name in form.changed_data if name != "name"}
            save_settings(Access.for_person(request.user, obj), values)
        super().save_model(request, obj, form, change)

    @admin.action(description="Delete…", permissions=["add"])
    def delete(self, request: HttpRequest, chosen: QuerySet[Space]) -> HttpResponse | None:
        def run(choice: Choice) -> None:
            for space in chosen:
                delete_space(Access.for_person(request.user, space))
            self.message_user(request, "Deleted.")

        def details(choice: Choice) -> dict[str, Any]:
            return {"count": len(chosen), "effects": [*map(_what_goes, chosen)]}

        return ask_first(
            self, request, chosen, title="Delete spaces", run=run, details=details, chooser=contents_of
        )


@admin.register(ApiKey)
class ApiKeyAdmin(ScopedAdmin):
    list_display = KEY_COLUMNS
    list_filter = [SpaceFilter, "read_only"]
    search_fields = ["name", "prefix", "user_id"]
    fields = [*KEY_COLUMNS, "granted_users"]
    actions = ["revoke"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return operates(request, obj and obj.space_id)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return [name for name in self.fields if name != "rate_limit"]

    @admin.action(description="Revoke", permissions=["operate"])
    def revoke(self, request: HttpRequest, chosen: QuerySet[ApiKey]) -> None:
        working = chosen.filter(revoked_at=None)
        for access in self.by_space(request, set(working.values_list("space__name", flat=True))):
            for key in working.filter(space=access.space):
                revoke_key(access, key.prefix)
                self.message_user(request, f"Revoked {key.prefix}.")
