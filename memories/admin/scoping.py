from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from memories.errors import JevMemoryError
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

    def by_space(self, request: HttpRequest, rows: QuerySet[Any]) -> Iterator[tuple[Access, QuerySet[Any]]]:
        """The chosen rows of each space that this person may change, with their access to it."""
        for space in visible_spaces(request):
            own = rows.filter(**{self.space_field: space.pk})
            if not own.exists():
                continue
            access = Access.for_person(request.user, space)
            if access.read_only:
                self.message_user(request, f"You may only view the space {space}.", messages.WARNING)
            else:
                yield access, own

    def ask_first(
        self,
        request: HttpRequest,
        rows: QuerySet[Any],
        title: str,
        form_class: type[forms.Form],
        run: Callable[..., None],
        warning: str = "",
    ) -> HttpResponse | None:
        """Show a form between an action and its effect, then call `run` with the answers."""
        form = form_class(request.POST if "confirmed" in request.POST else None)
        if form.is_valid():
            try:
                run(**form.cleaned_data)
            except JevMemoryError as error:
                form.add_error(None, str(error))
            else:
                return None
        carried = ("action", "select_across", ACTION_CHECKBOX_NAME)
        context = {
            **self.admin_site.each_context(request),
            "opts": self.opts,
            "title": title,
            "form": form,
            "warning": warning,
            "count": rows.count(),
            "carried": [(name, value) for name in carried for value in request.POST.getlist(name)],
        }
        return TemplateResponse(request, "admin/memories/ask_first.html", context)
