"""Scheduled work: expiry and retention."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from memories.models import Job, Memory, Space, Status
from memories.services.base import jobs
from memories.services.base.access import Access
from memories.services.base.telemetry import traces
from memories.services.conversations.history.removal import delete_idle
from memories.services.forgetting import forget_all
from memories.services.gates.kinds import give_kinds
from memories.services.store.batches import apply_to_all, in_batches
from memories.services.store.change import Change
from memories.services.store.editing import evict_if_expired
from memories.services.store.residue import leave_no_copy

INTERVAL = timedelta(minutes=1)
REJECTED_KEPT = timedelta(days=30)
JOBS_KEPT = timedelta(days=1)


def schedule_upkeep() -> None:
    """Every worker asks for the same moment under the same key, so it runs once."""
    now = timezone.now()
    jobs.enqueue(upkeep, key="upkeep", due_at=now.replace(second=0, microsecond=0) + INTERVAL)


def upkeep(job: Job | None = None) -> None:
    now = timezone.now()
    for space in Space.objects.all():
        access = Access(space, "background")
        apply_to_all(access, access.memories().expired().values_list("id", flat=True), evict_if_expired)
        # A rejection that an operator made stays for as long as the gate learns from it.
        lapsed = access.memories().filter(
            status=Status.REJECTED, correction=None, created_at__lt=now - REJECTED_KEPT
        )
        in_batches(access, lapsed.values_list("id", flat=True), _drop_lapsed)
        delete_idle(access)
        if due := list(access.memories().filter(forget_at__lte=now).values_list("id", flat=True)):
            forget_all(access, due)
        if access.memories().filter(kind="").exists():
            jobs.enqueue(give_kinds, space=space, key=f"kinds-{space.pk}")
    traces.prune()
    Job.objects.filter(state__in=[Job.State.DONE, Job.State.FAILED], due_at__lt=now - JOBS_KEPT).delete()
    # Finishes any forgetting that a crash cut short. Only hourly, since it can make writers wait.
    if now.minute == 0:
        leave_no_copy()


def _drop_lapsed(change: Change, memories: list[Memory]) -> None:
    cutoff = change.now - REJECTED_KEPT
    change.delete([m for m in memories if m.status == Status.REJECTED and m.updated_at < cutoff])
    transaction.on_commit(leave_no_copy)
