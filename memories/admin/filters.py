"""The facts list's filters."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone


class TypedFilter(admin.SimpleListFilter):
    """A field to type in, since a list of every user or tag would take a scan to make."""

    template = "admin/memories/typed_filter.html"
    lookup: str

    def has_output(self) -> bool:
        return True

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return []

    def choices(self, changelist: Any) -> Any:
        """The rest of the address, for the field's form to carry along."""
        rest = changelist.filter_params.items()
        return [(name, value) for name, values in rest if name != self.parameter_name for value in values]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        value = self.value() or ""
        if "\0" in value:  # nothing stored holds one, and PostgreSQL refuses to compare it
            return queryset.none()
        return queryset.filter(**{self.lookup: value}) if value else queryset


class UserFilter(TypedFilter):
    title = parameter_name = "user"
    lookup = "owner__user_id"


class TagFilter(TypedFilter):
    title = parameter_name = "tag"
    lookup = "tags__iincludes"


class ScopeFilter(TypedFilter):
    title = parameter_name = lookup = "scope"


class SpeakerFilter(TypedFilter):
    title = parameter_name = lookup = "speaker"


class ChoiceFilter(admin.SimpleListFilter):
    def conditions(self) -> dict[str, Q]:
        raise NotImplementedError

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, name.capitalize()) for name in self.conditions()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(self.conditions().get(self.value() or "", Q()))


class ReviewFilter(ChoiceFilter):
    title = parameter_name = "review"

    def conditions(self) -> dict[str, Q]:
        return {"flagged": Q(review__gt=""), "to be forgotten": Q(forget_at__isnull=False)}


class ExpiryFilter(ChoiceFilter):
    title = parameter_name = "expiry"

    def conditions(self) -> dict[str, Q]:
        now = timezone.now()
        return {"passed": Q(expires_at__lte=now), "ahead": Q(expires_at__gt=now), "none": Q(expires_at=None)}


class LeadInFilter(ChoiceFilter):
    title, parameter_name = "lead-in", "has_lead_in"

    def conditions(self) -> dict[str, Q]:
        return {"yes": Q(lead_in__gt=""), "no": Q(lead_in="")}
