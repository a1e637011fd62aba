from collections.abc import Sequence
from functools import cached_property, partial

from memories.cores import on_all_cores
from memories.judges.base import Assessment, Pair, Ranking, State
from memories.judges.local.durability import DurabilityModel
from memories.judges.local.relations import RelationModel


class LocalJudge:
    """Judges each text and each pair alone, so neither `state` nor the rest of a batch sways a verdict."""

    name = "local-2"
    whole_store_limit = 0
    has_second_opinion = True

    # Loaded on first use, so that a command which only selects starts sooner.
    @cached_property
    def _durability(self) -> DurabilityModel:
        return DurabilityModel()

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
        answers = on_all_cores([*relating, *(partial(self._durability.score, text) for text in texts)])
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
