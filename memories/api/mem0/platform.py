"""The routes of Mem0's hosted platform, which its Python and npm clients call."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from django.http import HttpResponse
from ninja import Query, Router

from memories.api.edge import Request, reply
from memories.api.mem0.edge import Done, query_of, replies
from memories.services.mem0_api import adding, deleting, entities, inputs, reading, searching, updating
from memories.services.mem0_api.records import Record

router = Router(tags=["platform"])

PAGE_SIZE = 100


@dataclass
class Ping:
    status: Literal["ok"]
    org_id: str
    project_id: str
    user_email: None


@dataclass
class AddReply:
    results: list[adding.Added]
    ignored: list[str]
    message: str = "The messages were read."
    status: Literal["SUCCEEDED"] = "SUCCEEDED"
    event_id: None = None


@dataclass
class Results:
    results: list[Record]
    ignored: list[str]


@dataclass
class Page:
    count: int
    next: str | None
    previous: str | None


@dataclass
class RecordPage(Page, Results):
    pass


@dataclass
class EntityPage(Page):
    results: list[entities.KnownEntity]
    total_users: int
    total_agents: int
    total_apps: int
    total_runs: int


@dataclass
class Deleted(Done):
    cascade_count: int


def _page(request: Request, number: int, size: int, count: int) -> dict[str, object]:
    def link(to: int) -> str:
        return request.build_absolute_uri(f"?page={to}&page_size={size}")

    return {
        "count": count,
        "next": link(number + 1) if number * size < count else None,
        "previous": link(number - 1) if number > 1 else None,
    }


@router.get("/v1/ping/", response=replies(Ping))
def ping(request: Request) -> HttpResponse:
    """Python's client will not start without an organisation and a project."""
    return reply(Ping("ok", "jevmemory", request.auth.space.name, None))


@router.post("/v3/memories/add/", response=replies(AddReply))
def add(request: Request, body: inputs.AddRequest) -> HttpResponse:
    """It has finished when it answers, so there is no event to poll."""
    return reply(AddReply(adding.add(request.auth, body), body.ignored))


@router.post("/v3/memories/search/", response=replies(Results))
def search(request: Request, body: inputs.SearchRequest) -> HttpResponse:
    return reply(Results(searching.search(request.auth, body, body.as_filter()), body.ignored))


@router.post("/v3/memories/", response=replies(RecordPage))
def get_all(request: Request, body: inputs.ListRequest, paging: Query[inputs.Paging]) -> HttpResponse:
    number, size = paging.page or 1, paging.page_size or PAGE_SIZE
    records, count = reading.list_matching(
        request.auth,
        body.as_filter(),
        start=(number - 1) * size,
        size=size,
        expired=bool(body.show_expired),
        superseded=body.latest_only is False,
    )
    return reply(_page(request, number, size, count) | {"results": records, "ignored": body.ignored})


@router.delete("/v1/memories/", response=replies(Done))
def delete_all(request: Request, query: Query[inputs.DeleteAllRequest]) -> HttpResponse:
    deleting.delete_all(request.auth, inputs.DeleteAllRequest.parse(**query_of(request)))
    return reply(Done("Memories deleted successfully!"))


@router.get("/v1/memories/{id}/", response=replies(Record))
def get(request: Request, id: str) -> HttpResponse:
    return reply(reading.get(request.auth, id))


@router.put("/v1/memories/{id}/", response=replies(Record))
def update(request: Request, id: str, body: inputs.Update) -> HttpResponse:
    updating.update_all(request.auth, [(id, body)])
    return reply(reading.get(request.auth, id))


@router.delete("/v1/memories/{id}/", response=replies(Deleted))
def delete(request: Request, id: str, query: Query[inputs.DeleteRequest]) -> HttpResponse:
    linked = deleting.delete(request.auth, [id], linked=query.delete_linked)
    return reply(Deleted("Memory deleted successfully!", linked))


@router.get("/v1/memories/{id}/history/", response=replies(list[reading.Event]))
def history(request: Request, id: str) -> HttpResponse:
    return reply(reading.history(request.auth, id))


@router.put("/v1/batch/", response=replies(Done))
def batch_update(request: Request, body: inputs.BatchUpdate) -> HttpResponse:
    updating.update_all(request.auth, [(each.memory_id, each) for each in body.memories])
    return reply(Done(f"Successfully updated {len(body.memories)} memories"))


@router.delete("/v1/batch/", response=replies(Done))
def batch_delete(request: Request, body: inputs.BatchDelete) -> HttpResponse:
    deleting.delete(request.auth, [each.memory_id for each in body.memories])
    return reply(Done(f"Successfully deleted {len(body.memories)} memories"))


@router.get("/v1/entities/", response=replies(EntityPage))
def users(request: Request, paging: Query[inputs.Paging]) -> HttpResponse:
    """All of them, unless a page is asked for: the clients' `reset` deletes only what one reply lists."""
    found = entities.list_entities(request.auth)
    number, size = paging.page or 1, paging.page_size or (PAGE_SIZE if paging.page else len(found))
    counts = Counter[str](entity.type for entity in found)
    totals = {f"total_{each}s": counts[each] for each in ("user", "agent", "app", "run")}
    listed = found[(number - 1) * size : number * size]
    return reply(_page(request, number, size, len(found)) | {"results": listed} | totals)


@router.delete("/v2/entities/{type}/{path:name}/", response=replies(Done))
def delete_users(request: Request, type: inputs.EntityType, name: str) -> HttpResponse:
    deleting.delete_entity(request.auth, inputs.Entity.parse(type=type, name=name))
    return reply(Done("Entity deleted successfully."))
