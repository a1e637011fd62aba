"""A text that is not durable by itself may still say that a stored fact has changed.

Turning it down would leave that fact standing for good, since compaction never reads rejected texts.
"""

import re
from dataclasses import replace

from memories.services.facts.grounds import Grounds, compared
from memories.services.runtime import get_judge
from memories.services.write.drafts import Draft

SURE_UPDATE = 0.9
# A template or a system prompt can contradict a fact too, but doesn't speak of a change.
CHANGE_WORDS = re.compile(
    r"\b(?:now|no (?:longer|more)|any ?more|instead|rather than|from here on"
    r"|(?:chang|updat|replac|mov|reschedul)ed?|switch(?:ed)?|stopped|quit)\b",
    re.IGNORECASE,
)


def reconsidered(draft: Draft, refusal: Grounds, eviction_score: float, threshold: float) -> Grounds:
    """The grounds for a draft that would evict a fact, with this score, if it were stored."""
    is_one_sentence = len(draft.matches) == 1
    if (
        get_judge().underrates_updates
        and eviction_score >= max(SURE_UPDATE, threshold)
        and is_one_sentence
        and CHANGE_WORDS.search(draft.candidate.text)
    ):
        comparison = compared("Durability", eviction_score, "write", threshold)
        reason = f"{comparison}, raised from {refusal.score:.2f} because it updates a stored fact."
        return replace(refusal, score=eviction_score, reason=reason)
    return replace(refusal, reason=f"{refusal.reason} It may update a stored fact.")
