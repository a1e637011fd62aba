"""The block of facts and excerpts that the proxy puts before the user's newest message."""

from typing import Any, NamedTuple

from memories import limits
from memories.screening import mask_secrets
from memories.search import content_text
from memories.services.base.access import Access
from memories.services.base.inputs import ForUser, SelectRequest
from memories.services.conversations.context import STATE_MESSAGES
from memories.services.conversations.context.semantic_recall import Excerpts
from memories.services.conversations.context.working_memory import Facts
from memories.services.conversations.inputs import storable
from memories.services.conversations.proxy.request import ChatRequest

# Excerpts get the rest, and whatever the facts leave.
FACTS_SHARE = 0.6
# This much of each end of a message is searched with: people make their point around what they paste.
END_CHARACTERS = 2_000


class Block(NamedTuple):
    text: str
    degraded: bool


def recall(access: Access, request: ChatRequest) -> Block:
    user_id, budget = access.reader(ForUser.parse(user_id=request.user_id).user_id), request.options.budget
    owner, scope = access.find_owner(user_id), request.options.scope
    latest = request.spoken[-STATE_MESSAGES - 1 :]
    state, _ = mask_secrets([said | {"content": storable(_ends(said["content"]))} for said in latest])
    granted = list(access.granted_users[: limits.TEAM_USERS])
    wanted = SelectRequest.model_construct(user_id=user_id, state=state, scope=scope, also_from=granted)
    facts = Facts(access, owner, wanted)
    working = facts.fit(int(budget * FACTS_SHARE))

    excerpts = Excerpts(access, user_id, owner, request.conversation_id, scope)
    excerpts.search(state, facts.query, budget - working.tokens)
    said = [message["content"] for message in request.spoken]
    shown = "\n".join([*said, *(fact.text for fact in working.memories)])
    # An answer that is being written again must not be offered to the model as a memory.
    excerpts.leave_out(lambda item: item.id.startswith(request.turn_id) or item.text in shown)
    recalled = excerpts.fit([], budget - working.tokens)
    text = "\n\n".join(filter(None, [working.prompt, recalled.prompt]))
    return Block(text, facts.degraded or excerpts.degraded)


def with_block(messages: list[dict[str, Any]], position: int, block: str) -> list[dict[str, Any]]:
    """The messages with the block put into the one at `position`.

    It is no system message, since many models take one only at the start, and a changed start would spoil the
    model's prompt cache.
    """
    content = messages[position].get("content")
    if isinstance(content, list):
        content = [{"type": "text", "text": f"{block}\n\n"}, *content]
    else:
        content = f"{block}\n\n{content_text(content)}"
    return [*messages[:position], messages[position] | {"content": content}, *messages[position + 1 :]]


def _ends(text: str) -> str:
    return text if len(text) <= 2 * END_CHARACTERS else f"{text[:END_CHARACTERS]}\n{text[-END_CHARACTERS:]}"
