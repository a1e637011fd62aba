"""Background work as rows. A job runs at least once, so its handler must be safe to repeat."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

from django.db import IntegrityError, transaction
from django.db.models import Exists, F, OuterRef
from django.utils import timezone
from django.utils.module_loading import import_string

from memories import cores
from memories.errors import JevMemoryError, Unavailable
from memories.models import Job, Owner, Space
from memories.services.base.waiting import release_connection

logger = logging.getLogger(__name__)

Handler = Callable[[Job], Any]
State = Job.State

CLAIM = timedelta(seconds=20)
MOST_ATTEMPTS = 5
RETRY_AFTER = timedelta(seconds=5)
# A handler that has saved its place returns this, and is called again after the jobs that are waiting.
UNFINISHED = object()

# A row holds the name, so a handler may move without a migration. A released name never changes.
HANDLERS = {
    "apply-compaction": "memories.services.curation.runs.apply_run",
    "discard-cached": "memories.services.base.shared_cache.discard_later",
    "give-kinds": "memories.services.gates.kinds.give_kinds",
    "import": "memories.services.transfer.background.give_up",
    "reencode": "memories.services.background.reencoding.reencode",
    "second-opinion": "memories.services.gates.second_opinion.give_second_opinion",
    "summarise": "memories.services.conversations.summaries.summarise_job",
    "survey-compaction": "memories.services.curation.runs.survey_run",
    "truncate-log": "memories.services.store.residue.truncate_log_later",
    "upkeep": "memories.services.background.upkeep.upkeep",
}


def name_of(handler: Handler) -> str:
    """The name that a job's row stores. A host project's handler goes by its dotted path."""
    path = f"{handler.__module__}.{handler.__name__}"
    names = {listed: name for name, listed in HANDLERS.items()}
    if path.startswith("memories.") and path not in names:
        raise LookupError(f"Give {path} a name in jobs.HANDLERS.")
    return names.get(path, path)


def enqueue(
    handler: Handler,
    *,
    space: Space | None = None,
    owner: Owner | None = None,
    key: str | None = None,
    due_at: datetime | None = None,
    **payload: Any,
) -> Job:
    """Have a worker call `handler(job)`. Nothing is added while a job with the same `key` is waiting.

    What the handler returns is kept as the job's result for a day. Without one, the row goes at once.
    """
    job = Job(
        handler=name_of(handler),
        space_id=owner.space_id if owner else space.pk if space else None,
        owner=owner,
        key=key or uuid4().hex,
        due_at=due_at or timezone.now(),
        payload=payload,
    )
    Job.objects.bulk_create([job], ignore_conflicts=True)
    return job


def report(job: Job, done: int, total: int) -> None:
    Job.objects.filter(pk=job.pk).update(done=done, total=total)


def claim() -> Job | None:
    """Take a job that is due, or one whose worker died."""
    now = timezone.now()
    due = Job.objects.filter(state__in=[State.QUEUED, State.RUNNING], due_at__lte=now)
    # A job cannot start while another with its key runs, and many such jobs would crowd out the rest.
    is_behind = Exists(Job.objects.filter(key=OuterRef("key"), state=State.RUNNING))
    ready = due.exclude(is_behind, state=State.QUEUED).order_by("due_at")
    # One space's backlog must not keep every runner from the other spaces.
    busy = Job.objects.filter(state=State.RUNNING, due_at__gt=now, space__isnull=False).values("space")
    oldest = list(ready.values_list("pk", "attempts")[:10])
    others = list(ready.exclude(space__in=busy).values_list("pk", "attempts")[:10]) if oldest[1:] else []
    for pk, attempts in (*others, *oldest):
        try:
            with transaction.atomic():
                unclaimed = due.filter(pk=pk, attempts=attempts)
                if unclaimed.update(state=State.RUNNING, due_at=now + CLAIM, attempts=F("attempts") + 1):
                    return Job.objects.get(pk=pk)
        except IntegrityError:
            continue  # another job with its key has just started
    return None


def renew_claims(running: list[Job]) -> None:
    Job.objects.filter(pk__in=[job.pk for job in running], state=State.RUNNING).update(
        due_at=timezone.now() + CLAIM
    )


def in_background(space_id: int | None) -> AbstractContextManager[None]:
    """Model runs in this block take turns with other spaces' and give way to quick requests."""
    return cores.doing(cores.Work(lambda: space_id, before_waiting=release_connection))


def run(job: Job) -> None:
    row = Job.objects.filter(pk=job.pk, attempts=job.attempts)
    if job.attempts > MOST_ATTEMPTS:
        row.update(state=State.FAILED, payload={}, error=job.error or "Its worker stopped every time.")
        return
    try:
        with in_background(job.space_id):
            result = import_string(HANDLERS.get(job.handler, job.handler))(job)
    except Unavailable as error:
        # The job stays claimed, and is taken again when the claim lapses.
        row.update(due_at=timezone.now() + RETRY_AFTER * 2 ** (job.attempts - 1), error=str(error))
    except JevMemoryError as error:
        row.update(state=State.FAILED, payload={}, error=str(error))
    except Exception:
        logger.exception("Job %s failed", job.handler)
        row.update(due_at=timezone.now() + RETRY_AFTER, error="It failed unexpectedly. See the server's log.")
    else:
        if result is None:
            row.delete()
        elif result is UNFINISHED:
            row.update(state=State.QUEUED, due_at=timezone.now(), attempts=0, error="")
        else:
            row.update(state=State.DONE, payload={}, result=result, error="")
