from dataclasses import dataclass

from django.http import HttpResponse
from ninja import Query, Router

from memories.api.edge import Request, query_of, replies, reply
from memories.services import forgetting
from memories.services.base.inputs import ForUser, PageRequest, Patch, ProfileRequest, Replacement
from memories.services.curation import facts
from memories.services.curation.stats import Stats, stats
from memories.services.store import lineage, reading, users
from memories.services.store.snapshot import Fact

router = Router(tags=["memories"])


@dataclass
class Identity:
    space: str
    user_id: str | None
    granted_users: list[str]
    read_only: bool


@router.get("/memories/{id}", response=replies(Fact))
def get_memory(request: Request, id: str) -> HttpResponse:
    return reply(reading.get_memory(request.auth, id))


@router.get("/memories/{id}/history", response=replies(lineage.Lineage))
def memory_history(request: Request, id: str) -> HttpResponse:
    """Its versions, what it superseded and what superseded it, oldest first."""
    return reply(lineage.history_of(request.auth, id))


@router.patch("/memories/{id}", response=replies(Fact))
def update_memory(request: Request, id: str, body: Patch) -> HttpResponse:
    """Pin, tag, or set a kind or an expiry. The text never changes."""
    return reply(facts.update(request.auth, id, **body.model_dump(exclude_unset=True)))


@router.delete("/memories/{id}", response=replies(None, 204))
def forget(request: Request, id: str) -> HttpResponse:
    """Remove the fact and its earlier edits for good."""
    forgetting.forget(request.auth, id)
    return HttpResponse(status=204)


@router.post("/memories/{id}/replace", response=replies(Fact))
def replace(request: Request, id: str, body: Replacement) -> HttpResponse:
    """Store a new version, which supersedes this one and inherits its pin, key and tags."""
    return reply(facts.replace(request.auth, id, body.text))


@router.post("/memories/{id}/restore", response=replies(Fact))
def restore(request: Request, id: str) -> HttpResponse:
    """Make an evicted or rejected fact active. The same verdict does not recur."""
    return reply(facts.restore(request.auth, id))


@router.post("/erase", response=replies(forgetting.Erased))
def erase(request: Request, body: ForUser) -> HttpResponse:
    """Remove everything held about one user, for good."""
    return reply(forgetting.erase(request.auth, body.user_id))


@router.get("/profile", response=replies(reading.Profile))
def profile(request: Request, query: Query[ProfileRequest]) -> HttpResponse:
    """The user's keyed facts, pins, rules and safety facts."""
    return reply(reading.profile(request.auth, **dict(ProfileRequest.parse(**query_of(request)))))


@router.get("/users", response=replies(users.UserPage))
def list_users(request: Request, query: Query[PageRequest]) -> HttpResponse:
    """The users that the key can see, with counts."""
    return reply(users.list_users(request.auth, **dict(PageRequest.parse(**query_of(request)))))


@router.get("/stats", response=replies(Stats))
def get_stats(request: Request, query: Query[ForUser]) -> HttpResponse:
    """Counts over one user, or over everything that the key can see."""
    user_id = ForUser.parse(**query_of(request)).user_id
    return reply(stats(request.auth.narrowed_to(user_id) if user_id else request.auth))


@router.get("/whoami", response=replies(Identity))
def whoami(request: Request) -> HttpResponse:
    """What the key may do."""
    access = request.auth
    return reply(Identity(access.space.name, access.bound_user, list(access.granted_users), access.read_only))
