"""Messages as they will read once the facts that their user asked to forget have gone for good."""

from collections.abc import Set

from memories.models.conversations import Conversation
from memories.services.conversations.messages.window import Line, read_lines
from memories.services.conversations.suppression.gone import Place
from memories.services.conversations.suppression.retired import Retired, open_retired
from memories.services.conversations.suppression.rewriting import SPOKEN_FIELDS, Rewriting

PAIRS_OF_A_MESSAGE = 2


class ScreenedLines:
    """For one context."""

    def __init__(self, conversation: Conversation | None) -> None:
        self._about: dict[int, Set[str]] = {}
        self._conversation = None  # while there is nothing to screen out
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
