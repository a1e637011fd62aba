"""Mem0's search, as the retrieve gate over the facts that pass a filter."""

from collections.abc import Set
from dataclasses import replace
from typing import Any, NamedTuple

from memories import limits
from memories.errors import InvalidInput
from memories.services.base.access import Access
from memories.services.base.inputs import SelectRequest
from memories.services.gates import retrieve
from memories.services.mem0_api.filters import Filter, equalities_in
from memories.services.mem0_api.inputs import SearchRequest
from memories.services.mem0_api.matching import matching, readable_users, shown
from memories.services.mem0_api.records import Record, records_of
from memories.services.mem0_api.values import SCOPE_IDS
from memories.services.store.snapshot import Fact

DEFAULT_TOP_K = 10


class Pool(NamedTuple):
    """The facts of these users that have this metadata and, if `ids` are given, are among them."""

    users: list[str]
    metadata: dict[str, Any]
    ids: Set[str] | None = None

    def holds(self, fact: Fact) -> bool:
        return (self.ids is None or fact.id in self.ids) and self.metadata.items() <= fact.metadata.items()


def search(access: Access, request: SearchRequest, wanted: Filter) -> list[Record]:
    superseded = request.latest_only is False
    pool = _known_to_the_index(access, wanted) or _asked_of_the_database(access, wanted, superseded)
    if not pool.users:
        return []
    select = SelectRequest.model_construct(
        state=request.query,
        user_id=pool.users[0],
        also_from=pool.users[1:] or None,
        metadata=pool.metadata or None,
        limit=request.top_k or request.limit or DEFAULT_TOP_K,
        min_score=request.threshold,
    )
    scoring = retrieve.score_facts(access, select, among=pool.ids)
    # The gate adds pins, rules and past facts of its own accord, and the caller's conditions bind those too.
    kept = {
        id_: contender
        for id_, contender in scoring.contenders.items()
        if pool.holds(contender.fact)
        and contender.score >= (request.threshold or 0)
        and (superseded or not contender.has_ended)
    }
    scoring = replace(scoring, contenders=kept)
    selection = retrieve.fit(scoring, select)
    # A trace belongs to one user, and a search across several is none of theirs.
    if len(pool.users) == 1:
        retrieve.record(access, select, scoring, selection)
    best_first = sorted(selection.memories, key=lambda fact: -selection.scores[fact.id])
    return records_of(best_first, selection.scores)


def _known_to_the_index(access: Access, wanted: Filter) -> Pool | None:
    """The pool for a filter of one user and some strings, which the index applies without a query."""
    users, tests = readable_users(access, wanted), equalities_in(wanted)
    if users is None or tests is None:
        return None
    metadata: dict[str, str] = {}
    for field, _, (value,), key in tests:
        if field == "user_id":
            continue
        if field not in ("metadata", *SCOPE_IDS) or not isinstance(value, str):
            return None
        if metadata.setdefault(key if field == "metadata" else field, value) != value:
            return None
    return Pool([*users], metadata)


def _asked_of_the_database(access: Access, wanted: Filter, superseded: bool) -> Pool:
    rows = matching(access, wanted).filter(shown(superseded=superseded))
    users, ids = set(), set()
    for user_id, id_ in rows.values_list("owner__user_id", "id").iterator():
        users.add(user_id)
        ids.add(str(id_))
        if len(users) > limits.SEARCHED_USERS:
            raise InvalidInput(
                f"filters: a search may cover the memories of at most {limits.SEARCHED_USERS} users. "
                "Add a user_id, which may be null."
            )
    return Pool(sorted(users), {}, ids)
