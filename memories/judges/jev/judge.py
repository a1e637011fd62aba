"""Turns the gates' questions into System One questions, and the answers back into scores."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from memories.errors import InvalidInput
from memories.judges.base import Assessment, Pair, Ranking, Relation, State, Usage
from memories.judges.jev import questions
from memories.judges.jev.answers import Answers, join
from memories.judges.jev.endpoint import Endpoint
from memories.judges.jev.questions import Question
from memories.judges.jev.sizing import Chunk, encode, latest_part, plan_chunks
from memories.screening import mask_secrets

if TYPE_CHECKING:
    from memories.judges.jev.client import SystemOneClient

# The protocol requires a state.
NO_STATE = "No conversation is in progress."
# The longest fact fits in this, so only a state is ever cut short.
NEWER_TEXT_BYTES = 48_100


class AnswerCache(Protocol):
    """Earlier answers, as lists of numbers under digests of their requests. It holds no text."""

    def get(self, key: str) -> object | None: ...

    def set(self, key: str, value: object) -> None: ...


class JevJudge:
    whole_store_limit = 200
    has_second_opinion = False
    scores_by_reader = False
    assess_seconds = 30.0
    # A turn is waiting on `rank`, and the local judge can stand in for it.
    rank_seconds = 5.0

    def __init__(self, client: "SystemOneClient", questions_per_call: int, cache: AnswerCache | None) -> None:
        self._client = client
        self._questions_per_call = questions_per_call
        self._cache = cache

    @classmethod
    def from_environment(
        cls,
        environ: Mapping[str, str],
        *,
        questions_per_call: int,
        retries: int,
        cache: AnswerCache | None = None,
    ) -> "JevJudge":
        # Imported here so that start-up with the local judge does not load httpx.
        from memories.judges.jev.client import SystemOneClient

        return cls(SystemOneClient(Endpoint.from_environment(environ), retries), questions_per_call, cache)

    @property
    def name(self) -> str:
        return f"jev:{self._client.endpoint.model}"

    def assess(
        self,
        texts: Sequence[str],
        pairs: Sequence[Pair],
        *,
        state: State | None = None,
        thorough: bool = False,
        questions_per_call: int | None = None,
    ) -> Assessment:
        comparisons = _comparisons(pairs, state, texts)
        asked = [questions.durability(text) for text in texts]
        asked += [question for comparison in comparisons for question in comparison]
        answers = self._ask(state, asked, questions_per_call, self.assess_seconds)
        values = iter(answers.values)
        durabilities = [next(values) for _ in texts]
        relations = [_relation(*[next(values) for _ in comparison]) for comparison in comparisons]
        return Assessment(durabilities, relations, answers.usage)

    def rank(
        self,
        state: State,
        texts: Sequence[str],
        index_scores: Sequence[float],
        *,
        questions_per_call: int | None = None,
    ) -> Ranking:
        asked = [questions.relevance(text) for text in texts]
        answers = self._ask(state, asked, questions_per_call, self.rank_seconds)
        return Ranking([value or 0.0 for value in answers.values], answers.usage)

    def _ask(
        self, state: State | None, asked: list[Question], per_call: int | None, seconds: float
    ) -> Answers:
        per_call = self._questions_per_call if per_call is None else per_call
        if per_call < 1:
            raise InvalidInput("The number of questions per call must be at least 1.")
        if not asked:
            return join([])
        # Masking comes first, because trimming could part a secret from the label that gives it away.
        chunks = list(plan_chunks(mask_secrets(state or NO_STATE)[0], asked, per_call))
        cached = [self._recall(chunk) for chunk in chunks]
        missing = [chunk for chunk, answers in zip(chunks, cached, strict=True) if answers is None]
        fresh = self._client.ask(missing, seconds)
        for chunk, answers in zip(missing, fresh, strict=True):
            if self._cache is not None and None not in answers.values:
                self._cache.set(self._cache_key(chunk), answers.values)
        arrivals = iter(fresh)
        return join([answers or next(arrivals) for answers in cached])

    def _recall(self, chunk: Chunk) -> Answers | None:
        values = None if self._cache is None else self._cache.get(self._cache_key(chunk))
        return Answers(values, Usage()) if isinstance(values, list) else None

    def _cache_key(self, chunk: Chunk) -> str:
        endpoint = self._client.endpoint
        return "jev:" + hashlib.sha256(encode([endpoint.url, endpoint.model, *chunk])).hexdigest()


def _comparisons(pairs: Sequence[Pair], state: State | None, texts: Sequence[str]) -> list[list[Question]]:
    """The questions for each pair. Restating is asked about only where the newer text is a fact."""
    newer_texts = {
        new: None if new == state else latest_part(mask_secrets(new)[0], NEWER_TEXT_BYTES)
        for new in {pair.new for pair in pairs}
    }
    comparisons = []
    for old, new in pairs:
        comparison = [questions.supersedes(old, newer_texts[new])]
        if new != state or new in texts:
            comparison.append(questions.restates(old, newer_texts[new]))
        comparisons.append(comparison)
    return comparisons


def _relation(supersedes: float | None, restates: float | None = 0.0) -> Relation | None:
    return None if supersedes is None or restates is None else Relation(supersedes, restates)
