"""What the reader makes of a text, in the gates' terms. It serves under either judge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from memories.judges.base import State
from memories.judges.local.marks import Sort
from memories.judges.local.reader import Reading, Span, get_reader
from memories.judges.local.windows import TURNS_BEFORE
from memories.models.memory import Kind, kind_fields
from memories.pieces import is_readable
from memories.quotations import with_lead_in
from memories.search.state import ASSISTANT, USER, Turn, split_sentences, spoken_turns

# A claim that is less durable than this is not compared with stored facts.
LEAST_DURABLE_NEWS = 0.35
STATEMENTS_OF_A_TEXT = 24
TURNS_OF_A_STATE = 24
STATEMENTS_OF_A_STATE = 64

KINDS = {
    Sort.FACT: Kind.FACT,
    Sort.EVENT: Kind.EVENT,
    Sort.RULE_FOR_EVERY_REPLY: Kind.RULE,
    Sort.RULE: Kind.RULE,
    Sort.SAFETY: Kind.SAFETY,
    Sort.DATED_SAFETY: Kind.SAFETY,
}


@dataclass(frozen=True)
class Understanding:
    durability: float | None = None  # none in a script that the reader cannot read
    sort: Sort = Sort.FACT
    # The speaker's own words that may outdate a fact, each with its lead-in.
    statements: list[str] = field(default_factory=list)
    # Found in the turns before, for a text that was given none.
    lead_in: str | None = None
    requests_to_forget: list[str] = field(default_factory=list)
    is_off_the_record: bool = False
    holds_secret: bool = False

    def kind_fields(self, given: str | None = None) -> dict[str, Any]:
        """A kind that was given stands, and the reader adds what it can tell of it."""
        fields = kind_fields(given or KINDS[self.sort])
        fields["for_every_reply"] &= self.sort != Sort.RULE
        fields["is_dated"] |= self.sort in (Sort.EVENT, Sort.DATED_SAFETY)
        return fields


def understand(text: str, lead_in: str | None = None, before: Sequence[Turn] = ()) -> Understanding:
    """Read a text that is stored whole, or not at all."""
    if not is_readable(text):
        return Understanding(statements=_sentences(text, lead_in))
    reading = get_reader().read(text, [Turn(ASSISTANT, lead_in)] if lead_in else before)
    durability = reading.durability
    if lead_in:
        # A heading or a name is part of the claim rather than a turn before it.
        durability = max(durability, get_reader().read(with_lead_in(lead_in, text)).durability)
    best = max(reading.claims, key=lambda claim: claim.durability, default=None)
    found = best.lead_in if best and best.lead_in and not lead_in and best.lead_in not in text else None
    return Understanding(
        durability=durability,
        sort=reading.sort,
        statements=_statements(text, lead_in or found, reading),
        lead_in=found,
        requests_to_forget=[text[start:end] for start, end in reading.requests_to_forget],
        is_off_the_record=bool(reading.off_the_record),
        holds_secret=bool(reading.secrets),
    )


def spans_worth_offering(text: str, before: Sequence[Turn]) -> list[tuple[Span, Understanding]]:
    """The claims and the requests to forget in a message, in order. If it is unreadable, its sentences."""
    if not is_readable(text):
        return [(span, Understanding(statements=[text[slice(*span)]])) for span in _sentence_spans(text)]
    reading = get_reader().read(text, before)
    found = [
        (span, Understanding(requests_to_forget=[text[slice(*span)]])) for span in reading.requests_to_forget
    ]
    for span, durability, sort, lead_in in reading.claims:
        # The words around a credential say nothing without it.
        if not any(secret.start - 3 <= span.end and span.start < secret.end for secret in reading.secrets):
            statement = with_lead_in(lead_in, text[slice(*span)])
            found.append((span, Understanding(durability, sort, [statement], lead_in)))
    return sorted(found, key=lambda item: item[0])


def turns_before(text: str, state: State | None) -> list[Turn]:
    """A state's last spoken turns, oldest first. Agents often send one that ends with the text itself."""
    turns = list(islice(spoken_turns(state), TURNS_BEFORE + 1))
    if turns and turns[0].role == USER and text.strip() in turns[0].text:
        del turns[0]
    return turns[:TURNS_BEFORE][::-1]


def statements_in(state: State) -> list[str]:
    """The user's own claims in a state's last turns, oldest first. Nobody else's words outdate a fact."""
    spoken = list(islice(spoken_turns(state), TURNS_OF_A_STATE))[::-1]
    newest_first = (
        statement
        for at in reversed(range(len(spoken)))
        if spoken[at].role == USER
        for statement in reversed(understand(spoken[at].text, before=spoken[:at]).statements)
    )
    return list(islice(newest_first, STATEMENTS_OF_A_STATE))[::-1]


def _statements(text: str, lead_in: str | None, reading: Reading) -> list[str]:
    """Claims are compared one by one, since an update inside a longer text would be drowned."""
    claims = [claim for claim in reading.claims if claim.durability >= LEAST_DURABLE_NEWS]
    not_own = [*reading.borrowed, *reading.off_the_record, *reading.requests_to_forget]
    sentences = _sentences(text, lead_in)
    if not claims:
        return [] if not_own else sentences
    if len(sentences) == 1 and not not_own:
        return sentences
    statements = (with_lead_in(lead_in or claim.lead_in, text[slice(*claim.span)]) for claim in claims)
    return list(dict.fromkeys(statements))[-STATEMENTS_OF_A_TEXT:]


def _sentence_spans(text: str) -> Iterator[Span]:
    end = 0
    for sentence in split_sentences(text):
        start = text.index(sentence, end)
        end = start + len(sentence)
        yield Span(start, end)


def _sentences(text: str, lead_in: str | None) -> list[str]:
    sentences = list(dict.fromkeys(split_sentences(text)))[-STATEMENTS_OF_A_TEXT:]
    return [with_lead_in(lead_in, sentence) for sentence in (sentences if len(sentences) > 1 else [text])]
