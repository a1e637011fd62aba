"""Surveying a large store a few facts at a time, so that memory is bounded and the work can be resumed."""

from memories.judges.base import Usage
from memories.models import Memory
from memories.services.base.access import Access
from memories.services.base.inputs import CompactRequest
from memories.services.gates.evict.survey import Compared, compaction_stamp, compare


def uncompared(access: Access, user_id: str | None, compared: Compared | None = None) -> list[str]:
    """The facts that have yet to meet their neighbours, oldest first."""
    owner, visited = access.find_owner(user_id), compared.visited if compared else ()
    if owner is None:
        return []
    rows = Memory.objects.active().filter(owner=owner, pinned=False)
    ids = rows.exclude(compacted_by=compaction_stamp(access.space)).order_by("position")
    return [id_ for id_ in map(str, ids.values_list("id", flat=True)) if id_ not in visited]


def take_step(access: Access, request: CompactRequest, compared: Compared, count: int) -> Usage | None:
    """Add the next `count` facts to `compared`, or return None if the last of them are left to `survey`."""
    if compared.stamp != (stamp := compaction_stamp(access.space)):
        compared.start_again(stamp)
    left = uncompared(access, request.user_id, compared)
    return compare(access, request, left[:count], compared) if len(left) > count else None
