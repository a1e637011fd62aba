"""Mem0's two HTTP APIs, for programs that were written for them."""

from typing import Any

from ninja import NinjaAPI

from memories.api.edge import BodyParser, answer_errors, as_endpoint
from memories.api.mem0 import platform, self_hosted
from memories.api.mem0.edge import KeyAuth, error_reply

api = NinjaAPI(
    title="jevmemory as Mem0",
    version="1",
    description="Mem0's platform and self-hosted routes. Send `Authorization: Token KEY`.",
    urls_namespace="memories-mem0",
    docs_url=None,
    auth=KeyAuth(),
    parser=BodyParser(),
)
answer_errors(api, error_reply)
for module in (platform, self_hosted):
    api.add_router("", module.router)

urls: Any = api.urls
for pattern in urls[0]:
    pattern.callback = as_endpoint(pattern.callback, error_reply)
