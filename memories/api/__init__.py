"""The HTTP API for agents."""

from typing import Any

from ninja import NinjaAPI

from memories.api import conversations, facts, gates, links, operations, transfer
from memories.api.edge import BodyParser, KeyAuth, answer_errors, as_endpoint

api = NinjaAPI(
    title="jevmemory",
    version="1",
    description="Long-term memory for AI agents. Send `Authorization: Bearer KEY`.",
    urls_namespace="memories-api",
    auth=KeyAuth(),
    parser=BodyParser(),
)
answer_errors(api)
for module in (gates, facts, links, conversations, transfer, operations):
    api.add_router("", module.router)

urls: Any = api.urls
for pattern in urls[0]:
    pattern.callback = as_endpoint(pattern.callback)
