from collections.abc import Sequence
from functools import cached_property, partial

from memories.cores import on_all_cores
from memories.judges.base import Assessment, Pair, Ranking, State
from memories.judges.local.reader import get_reader
from memories.judges.local.relations import RelationModel
from memories.pieces import is_readable


class LocalJudge:
    """Judges each text and each pair alone, so the rest of a batch never sways a verdict."""

    name = "local-3"
    whole_store_limit = 0
    has_second_opinion = True
    scores_by_reader = True

    # Loaded on first use, so that a command which only selects starts sooner.
    @cached_property
    def _relations(self) -> RelationModel:
        return RelationModel()

    def assess(
        self,
        texts: Sequence[str],
        pairs: Sequence[Pair],
        *,
        state: State | None = None,
        thorough: bool = False,
        questions_per_call: int | None = None,
    ) -> Assessment:
        relating = [partial(self._relations.relate, pair, thorough=thorough) for pair in pairs]
        answers = on_all_cores([*relating, *(partial(_durability, text) for text in texts)])
        return Assessment(durabilities=answers[len(pairs) :], relations=answers[: len(pairs)])

    def rank(
        self,
        state: State,
        texts: Sequence[str],
        index_scores: Sequence[float],
        *,
        questions_per_call: int | None = None,
    ) -> Ranking:
        """The index is this judge's relevance model."""
        return Ranking(list(index_scores))


def _durability(text: str) -> float | None:
    return get_reader().read(text).durability if is_readable(text) else None
