import atexit
import gc
import os
from collections.abc import Iterable
from io import BytesIO
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.core.wsgi import get_wsgi_application

from memories import limits

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "jevmemory_site.settings")
django_application = get_wsgi_application()


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    if environ.get("HTTP_TRANSFER_ENCODING") and not environ.get("CONTENT_LENGTH"):
        # Django reads no body unless it is told the length.
        body = environ["wsgi.input"].read(limits.REQUEST_BYTES + 1)
        if len(body) > limits.REQUEST_BYTES:
            return _refuse_unsized(start_response)
        environ |= {"wsgi.input": BytesIO(body), "CONTENT_LENGTH": str(len(body))}
    response = django_application(environ, start_response)  # type: ignore[arg-type]
    if response.streaming:
        return response
    # The server sends a list in one write, with its length.
    content = list(response)  # type: ignore[call-overload]
    response.close()
    return content


def _refuse_unsized(start_response: StartResponse) -> list[bytes]:
    from memories.api.edge import error_reply
    from memories.errors import LimitExceeded

    message = f"A request without a Content-Length may be at most {limits.REQUEST_BYTES // 2**20} MB."
    response = error_reply(LimitExceeded(message))
    start_response(f"{response.status_code} {response.reason_phrase}", list(response.items()))
    return [response.content]


def start_worker() -> WSGIApplication:
    """The application, with its models loaded and its background loop running."""
    from django.urls import get_resolver

    from memories.services.runtime import get_encoder, get_judge
    from memories.services.worker import Worker

    get_resolver().resolve("/healthz")
    get_encoder()
    get_judge()
    worker = Worker()
    worker.start()
    atexit.register(worker.stop)
    gc.freeze()
    return application
