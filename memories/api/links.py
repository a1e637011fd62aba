from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urljoin

from django.http import HttpResponse
from django.urls import reverse
from ninja import Router

from memories.api.edge import Request, replies, reply
from memories.conf import config
from memories.services.base.inputs import ForUser
from memories.services.base.personal_links import create_token

router = Router(tags=["memories"])


@dataclass
class Link:
    url: str
    expires_at: datetime


@router.post("/links", response=replies(Link))
def create_link(request: Request, body: ForUser) -> HttpResponse:
    """A short-lived link to the page on which a person sees and changes what is remembered about them."""
    token = create_token(request.auth, user_id=body.user_id)
    page = urljoin(config().public_url or request.build_absolute_uri("/"), reverse("memories:personal"))
    # Browsers never send what follows "#", so no proxy's log and no referrer can hold the token.
    return reply(Link(f"{page}#{token.value}", token.expires_at))
