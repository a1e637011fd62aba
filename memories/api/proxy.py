"""The chat proxy's endpoints: OpenAI's addresses, with our keys."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI

from memories.api.edge import KeyAuth, Request, answer_errors, as_endpoint, error_reply
from memories.api.events import EVENT, EVENTS, error_event, event_stream
from memories.errors import JevMemoryError, NotFound
from memories.json_size import check_value_count
from memories.services.conversations.proxy import ProxiedChat, Relayed, list_models
from memories.services.conversations.proxy.request import Options

api = NinjaAPI(
    title="jevmemory's chat proxy",
    version="1",
    description="OpenAI's Chat Completions with memory. Fields that are not listed are relayed too.",
    urls_namespace="memories-proxy",
    docs_url=None,
    auth=KeyAuth(),
)
answer_errors(api)

TEXT, OBJECT = {"type": "string"}, {"type": "object"}
JSON = {"application/json": {"schema": OBJECT}}
MESSAGE = {
    "type": "object",
    "properties": {
        "role": {"enum": ["user", "assistant", "system", "developer", "tool"]},
        "content": {"anyOf": [TEXT, {"type": "array", "items": OBJECT}, {"type": "null"}]},
        "tool_calls": {"type": "array", "items": OBJECT},
    },
    "required": ["role", "content"],
}
CHAT = {
    "type": "object",
    "properties": {
        "messages": {"type": "array", "items": MESSAGE},
        "stream": {"type": "boolean"},
        **dict.fromkeys(["model", "user", "safety_identifier"], TEXT),
    },
    "required": ["messages"],
}
HEADERS = {"X-Memory-User": TEXT} | Options.model_json_schema()["properties"]
FAILURE = {"default": {"description": "Our error, or the chat model's as it came", "content": JSON}}


@api.post(
    "/chat/completions",
    openapi_extra={
        "parameters": [{"in": "header", "name": name, "schema": schema} for name, schema in HEADERS.items()],
        "requestBody": {"required": True, "content": {"application/json": {"schema": CHAT}}},
        "responses": {200: {"content": JSON | {EVENTS: {"schema": EVENT}}}, **FAILURE},
    },
)
def chat_completions(request: Request) -> HttpResponseBase:
    """Send the chat on with what is remembered of its user, and record the turn."""
    check_value_count(request.body)
    chat = ProxiedChat(request.auth, request.body, request.headers)
    chat.send()
    response = event_stream(Relay(chat), chat.headers) if chat.is_stream else _as_it_came(chat.whole())
    response["X-Memory"] = chat.memory
    if chat.conversation_id:
        response["X-Memory-Conversation"] = quote(chat.conversation_id)
    return response


@api.get("/models", openapi_extra={"responses": {200: {"content": JSON}, **FAILURE}})
def models(request: Request) -> HttpResponse:
    """The chat model's server's own list."""
    return _as_it_came(list_models())


@csrf_exempt
def no_such_endpoint(request: HttpRequest) -> HttpResponse:
    return error_reply(NotFound("The chat proxy serves only /v1/chat/completions and /v1/models."))


class Relay:
    """Not a generator, whose cleanup would be skipped if the client left before the first event."""

    def __init__(self, chat: ProxiedChat) -> None:
        self._chat, self.close = chat, chat.close

    def __iter__(self) -> Iterator[bytes]:
        try:
            yield from self._chat
        except JevMemoryError as error:
            yield error_event(error)


def _as_it_came(relayed: Relayed) -> HttpResponse:
    return HttpResponse(relayed.body, status=relayed.status, headers=relayed.headers)


urls: Any = api.urls
for pattern in urls[0]:
    pattern.callback = as_endpoint(pattern.callback)
