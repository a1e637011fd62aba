from django.http import HttpRequest, HttpResponse
from ninja import Router

from memories.api.edge import reply

router = Router(tags=["operations"])


def healthz(request: HttpRequest) -> HttpResponse:
    return reply({"status": "ok"})
