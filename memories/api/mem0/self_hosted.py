"""The routes of Mem0's self-hosted server. Most are the platform's under another address."""

from django.http import HttpResponse
from ninja import Query, Router

from memories.api.edge import Request, reply
from memories.api.mem0 import platform
from memories.api.mem0.edge import Done, query_of, replies
from memories.api.mem0.platform import Results
from memories.services.base.inputs import Input
from memories.services.mem0_api import deleting, entities, filters, inputs, reading, searching
from memories.services.mem0_api.records import Record

router = Router(tags=["self-hosted"])

for method, path, view, body in (
    ("POST", "/memories", platform.add, platform.AddReply),
    ("DELETE", "/memories", platform.delete_all, Done),
    ("GET", "/memories/{id}", platform.get, Record),
    ("PUT", "/memories/{id}", platform.update, Record),
    ("DELETE", "/memories/{id}", platform.delete, platform.Deleted),
    ("GET", "/memories/{id}/history", platform.history, list[reading.Event]),
    ("DELETE", "/entities/{type}/{path:name}", platform.delete_users, Done),
):
    name = f"self_hosted_{view.__name__}"
    router.add_api_operation(path, [method], view, response=replies(body), operation_id=name, url_name=name)


@router.get("/memories", response=replies(Results))
def list_memories(request: Request, query: Query[inputs.UnpagedListRequest]) -> HttpResponse:
    query = inputs.UnpagedListRequest.parse(**query_of(request))
    records, _ = reading.list_matching(
        request.auth, filters.parse(query.ids), start=0, size=query.top_k, expired=query.show_expired
    )
    return reply(Results(records, []))


@router.post("/search", response=replies(Results))
def search_memories(request: Request, body: inputs.SearchRequest) -> HttpResponse:
    found = searching.search(request.auth, body, body.as_filter(bare_metadata=True))
    return reply(Results(found, body.ignored))


@router.get("/entities", response=replies(list[entities.KnownEntity]))
def list_entities(request: Request) -> HttpResponse:
    return reply(entities.list_entities(request.auth))


@router.post("/reset", response=replies(Done))
def reset(request: Request, body: Input = Input()) -> HttpResponse:  # noqa: B008
    """Erase every user of the key's space."""
    Input.parse(**query_of(request))  # so that `?user_id=` cannot erase everyone
    deleting.reset(request.auth)
    return reply(Done("All memories reset"))
