"""Imports that outlast their request.

The file never enters the database, since it may hold secrets, and text that someone then forgets. It
stays in the memory of the process that received it, and the job's row holds only progress and the report.
"""

import logging
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import DatabaseError, connection
from django.utils import timezone
from pydantic import TypeAdapter

from memories.errors import Conflict, JevMemoryError, NotFound, RateLimited
from memories.formats.document import Document
from memories.models import Job
from memories.models.fields import digest
from memories.services.base.access import Access
from memories.services.base.jobs import CLAIM, in_background, name_of, renew_claims
from memories.services.transfer.importing import run_import
from memories.services.transfer.report import ImportReport
from memories.services.transfer.run import ImportOptions, Run

logger = logging.getLogger(__name__)

STOPPED = "The server stopped during the import. Send the file again: it goes on where it stopped."
FAILED = "It failed unexpectedly. See the server's log. Sending the file again stores nothing twice."
REPORT = TypeAdapter(ImportReport)
AT_ONCE = 2
_slots = threading.BoundedSemaphore(AT_ONCE)


@dataclass(frozen=True)
class ImportStatus:
    id: UUID
    state: str
    done: int
    total: int
    report: ImportReport | None
    error: str | None


def give_up(job: Job) -> None:
    """Fail an import whose process died. A worker runs this only once that process's claim has lapsed."""
    raise Conflict(STOPPED)


HANDLER = name_of(give_up)


def start_import(access: Access, document: Document, options: ImportOptions) -> ImportStatus:
    if not _slots.acquire(blocking=False):
        raise RateLimited(f"{AT_ONCE} imports are running here already. Try again when one ends.")
    try:
        run = Run(access, document, options)
        job = _create_job(run)
        # Python aborts if it exits while a daemon thread is inside a model, so it waits for the batch.
        threading.Thread(target=_work, args=[run, job], daemon=False, name="jevmemory-import").start()
    except BaseException:
        _slots.release()
        raise
    return _status(job)


def import_status(access: Access, import_id: UUID) -> ImportStatus:
    jobs = Job.objects.filter(space=access.space, handler=HANDLER, pk=import_id)
    job = (jobs.filter(key=_key(access, import_id)) if access.bound_user else jobs).first()
    if job is None:
        raise NotFound("No such import. Reports are kept for a day.")
    return _status(job)


def latest_import(access: Access) -> ImportStatus | None:
    """The space's latest, for a page that was opened again. A preview that has ended is of no use there."""
    jobs = Job.objects.filter(space=access.space, handler=HANDLER).order_by("-created_at")
    job = jobs.first()
    if job is None or job.key != _key(access, job.pk):
        return None
    status = _status(job)
    return None if status.report and status.report.dry_run else status


def _key(access: Access, import_id: UUID) -> str:
    """Ties an import to the user that its key was bound to, without naming them."""
    return digest(f"{import_id}/{access.bound_user or ''}")


def _create_job(run: Run) -> Job:
    return Job.objects.create(
        id=run.id,
        space=run.access.space,
        handler=HANDLER,
        key=_key(run.access, run.id),
        state=Job.State.RUNNING,
        due_at=timezone.now() + CLAIM,
        total=run.report.records,
    )


def _work(run: Run, job: Job) -> None:
    def update(**fields: Any) -> None:
        Job.objects.filter(pk=job.pk).update(due_at=timezone.now() + CLAIM, **fields)

    def progress(done: int, total: int) -> None:
        if _is_exiting():
            raise Conflict(STOPPED)
        update(done=done, state=Job.State.RUNNING, error="")

    has_ended = threading.Event()
    try:
        threading.Thread(target=_keep_claim, args=[job, has_ended], daemon=True).start()
        with in_background(job.space_id):
            report = run_import(run, progress)
        update(state=Job.State.DONE, done=job.total, result=REPORT.dump_python(report, mode="json"), error="")
    except JevMemoryError as error:
        update(state=Job.State.FAILED, error=STOPPED if _is_exiting() else str(error))
    except Exception:
        # Once Python has begun to exit, thread pools refuse work.
        if not _is_exiting():
            logger.exception("An import failed")
        update(state=Job.State.FAILED, error=STOPPED if _is_exiting() else FAILED)
    finally:
        has_ended.set()
        _slots.release()
        connection.close()


def _is_exiting() -> bool:
    return not threading.main_thread().is_alive()


def _keep_claim(job: Job, has_ended: threading.Event) -> None:
    """Renew the job's claim until the import ends, since one batch may outlast a claim."""
    while not has_ended.wait(CLAIM.total_seconds() / 4):
        with suppress(DatabaseError):
            renew_claims([job])
        connection.close()


def _status(job: Job) -> ImportStatus:
    report = job.result and REPORT.validate_python(job.result)
    return ImportStatus(job.pk, str(job.state), job.done, job.total, report, job.error or None)
