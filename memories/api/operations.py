from django.http import HttpRequest, HttpResponse
from ninja import Router

from memories.api.edge import Request, replies, reply
from memories.api.prometheus import exposition

router = Router(tags=["operations"])

PLAIN_TEXT = {"responses": {200: {"content": {"text/plain": {"schema": {"type": "string"}}}}}}


def healthz(request: HttpRequest) -> HttpResponse:
    return reply({"status": "ok"})


@router.get("/metrics", response=replies(None), openapi_extra=PLAIN_TEXT)
def metrics(request: Request) -> HttpResponse:
    """The key's space, in Prometheus's text format. A key that is bound to a user is refused."""
    return HttpResponse(exposition(request.auth), content_type="text/plain; version=0.0.4; charset=utf-8")
