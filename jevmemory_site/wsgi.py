import os
from collections.abc import Iterable, Iterator
from wsgiref.types import InputStream, StartResponse, WSGIEnvironment

from django.core.wsgi import get_wsgi_application
from django.http import StreamingHttpResponse

from memories import limits
from memories.errors import InvalidInput, LimitExceeded
from memories.formats import archives

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "jevmemory_site.settings")
django_application = get_wsgi_application()

from memories.services.waiting import release_connection  # noqa: E402  (needs Django to be set up)


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    _guard_body(environ)
    response = django_application(environ, start_response)
    if isinstance(response, StreamingHttpResponse):
        response.streaming_content = _without_a_connection(response.streaming_content)  # type: ignore[arg-type]
        return response
    # The server sends a list in one write, with its length.
    content = list(response)
    response.close()
    return content


def _guard_body(environ: WSGIEnvironment) -> None:
    is_import, declared = environ["PATH_INFO"] == "/api/v1/import", environ.get("CONTENT_LENGTH")
    if not declared and environ.get("HTTP_TRANSFER_ENCODING"):
        # Django reads no body unless it is told the length, so it is told the most that is allowed.
        limit = archives.MAX_BYTES if is_import else limits.REQUEST_BYTES
        environ |= {"wsgi.input": Body(environ["wsgi.input"], most=limit), "CONTENT_LENGTH": str(limit)}
    elif declared and is_import:
        # The server hides a broken upload. Cut JSON fails to parse, but a cut file could store half a fact.
        environ["wsgi.input"] = Body(environ["wsgi.input"], least=int(declared), most=int(declared))


class Body:
    """A request's body, which fails when it ends early or runs past its limit."""

    def __init__(self, stream: InputStream, *, least: int = 0, most: int) -> None:
        self._stream, self._least, self._most, self._read = stream, least, most, 0

    def read(self, size: int) -> bytes:
        return self._counted(self._stream.read(size))

    def readline(self, size: int) -> bytes:
        return self._counted(self._stream.readline(size))

    def _counted(self, data: bytes) -> bytes:
        self._read += len(data)
        if not data and self._read < self._least:
            raise InvalidInput("The upload was cut off.")
        if self._read >= self._most and self._stream.read(1):
            raise LimitExceeded(f"This request may be at most {self._most // 2**20} MB.")
        return data


def _without_a_connection(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """A slow reader must not keep one from the pool."""
    for chunk in chunks:
        release_connection()
        yield chunk
