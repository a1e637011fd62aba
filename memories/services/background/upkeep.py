"""Scheduled work: expiry, retention and keeping stored features current."""

from collections.abc import Callable
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from memories.models import Features, Job, Memory, Space, Status
from memories.search import extract, features_version
from memories.services.base import jobs
from memories.services.base.access import Access
from memories.services.base.runtime import get_encoder
from memories.services.base.telemetry import traces
from memories.services.conversations.history.removal import delete_idle
from memories.services.conversations.recall import passages
from memories.services.store.batches import apply_to_all, in_batches
from memories.services.store.change import Change
from memories.services.store.editing import evict_if_expired
from memories.services.store.residue import leave_no_copy

INTERVAL = timedelta(minutes=1)
REJECTED_KEPT = timedelta(days=30)
JOBS_KEPT = timedelta(days=1)
FEATURES_PER_STEP = 500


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
    traces.prune()
    Job.objects.filter(state__in=[Job.State.DONE, Job.State.FAILED], due_at__lt=now - JOBS_KEPT).delete()
    # Finishes any forgetting that a crash cut short. Only hourly, since it can make writers wait.
    if now.minute == 0:
        leave_no_copy()


def _drop_lapsed(change: Change, memories: list[Memory]) -> None:
    cutoff = change.now - REJECTED_KEPT
    change.delete([m for m in memories if m.status == Status.REJECTED and m.updated_at < cutoff])
    transaction.on_commit(leave_no_copy)


def reindex(progress: Callable[[int, int], None]) -> None:
    """Encode again whatever another embedding model encoded."""
    encoder = get_encoder()
    version = features_version(encoder)
    stale = list(Features.objects.exclude(version=version).values_list("pk", flat=True))
    for start in range(0, len(stale), FEATURES_PER_STEP):
        texts = Memory.objects.filter(id__in=stale[start : start + FEATURES_PER_STEP]).only("text", "lead_in")
        fresh = [Features(memory_id=m.id, version=version, data=extract(encoder, m.full_text)) for m in texts]
        Features.objects.bulk_update(fresh, ["version", "data"])
        progress(min(start + FEATURES_PER_STEP, len(stale)), len(stale))
    passages.reindex(progress)
