"""The parts in which Anthropic, the AI SDK and OpenAI's Responses carry tool calls, results and reasoning."""

from collections.abc import Collection
from typing import Any

Part = dict[str, Any]

# Each type of part, and its field that pairs a call with its result.
CALLS = {
    "tool_use": "id",
    "tool-call": "toolCallId",
    "tool-approval-request": "approvalId",
    "function_call": "call_id",
    "custom_tool_call": "call_id",
    "computer_call": "call_id",
}
RESULTS = {
    "tool_result": "tool_use_id",
    "tool-result": "toolCallId",
    "tool-approval-response": "approvalId",
    "function_call_output": "call_id",
    "custom_tool_call_output": "call_id",
    "computer_call_output": "call_id",
}
REASONING = ("thinking", "redacted_thinking", "reasoning")
MEDIA = (
    *("image", "image_url", "input_image", "input_audio", "file", "input_file", "document"),
    *("image-data", "file-data", "computer_screenshot"),
)
_PAIRING = CALLS | RESULTS


def kind_of(part: Any) -> str:
    return str(part.get("type")) if isinstance(part, dict) else ""


def parts_of(content: Any, *kinds: str) -> list[Part]:
    return [part for part in content if kind_of(part) in kinds] if isinstance(content, list) else []


def pair_id(part: Part) -> str:
    return str(part.get(_PAIRING[kind_of(part)]) or "")


def is_about(part: Part, call_ids: Collection[str]) -> bool:
    """Whether it is one of these calls, or asks for the approval of one."""
    return kind_of(part) in CALLS and (pair_id(part) in call_ids or str(part.get("toolCallId")) in call_ids)


def returned(result: Part) -> Any:
    """What the tool gave: a text, a list of parts or other data."""
    match result:
        case {"type": "tool-result", "output": {"type": "json" | "error-json", "value": value}}:
            return {"value": value}
        case {"type": "tool-result", "output": {"value": value}} | {"type": "tool_result", "content": value}:
            return value
        case {"type": "function_call_output" | "custom_tool_call_output", "output": value}:
            return value
    return None


def with_returned(result: Part, text: str) -> Part:
    """The result with this text in place of what the tool gave."""
    match result:
        case _ if returned(result) is None:
            return result
        case {"type": "tool-result", "output": output}:
            kind = "error-text" if kind_of(output).startswith("error") else "text"
            return result | {"output": {"type": kind, "value": text}}
    return result | {"content" if kind_of(result) == "tool_result" else "output": text}
