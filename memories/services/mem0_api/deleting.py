"""Mem0's deletes. They forget, so nothing that they remove can be restored."""

from collections.abc import Sequence
from dataclasses import replace
from uuid import UUID

from memories.errors import Forbidden, InvalidInput
from memories.models import Memory, Owner
from memories.models.chunks import in_chunks
from memories.models.conversations import Conversation
from memories.services.base.access import Access
from memories.services.conversations.history.removal import delete_conversations
from memories.services.forgetting import erase, forget_all
from memories.services.gates.write.drafts import naming
from memories.services.mem0_api.adding import CONVERSATION_PREFIX
from memories.services.mem0_api.filters import Filter, parse
from memories.services.mem0_api.inputs import DeleteAllRequest, Entity
from memories.services.mem0_api.matching import condition, matching
from memories.services.mem0_api.records import latest_version
from memories.services.mem0_api.values import ANY


def delete(access: Access, memory_ids: Sequence[str], *, linked: bool = False) -> int:
    """Forget these memories, or none if one is unknown. Return how many `linked` ones went with them."""
    access.require_write()
    named = set()
    for at, memory_id in enumerate(memory_ids):
        with naming(f"memories[{at}]" if len(memory_ids) > 1 else ""):
            memory = latest_version(access, memory_id)
            access.writer(memory.owner.user_id)
        named.add(memory.id)
    superseded = _superseded_by(named) if linked else set()
    forget_all(access, named | superseded)
    return len(superseded)


def _superseded_by(ids: set[UUID]) -> set[UUID]:
    """The facts that these superseded, directly or through others, apart from their own earlier versions."""
    seen, found = set(ids), set()
    while ids:
        rows = (Memory.objects.filter(superseded_by__in=chunk) for chunk in in_chunks(ids))
        earlier = {id_: edit for each in rows for id_, edit in each.values_list("id", "edited_into")}
        ids = earlier.keys() - seen
        seen |= ids
        found |= {id_ for id_ in ids if earlier[id_] is None}
    return found


def delete_all(access: Access, request: DeleteAllRequest) -> None:
    access.require_write()
    if not request.ids:
        raise InvalidInput("Nothing was deleted. Give a user_id, agent_id, app_id or run_id.")
    if request.user_id not in (None, ANY):
        access.writer(request.user_id)
    if request.metadata is None:
        _delete_with_messages(access, parse(request.ids))
    else:
        _forget_matching(access, parse(request.ids, {"metadata": request.metadata}))


def delete_entity(access: Access, entity: Entity) -> None:
    """A user is erased whole. An agent, app or run is removed from every user's memory."""
    if entity.type == "user":
        erase(access, entity.name)
    else:
        _delete_with_messages(access, parse({f"{entity.type}_id": entity.name}))


def reset(access: Access) -> None:
    """Erase every user of the space."""
    access.require_write()
    if access.bound_user is not None:
        raise Forbidden("A key that is bound to a user cannot reset the space.")
    for user_id in list(Owner.objects.filter(space=access.space).values_list("user_id", flat=True)):
        erase(access, user_id)


def _delete_with_messages(access: Access, entities: Filter) -> None:
    added = Conversation.objects.filter(condition(entities), public_id__startswith=CONVERSATION_PREFIX)
    delete_conversations(_own(access), added)
    _forget_matching(access, entities)


def _forget_matching(access: Access, wanted: Filter) -> None:
    latest = matching(_own(access), wanted).filter(edited_into=None)
    forget_all(access, latest.values_list("id", flat=True))


def _own(access: Access) -> Access:
    """The access without its granted users. It may only read those, so a wildcard must not reach them."""
    return replace(access, granted_users=())
