"""A fact that must not come back, and the places that it can be in."""

from collections.abc import Mapping, Set
from typing import Any, NamedTuple

from memories.models import Status
from memories.quotations import with_lead_in
from memories.search import split_sentences
from memories.services.base.runtime import get_local_judge
from memories.services.conversations.suppression.folding import Folded, word_count
from memories.words import is_content

# With this many content words, a sentence makes sense alone. With fewer, the judge decides if it does.
SURELY_TELLING_WORDS = 5
LEAST_DURABILITY = 0.1


class Place(NamedTuple):
    """Where a text was said, and by whom."""

    scope: str = ""
    speaker: str = ""
    # The judge can tell whose fact a sentence gives only in the user's own voice.
    is_users: bool = False
    # The words that stated each fact in this message, or asked to forget it, by the fact's id.
    links: Mapping[str, str] = {}
    # The ids of the facts that the text answers or sums up.
    about: Set[str] = frozenset()

    @classmethod
    def of(cls, message: Any, scope: str, links: Mapping[str, str], about: Set[str]) -> "Place":
        """`about` are the facts in the request of the message's turn."""
        if message.position == message.turn:
            return cls(scope, message.name.strip(), True, links)
        return cls(scope, links=links, about=about)


class Gone(NamedTuple):
    id: str
    text: str
    lead_in: str
    scope: str
    speaker: str
    # The parts of it that give it away wherever they stand. A "No." is sought only where it was said.
    telling: list[str]

    @classmethod
    def of(cls, memory: Any, *, for_good: bool) -> "Gone":
        """Describe a fact. The judge is asked only if it goes `for_good`: thousands may be evicted."""
        text, sentences = memory.text.strip(), [*dict.fromkeys(split_sentences(memory.text))]
        stands_alone = memory.status != Status.REJECTED and not memory.lead_in
        telling = [text] if stands_alone or _is_telling(text, for_good) else []
        if len(sentences) > 1:
            telling += [sentence for sentence in sentences if _is_telling(sentence, for_good)]
        return cls(str(memory.id), text, memory.lead_in, memory.scope, memory.speaker, telling)

    @property
    def wordings(self) -> list[str]:
        return [*self.telling, with_lead_in(self.lead_in, self.text)] if self.lead_in else self.telling

    def can_be_in(self, place: Place) -> bool:
        """Whether to look for the fact there. Another scope's or speaker's words are never this fact."""
        pairs = (self.scope, place.scope), (self.speaker, place.speaker)
        return not any(own and other and own != other for own, other in pairs)


def _is_telling(sentence: str, asks_judge: bool) -> bool:
    count = word_count(filter(is_content, Folded(sentence).words))
    if not asks_judge or not 0 < count < SURELY_TELLING_WORDS:
        return count > 1
    (durability,) = get_local_judge().assess([sentence], []).durabilities
    return count > 1 if durability is None else durability >= LEAST_DURABILITY
