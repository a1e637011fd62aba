from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from memories.admin.scoping import ScopedAdmin, SpaceFilter, operates
from memories.models import ApiKey, Membership, Space
from memories.services.base.keys import revoke_key

KEY_COLUMNS = ("name", "prefix", "space", "user_id", "read_only", "rate_limit", "created_at", "revoked_at")


class MembershipInline(admin.TabularInline):
    model = Membership
    extra = 1


@admin.register(Space)
class SpaceAdmin(ScopedAdmin):
    """Operators edit their spaces' settings. Only a superuser adds spaces and members."""

    space_field = "pk"
    list_display = ["name", "write_threshold", "evict_threshold", "summary_threshold", "retention_days"]

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_add_permission(request) or super().has_module_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return bool(getattr(request.user, "is_superuser", False))

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return operates(request, obj and obj.pk)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["name"] if obj else []

    def get_inlines(self, request: HttpRequest, obj: Any) -> list[Any]:
        return [MembershipInline] if self.has_add_permission(request) else []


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
        for access, own in self.by_space(request, chosen.filter(revoked_at=None)):
            for key in own:
                revoke_key(access, key.prefix)
                self.message_user(request, f"Revoked {key.prefix}.")
