from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from django import forms
from django.contrib import admin, messages
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from memories.models import Membership, Space
from memories.services.base.access import Access, spaces_of


class Reach(NamedTuple):
    visible: list[Space]
    operated: set[int]


def _reach(request: Any) -> Reach:
    """Read once a request, since the admin asks about permissions dozens of times."""
    if not hasattr(request, "memory_reach"):
        visible = list(spaces_of(request.user))
        if request.user.is_superuser:
            operated = {space.pk for space in visible}
        else:
            memberships = Membership.objects.filter(user=request.user, role=Membership.Role.OPERATOR)
            operated = set(memberships.values_list("space_id", flat=True))
        request.memory_reach = Reach(visible, operated)
    return request.memory_reach


def visible_spaces(request: HttpRequest) -> list[Space]:
    return _reach(request).visible


def operates(request: HttpRequest, space_pk: int | None = None) -> bool:
    """Whether this person may change that space or, with none given, any space."""
    operated = _reach(request).operated if request.user.is_authenticated else set()
    return bool(operated) if space_pk is None else space_pk in operated


class SpaceFilter(admin.SimpleListFilter):
    """Django's own filter would name every space."""

    title = parameter_name = "space"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(space.name, space.name) for space in visible_spaces(request)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() is None:
            return queryset
        return queryset.filter(space__in=[s for s in visible_spaces(request) if s.name == self.value()])


class ScopedAdmin(admin.ModelAdmin):
    """Shows a person the rows of their spaces, read-only. Changes are actions that call a service.

    Membership decides, in place of Django's model permissions. Mark actions `permissions=["operate"]`.
    """

    space_field = "space_id"
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    list_per_page = 50

    class Media:
        css = {"all": ["memories/admin.css"]}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        spaces = [space.pk for space in visible_spaces(request)]
        return super().get_queryset(request).filter(**{f"{self.space_field}__in": spaces})

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_authenticated and bool(visible_spaces(request))

    def has_view_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.has_module_permission(request)

    def has_operate_permission(self, request: HttpRequest) -> bool:
        return operates(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Model, form: forms.BaseForm, change: bool) -> None:
        # Saving every field would undo what changed since the row was read, such as a key's revocation.
        obj.save(update_fields=form.changed_data if change else None)

    def by_space(self, request: HttpRequest, names: Container[str]) -> Iterator[Access]:
        """This person's access to each of these spaces that they may change."""
        for space in visible_spaces(request):
            if space.name not in names:
                continue
            access = Access.for_person(request.user, space)
            if access.read_only:
                self.message_user(request, f"You may only view the space {space}.", messages.WARNING)
            else:
                yield access
