"""What each worker process of `serve` does before it takes requests."""

import atexit
import gc
import multiprocessing
import os
import threading
from collections.abc import Callable

from django.conf import settings
from django.db import connection
from django.urls import get_resolver

from jevmemory_site import logs
from jevmemory_site.wsgi import application


def start_worker() -> Callable[..., None]:
    """The application, with its models loaded and its background loop running."""
    from jevmemory_site.rsgi import Adapter
    from memories.services.background.worker import Worker
    from memories.services.base.runtime import load_models

    threading.excepthook = logs.log_thread_failure
    for task in (_end_with_the_server, logs.keep_writing_requests):
        threading.Thread(target=task, daemon=True).start()
    if connection.vendor == "postgresql":
        connection.use_pool(settings.DATABASE_CONNECTIONS)  # type: ignore[attr-defined]
    get_resolver().resolve("/healthz")
    load_models()
    worker = Worker()
    worker.start()
    atexit.register(logs.write_requests)
    atexit.register(worker.stop)
    gc.freeze()
    return Adapter(application)


def _end_with_the_server() -> None:
    """A worker that outlived a killed `serve` would hold the port against the next one."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
