"""Keeping the facts that a user asked to forget out of every context, until they go for good."""

from collections.abc import Set

from memories.models import Owner
from memories.models.conversations import Conversation
from memories.services.conversations.messages.window import Line, read_lines
from memories.services.conversations.suppression.gone import Place
from memories.services.conversations.suppression.retired import Retired, open_retired
from memories.services.conversations.suppression.rewriting import SPOKEN_FIELDS, Rewriting
from memories.services.store.snapshot import Fact

PAIRS_OF_A_MESSAGE = 2


def led_in_by_them(owner: Owner, facts: list[Fact]) -> list[str]:
    """The ids of the unpinned facts whose lead-ins would give one of those facts away."""
    led_in = [fact for fact in facts if fact.lead_in and not fact.pinned and fact.user_id == owner.user_id]
    if not led_in:
        return []
    with open_retired(owner, pairs=0) as retired:
        screen = retired.asked_to_forget
        return [
            f.id for f in led_in if screen and screen.clean(f.lead_in or "", Place(f.scope or "")).fact_ids
        ]


class ScreenedLines:
    """Takes those facts out of each message that it is called with. Make one for each context."""

    def __init__(self, conversation: Conversation | None) -> None:
        self._about: dict[int, Set[str]] = {}
        self._conversation = None  # stays None if there is nothing to screen out
        if conversation is not None:
            with open_retired(conversation.owner) as retired:
                self._conversation = conversation if retired.asked_to_forget else None

    def __call__(self, line: Line) -> Line:
        if (conversation := self._conversation) is None:
            return line
        with open_retired(conversation.owner, pairs=PAIRS_OF_A_MESSAGE) as retired:
            if not line.opens_turn and line.turn not in self._about:
                for request in read_lines(conversation, max(0, line.turn), line.turn + 1):
                    self._rewritten(conversation, request, retired)
            return self._rewritten(conversation, line, retired)

    def _rewritten(self, conversation: Conversation, line: Line, retired: Retired) -> Line:
        screen, said = retired.asked_to_forget, retired.links_in(conversation.public_id, line.public_id)
        links = {id_: words for id_, words in said.items() if id_ in screen.facts}
        about = self._about.get(line.turn, set())
        rewriting = Rewriting(screen, Place.of(line, conversation.scope, links, about))
        fields = rewriting.message(line, SPOKEN_FIELDS)
        if line.opens_turn:
            self._about[line.turn] = rewriting.fact_ids
        return line._replace(**fields)
