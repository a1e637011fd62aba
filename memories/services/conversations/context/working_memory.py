"""The working memory layer: a user's pins, keyed profile and the facts that fit this turn."""

from dataclasses import dataclass, field

from django.utils import timezone

from memories.models import Memory, Owner, Status
from memories.packing import DEFAULT_HEADING, Item, pack
from memories.search import Query
from memories.services.base.access import Access
from memories.services.base.inputs import SelectRequest
from memories.services.base.runtime import get_estimator
from memories.services.conversations.messages.sizing import MESSAGE_OVERHEAD
from memories.services.conversations.suppression.asked_to_forget import led_in_by_them
from memories.services.gates.retrieve import score_facts
from memories.services.gates.retrieve.contenders import Contender
from memories.services.store.active_facts import IndexedFact, open_active_facts
from memories.services.store.cache import UserCache, opened
from memories.services.store.reading import texts_by_key
from memories.services.store.snapshot import Fact
from memories.services.store.teams import note_teammates

PROFILE_FACTS = 100
# A keyed fact is offered whatever the turn, and yields only to facts that are clearly relevant.
PROFILE_SCORE = 0.6


@dataclass(frozen=True)
class WorkingMemory:
    profile: dict[str, str] = field(default_factory=dict)
    memories: list[Fact] = field(default_factory=list)
    prompt: str = ""
    tokens: int = 0


class KeyedFacts(UserCache):
    """The ids of a user's newest keyed facts."""

    ids: tuple[str, ...] = ()

    @property
    def nbytes(self) -> int:
        return 100 * (1 + len(self.ids))

    def catch_up(self, owner: Owner) -> None:
        keyed = Memory.objects.active().filter(owner=owner, key__gt="").values_list("position", "id")
        self.ids = tuple(str(id_) for _, id_ in sorted(keyed)[-PROFILE_FACTS:])


class Facts:
    """The facts in the running for one turn."""

    def __init__(self, access: Access, owner: Owner | None, request: SelectRequest) -> None:
        self._facts: dict[str, Fact] = {}
        self._items: list[Item] = []
        self._scope = request.scope
        self.degraded = False
        self.query: Query | None = None
        if owner is None and not request.also_from:
            return
        scoring = score_facts(access, request)
        note_teammates(access.reader(request.user_id), scoring.owners)
        left_out, self.degraded, self.query = scoring.left_out(), scoring.degraded, scoring.query
        contenders = {id_: c for id_, c in scoring.contenders.items() if id_ not in left_out}
        offered = {indexed.fact.id: indexed for indexed in (_profile(owner, request.scope) if owner else ())}
        for id_, indexed in offered.items():
            keyed = contenders.setdefault(id_, Contender(indexed.fact, indexed, 0.0))
            keyed.score = max(keyed.score, PROFILE_SCORE)
        for id_ in led_in_by_them(owner, [c.fact for c in contenders.values()]) if owner else ():
            del contenders[id_]
        self._facts = {id_: contender.fact for id_, contender in contenders.items()}
        self._items = [
            contender.item(0.0 if id_ in offered else scoring.min_score, with_key=True)
            for id_, contender in contenders.items()
        ]

    def fit(self, budget: int) -> WorkingMemory:
        """Pins are taken even past the budget."""
        room = max(0, budget - MESSAGE_OVERHEAD)
        packed = pack(self._items, budget=room, limit=None, heading=DEFAULT_HEADING, estimate=get_estimator())
        facts = [self._facts[item.id] for item in packed.selected]
        profile = texts_by_key([fact for fact in facts if fact.status == Status.ACTIVE], self._scope)
        return WorkingMemory(
            profile, facts, packed.prompt, packed.prompt_tokens + MESSAGE_OVERHEAD if facts else 0
        )


def _profile(owner: Owner, scope: str | None) -> list[IndexedFact]:
    with opened(KeyedFacts, owner) as keyed:
        ids = keyed.ids
    now = timezone.now()
    with open_active_facts(owner) as active:
        return [
            indexed
            for id_ in ids
            if (indexed := active.by_id.get(id_))
            and not indexed.has_expired(now)
            and indexed.fact.is_within(scope)
        ]
