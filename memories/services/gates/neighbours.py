"""Finding the facts near a text, comparing them and acting on the answer, for the write and evict gates."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from memories.judges.base import Relation
from memories.models import Memory, Owner, Review, Space
from memories.models.chunks import in_chunks
from memories.models.identity import Group
from memories.search import Index, extract
from memories.services.base.runtime import get_encoder
from memories.services.gates.imported import have_other_subjects, may_outdate
from memories.services.store.active_facts import IndexedFact, open_active_facts
from memories.services.store.change import Action, Change
from memories.services.store.grounds import Grounds, compared

# News often shares next to nothing with the fact that it outdates: "I teach chemistry", "I have retired".
MIN_SIMILARITY = 0.0
# How many facts a statement meets while its caller waits, and how many in all.
NEAREST_AT_ONCE, NEAREST = 3, 8
SPARE_NEIGHBOURS = 9  # to make up for the text itself, pins and other facts that are never compared
RESTATEMENT_THRESHOLD = 0.6


class Statement(NamedTuple):
    text: str
    features: bytes


def encoded(statements: list[str], whole: Statement) -> list[Statement]:
    """The statements with their features. Most texts are one statement, which is encoded already."""
    return [
        whole if text == whole.text else Statement(text, extract(get_encoder(), text)) for text in statements
    ]


def nearest(
    index: Index, group: Group, features: bytes, count: int, is_eligible: Callable[[str], bool]
) -> list[tuple[str, float]]:
    """The ids of the group's closest eligible entries, each with its similarity."""
    near = index.nearest(features, count + SPARE_NEIGHBOURS, *group)
    return [
        (id_, similarity) for id_, similarity in near if similarity >= MIN_SIMILARITY and is_eligible(id_)
    ][:count]


def nearest_facts(
    owner: Owner, group: Group, features: bytes, count: int, is_eligible: Callable[[IndexedFact], bool]
) -> list[tuple[IndexedFact, float]]:
    with open_active_facts(owner) as active:
        near = nearest(active.index, group, features, count, lambda id_: is_eligible(active.by_id[id_]))
        return [(active.by_id[id_], similarity) for id_, similarity in near]


def are_comparable(key: str | None, other_key: str | None) -> bool:
    """Whether the judge is asked about two facts. If both have keys, the keys decide instead."""
    return not (key and other_key)


def have_unrelated_tags(tags: list[str] | None, other_tags: list[str] | None) -> bool:
    """Whether both have tags but share none. The judge alone never evicts one such fact for the other."""
    return bool(tags and other_tags and set(tags).isdisjoint(other_tags))


def strongest(known: Relation | None, relation: Relation, *, whole: bool) -> Relation:
    """Merge the answers for one text's statements. Only a `whole` text can restate a fact."""
    known = known or Relation(0.0, 0.0)
    return Relation(
        max(known.supersedes, relation.supersedes), relation.restates if whole else known.restates
    )


def matters(relation: Relation, space: Space) -> bool:
    return relation.supersedes >= space.flag_threshold or relation.restates >= RESTATEMENT_THRESHOLD


def settled_cases(memory_ids: Iterable[object]) -> set[tuple[str, str]]:
    """Each (fact id, digest of another text) that a person has ruled does not supersede the fact."""
    settled = Review.objects.filter(kind=Review.Kind.STALE).exclude(settled_in=None)
    return {
        (str(memory_id), cause)
        for chunk in in_chunks(memory_ids)
        for memory_id, cause in settled.filter(memory__in=chunk).values_list("memory_id", "cause")
    }


def act_on(
    change: Change,
    older: Memory,
    newer: Memory | None,
    relation: Relation,
    *,
    cause: str,
    judge: str,
    may_evict: bool = True,
) -> Action | None:
    """Evict or flag `older`, or note that `newer` restates it. Without `newer`, the cause is in a state."""
    if older.pinned or not older.is_active or (newer and have_other_subjects(newer, older)):
        return None
    space, score = change.access.space, relation.supersedes
    if score < space.flag_threshold:
        if newer is not None and relation.restates >= RESTATEMENT_THRESHOLD:
            reason = compared("Restatement", relation.restates, "duplicate", RESTATEMENT_THRESHOLD) + "."
            grounds = Grounds(reason, relation.restates, RESTATEMENT_THRESHOLD, judge, older)
            change.queue(newer, Review.Kind.DUPLICATE, grounds, older.digest)
        return None

    source = "a newer fact" if newer else "the state"
    comparison = compared("Eviction score", score, "evict", space.evict_threshold)
    are_apart = newer is not None and have_unrelated_tags(older.tags, newer.tags)
    is_later = newer is None or may_outdate(newer, older)
    evicts = may_evict and is_later and not are_apart and score >= space.evict_threshold
    if evicts:
        reason = f"Superseded by {source}: {comparison}."
    elif not is_later:
        reason = f"May be superseded by an imported fact that is not known to be newer: {comparison}."
    elif are_apart:
        reason = f"May be superseded by {source}, though they share no tag: {comparison}."
    elif score >= space.evict_threshold:
        reason = (
            f"May be superseded by {source}: {comparison}, but one run would evict too much of the store."
        )
    else:
        reason = f"May be superseded by {source}: {comparison}."
    grounds = Grounds(reason, score, space.evict_threshold, judge, newer)
    is_news = older.review != reason
    # An eviction keeps its case too, so that restoring the fact can settle it.
    change.queue(older, Review.Kind.STALE, grounds, cause)
    if evicts:
        change.evict(older, grounds, outdated=True)
        return Action.EVICTED
    if is_news:
        change.decide(older, Action.FLAGGED, grounds, eviction_score=score)
    return Action.FLAGGED
