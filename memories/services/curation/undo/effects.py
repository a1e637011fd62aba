"""What an activity did to each fact in all, and which facts it tied together."""

from collections import defaultdict
from dataclasses import dataclass

from memories.models.journal import Activity
from memories.services.store.journal import FactState

LINKS = ("superseded_by_id", "edited_into_id")


@dataclass(slots=True)
class Net:
    memory_id: str
    user_id: str
    before: FactState | None  # none if the activity created the fact
    after: FactState

    @property
    def successors(self) -> set[str]:
        return {side[link] for side in (self.before or {}, self.after) for link in LINKS if side.get(link)}


def linked_sets(activity: Activity) -> list[list[Net]]:
    """The activity's facts, with each in one set with those that it replaced or was replaced by."""
    nets = _nets(activity)
    neighbours = defaultdict(list)
    for net in nets.values():
        for successor in net.successors:
            if successor in nets and "status" in nets[successor].after:
                neighbours[net.memory_id].append(successor)
                neighbours[successor].append(net.memory_id)
    sets = []
    while nets:
        linked = [nets.popitem()[1]]
        for net in linked:  # the list grows while it is read
            linked += [nets.pop(id_) for id_ in neighbours.pop(net.memory_id, ()) if id_ in nets]
        sets.append(linked)
    return sets


def _nets(activity: Activity) -> dict[str, Net]:
    nets: dict[str, Net] = {}
    rows = activity.effects.order_by("pk").values_list("memory", "memory__owner__user_id", "before", "after")
    for memory_id, user_id, before, after in rows.iterator():
        net = nets.setdefault(str(memory_id), Net(str(memory_id), user_id, before, after))
        if net.before is not None:
            net.before = (before or {}) | net.before
        net.after = net.after | after
    return nets
