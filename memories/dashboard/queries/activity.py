"""What the Activity pages show."""

from typing import Any

from django.db.models import Count, OuterRef, QuerySet

from memories.dashboard.queries.focus import Focus
from memories.models.journal import Activity, Effect

# What is worth naming, of a fact's fields and of the rows attached to it.
NAMES = {
    "tags": "tags",
    "metadata": "metadata",
    "expires_at": "expiry",
    "kind": "kind",
    "review": "review case",
    "correction": "correction",
    "capture": "link to a message",
}


def recent_activities(focus: Focus) -> QuerySet[Activity]:
    rows = Activity.objects.filter(space=focus.space)
    if focus.user_id:
        rows = rows.filter(owners=focus.owner) if focus.owner else rows.none()
    owners: QuerySet[Any] = Activity.owners.through.objects.filter(activity=OuterRef("pk"))
    return rows.order_by("-created_at").annotate(
        first_user=owners.values("owner__user_id")[:1],
        users=owners.values("activity").annotate(count=Count("*")).values("count"),
    )


def changes_in(effect: Effect) -> list[str]:
    before, after = effect.before, effect.after
    if before is None:
        return ["added" if after["status"] == "active" else f"added as {after['status']}"]
    changes = []
    if before.get("status") != after.get("status"):
        changes.append(f"{before['status']} → {after['status']}")
    if "pinned" in after:
        changes.append("pinned" if after["pinned"] else "unpinned")
    kinds = {name.partition(" ")[0] for name in after}
    return [*changes, *(words for kind, words in NAMES.items() if kind in kinds)] or ["judged again"]
