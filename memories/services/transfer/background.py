"""Imports that outlast their request.

The file never enters the database, since it may hold secrets, and text that someone then forgets. It
stays in the memory of the process that received it, and the job's row holds only progress and the report.
"""

import logging
import threading
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import connection
from django.utils import timezone
from pydantic import TypeAdapter

from memories.errors import Conflict, JevMemoryError, NotFound, RateLimited
from memories.formats.document import Document
from memories.models import Job
from memories.models.fields import digest, ordered_uuid
from memories.services.base.access import Access
from memories.services.base.jobs import name_of
from memories.services.transfer.importing import run_import
from memories.services.transfer.run import ImportOptions, ImportReport, Run

logger = logging.getLogger(__name__)

# Each batch renews the claim. If it lapses, the process has died, and a worker runs `give_up`.
CLAIM = timedelta(minutes=2)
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
    raise Conflict("The server stopped during the import. Send the file again: nothing will be stored twice.")


HANDLER = name_of(give_up)


def start_import(access: Access, document: Document, options: ImportOptions) -> ImportStatus:
    if not _slots.acquire(blocking=False):
        raise RateLimited(f"{AT_ONCE} imports are running here already. Try again when one ends.")
    try:
        run = Run(access, document, options)
        job = _create_job(access, len(document))
        threading.Thread(target=_work, args=[run, job], daemon=True, name="jevmemory-import").start()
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


def _key(access: Access, import_id: UUID) -> str:
    """Ties an import to the user that its key was bound to, without naming them."""
    return digest(f"{import_id}/{access.bound_user or ''}")


def _create_job(access: Access, total: int) -> Job:
    import_id = ordered_uuid()
    return Job.objects.create(
        id=import_id,
        space=access.space,
        handler=HANDLER,
        key=_key(access, import_id),
        state=Job.State.RUNNING,
        due_at=timezone.now() + CLAIM,
        total=total,
    )


def _work(run: Run, job: Job) -> None:
    def update(**fields: Any) -> None:
        Job.objects.filter(pk=job.pk).update(due_at=timezone.now() + CLAIM, **fields)

    try:
        report = run_import(run, lambda done, _: update(done=done, state=Job.State.RUNNING, error=""))
        update(state=Job.State.DONE, done=job.total, result=asdict(report), error="")
    except JevMemoryError as error:
        update(state=Job.State.FAILED, error=str(error))
    except Exception:
        logger.exception("An import failed")
        update(state=Job.State.FAILED, error="It failed unexpectedly. See the server's log.")
    finally:
        _slots.release()
        connection.close()


def _status(job: Job) -> ImportStatus:
    report = job.result and TypeAdapter(ImportReport).validate_python(job.result)
    return ImportStatus(job.pk, str(job.state), job.done, job.total, report, job.error or None)
