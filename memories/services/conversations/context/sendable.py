"""A context in the form that a caller hands to its SDK."""

from dataclasses import replace

from memories.search import content_text
from memories.services.base.access import Access
from memories.services.conversations.context import Context, build_context
from memories.services.conversations.inputs import INSTRUCTING_ROLES, ContextRequest
from memories.services.conversations.messages.extras import wrapped_item


def sendable_context(access: Access, conversation_id: str, request: ContextRequest) -> Context:
    context = build_context(access, conversation_id, request)
    messages, system = context.messages, None
    if request.separate_system:
        system = "\n\n".join(content_text(m["content"]) for m in messages if m["role"] in INSTRUCTING_ROLES)
        messages = [message for message in messages if message["role"] not in INSTRUCTING_ROLES]
    return replace(context, messages=[wrapped_item(m["content"], m) or m for m in messages], system=system)
