import os
from collections.abc import Iterable, Iterator
from wsgiref.types import InputStream, StartResponse, WSGIEnvironment

from django.core.wsgi import get_wsgi_application
from django.http import StreamingHttpResponse

from memories import limits
from memories.errors import LimitExceeded
from memories.formats import archives

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "jevmemory_site.settings")
django_application = get_wsgi_application()

from memories.services.base.waiting import release_connection  # noqa: E402  (needs Django to be set up)


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    if environ.get("HTTP_TRANSFER_ENCODING") and not environ.get("CONTENT_LENGTH"):
        _admit_chunked_body(environ)
    response = django_application(environ, start_response)
    if isinstance(response, StreamingHttpResponse):
        response.streaming_content = _without_a_connection(response.streaming_content)  # type: ignore[arg-type]
        return response
    # The server sends a list in one write, with its length.
    content = list(response)
    response.close()
    return content


def _admit_chunked_body(environ: WSGIEnvironment) -> None:
    """Django reads no body unless it is told the length, so it is told the most that is allowed."""
    limit = archives.MAX_BYTES if environ["PATH_INFO"] == "/api/v1/import" else limits.REQUEST_BYTES
    environ |= {"wsgi.input": LimitedBody(environ["wsgi.input"], limit), "CONTENT_LENGTH": str(limit)}


class LimitedBody:
    """A body that fails when it runs past its limit. Django would cut it there without a word."""

    def __init__(self, stream: InputStream, limit: int) -> None:
        self._stream, self._limit, self._read = stream, limit, 0

    def read(self, size: int) -> bytes:
        return self._counted(self._stream.read(size))

    def readline(self, size: int) -> bytes:
        return self._counted(self._stream.readline(size))

    def _counted(self, data: bytes) -> bytes:
        self._read += len(data)
        if self._read >= self._limit and self._stream.read(1):
            raise LimitExceeded(f"This request may be at most {self._limit // 2**20} MB.")
        return data


def _without_a_connection(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """A slow reader must not keep one from the pool."""
    for chunk in chunks:
        release_connection()
        yield chunk
