"""A form between an action and its effect."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone

from memories.errors import JevMemoryError
from memories.services.base.inputs import Input, Moment
from memories.services.curation.choice import CHANGED_MEANWHILE, Choice, choose
from memories.services.curation.plain_words import in_plain_words

CARRIED = ("action", "select_across", ACTION_CHECKBOX_NAME)


class Shown(Input):
    asked_at: Moment | None = None


def ask_first(
    model_admin: admin.ModelAdmin,
    request: HttpRequest,
    rows: QuerySet[Any],
    *,
    title: str,
    run: Callable[..., None],
    details: Callable[[Choice], dict[str, Any]],
    form_class: type[forms.Form] = forms.Form,
    chooser: Callable[[QuerySet[Any], datetime | None], Choice] = choose,
) -> HttpResponse | None:
    """Show what the rows are, and then call `run(choice, **answers)` for exactly those."""
    now, notices = timezone.now(), list[str]()
    form = form_class(request.POST if "confirmed" in request.POST else None)
    try:
        if form.is_valid():
            choice = chooser(rows, Shown.parse(asked_at=request.POST.get("asked_at")).asked_at)
            if request.POST.get("shown", choice.fingerprint) == choice.fingerprint:
                run(choice, **form.cleaned_data)
                return None
            notices.append(CHANGED_MEANWHILE)
    except JevMemoryError as error:
        notices.append(in_plain_words(error))
    choice = chooser(rows, now)
    context = {
        **model_admin.admin_site.each_context(request),
        "opts": model_admin.opts,
        "title": title,
        "form": form,
        "notices": notices,
        "choice": choice,
        "count": len(choice.ids),
        "carried": [
            *((name, value) for name in CARRIED for value in request.POST.getlist(name)),
            *(("asked_at", now.isoformat()), ("shown", choice.fingerprint)),
        ],
        **details(choice),
    }
    return TemplateResponse(request, "admin/memories/ask_first.html", context)
