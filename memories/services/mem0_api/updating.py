"""Mem0's update: a new version of the fact, under the same id."""

from collections.abc import Sequence

from memories.errors import InvalidInput
from memories.models import Memory, Status
from memories.search import extract
from memories.services.base.access import Access
from memories.services.base.inputs import Patch
from memories.services.base.runtime import get_encoder
from memories.services.gates.write.drafts import naming
from memories.services.mem0_api.inputs import Update
from memories.services.mem0_api.records import latest_version, text_shown
from memories.services.mem0_api.values import SCOPE_IDS
from memories.services.store import editing
from memories.services.store.change import Action, Change, changing
from memories.services.store.grounds import Grounds
from memories.services.store.snapshot import snapshot


def update_all(access: Access, updates: Sequence[tuple[str, Update]]) -> None:
    """Change the memories with these ids: all of them, or on any error none."""
    access.require_write()
    places = [f"memories[{at}]" if len(updates) > 1 else "" for at in range(len(updates))]
    users = set()
    for place, (memory_id, _) in zip(places, updates, strict=True):
        with naming(place):
            users.add(access.writer(latest_version(access, memory_id).owner.user_id))
    features = {update.text: extract(get_encoder(), update.text) for _, update in updates if update.text}
    with changing(access, users) as change:
        for place, (memory_id, update) in zip(places, updates, strict=True):
            with naming(place):
                _update(change, _locked_latest(change, memory_id), update, features.get(update.text or ""))


def _locked_latest(change: Change, memory_id: str) -> Memory:
    (memory,) = change.load([latest_version(change.access, memory_id)])
    # An edit made earlier in this change is not in the database yet.
    while memory.edited_into_id:
        (memory,) = change.by_id([memory.edited_into_id]).values()
    return memory


def _update(change: Change, memory: Memory, update: Update, features: bytes | None) -> None:
    has_lapsed = memory.status == Status.EVICTED and memory.has_expired(change.now)
    if has_lapsed and update.sets_expiry and not memory.superseded_by_id:
        editing.restore(change, memory)
    if update.text and features and update.text != text_shown(snapshot(memory)):
        memory = editing.replace(change, memory, update.text, features, lead_in="")
    if update.metadata is not None:
        if any(memory.metadata.get(n) != update.metadata[n] for n in SCOPE_IDS if n in update.metadata):
            raise InvalidInput("metadata: cannot change a memory's agent_id, app_id or run_id.")
        editing.patch(change, memory, Patch.parse(metadata=memory.metadata | update.metadata))
    if update.sets_expiry:
        editing.set_expiry(change, memory, update.expiration_date)
    if update.timestamp not in (None, memory.occurred_at):
        change.decide(memory, Action.UPDATED, Grounds("Changed occurred_at."), occurred_at=update.timestamp)
