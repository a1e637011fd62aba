"""A message's extras: the fields of an SDK's own that it came with, such as `refusal` or `tool_name`."""

from typing import Any

from memories.services.conversations.messages.parts import kind_of

IMAGES = "images"
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking")
# The extras that a model's API accepts in a request. It refuses most others, such as `usage`.
TAKEN_BACK = (*REASONING_FIELDS, IMAGES, "refusal", "tool_name", "phase", "providerOptions")
# What SDKs allow on a message that no model or tool wrote.
IN_REQUESTS = (IMAGES, "type", "status", "phase", "providerOptions", "summary", "cache_control")


def for_a_model(message_id: str, content: Any, extras: dict[str, Any]) -> dict[str, Any]:
    """The extras that the SDK which made the message takes back."""
    kept = {name: extras[name] for name in TAKEN_BACK if extras.get(name)}
    if wrapped_item(content, extras):
        return kept | {"type": extras["type"]}
    # OpenAI's Responses pairs an answer with its reasoning by the id that it gave it.
    if extras.get("type") == "message" and extras.get("status") and message_id.startswith("msg_"):
        return kept | {"type": "message", "status": extras["status"], "id": message_id}
    return kept


def wrapped(item: dict[str, Any]) -> dict[str, Any]:
    """An item of OpenAI's Responses that has no role, such as a call, as a message with that one part."""
    role = "tool" if item["type"].endswith("_output") else "assistant"
    return {"role": role, "content": [item], "id": item.get("id"), "type": item["type"]}


def wrapped_item(content: Any, fields: dict[str, Any]) -> dict[str, Any] | None:
    """The item that `wrapped` made this message of, if it did."""
    match content:
        case [item] if "type" in fields and kind_of(item) == fields["type"]:
            return item
    return None
