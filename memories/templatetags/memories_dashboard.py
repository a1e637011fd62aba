import json
import re
from datetime import datetime
from typing import Any

from django import template
from django.template import Context
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import mark_safe
from django.utils.timesince import timesince, timeuntil

from memories.dashboard import difference, navigation, shell
from memories.dashboard.queries.review import open_cases
from memories.models import Kind
from memories.services.base.access import spaces_of

register = template.Library()

MOST_IN_BADGE = 99


@register.simple_tag(takes_context=True)
def link(context: Context, name: str, *args: Any, **query: Any) -> str:
    return shell.link(context["focus"], name, *args, **query)


@register.simple_tag(takes_context=True)
def frame(context: Context) -> dict[str, Any]:
    """What the sidebar and the top bar show."""
    request = context["request"]
    cases = open_cases(context["focus"])[: MOST_IN_BADGE + 1].count()
    return {
        "sections": navigation.SECTIONS,
        "section": navigation.section_at(request.path),
        "spaces": spaces_of(request.user),
        "cases": f"{MOST_IN_BADGE}+" if cases > MOST_IN_BADGE else cases,
    }


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#icon-{}"/></svg>', name)


@register.simple_tag
def kinds() -> list[tuple[str, str]]:
    return Kind.choices


@register.filter
def number(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}"


@register.filter
def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


@register.filter
def ago(moment: datetime) -> str:
    now = timezone.now()
    if abs((now - moment).total_seconds()) < 60:
        words = "just now"
    else:
        words = (
            f"{timesince(moment, now, depth=1)} ago" if moment < now else f"in {timeuntil(moment, depth=1)}"
        )
    exact = f"{moment:%Y-%m-%d %H:%M:%S %Z}"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, words)


@register.simple_tag
def meter(score: float | None, kind: str = "") -> str:
    """A score from 0 to 1, as a bar and a figure. Its tooltip has more digits, for one near a threshold."""
    if score is None:
        return format_html('<small class="score">{}</small>', "not judged")
    return format_html(
        '<span class="score {0}" title="{2}"><progress value="{1}" aria-hidden="true"></progress>{1}</span>',
        kind,
        f"{score:.2f}",
        f"{score:.4f}",
    )


@register.simple_tag(takes_context=True)
def reason(context: Context, text: str) -> str:
    """A verdict's reason, with a link for each correction that it names."""

    def linked(named: re.Match[str]) -> str:
        return format_html('<a href="{}">{}</a>', link(context, "corrections", id=named[1]), named[0])

    return mark_safe(re.sub(r"(?<= )#(\d+)", linked, escape(text)))


register.simple_tag(difference.marked)
