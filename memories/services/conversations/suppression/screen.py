"""Finding where a text brings back a fact that is gone: by its own words, or by saying it again."""

from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from memories.judges.base import Pair
from memories.models.fields import digest
from memories.quotations import with_lead_in
from memories.search import split_sentences
from memories.services.base.runtime import get_local_judge
from memories.services.conversations.messages.content import FORGOTTEN, is_blank, replaced, with_sentences
from memories.services.conversations.suppression.claims import NEAR, Claims, GoneClaim, TermCache, Terms
from memories.services.conversations.suppression.folding import Folded, unescaped
from memories.services.conversations.suppression.gone import Gone, Place
from memories.services.conversations.suppression.wording import Wording
from memories.services.gates.neighbours import RESTATEMENT_THRESHOLD
from memories.words import is_content

# The judge's score at which a text that shares few words with a fact counts as restating it.
CLEAR_RESTATEMENT = 0.8
CLAIMS_OF_A_SENTENCE = 3
NEIGHBOURS_KEPT = 32
JUDGED_CHARACTERS = 400
VERDICTS_KEPT = 5_000
LEFT_OUT = "[…]"


class Suspicion(Enum):
    """Why a text is suspected of restating a fact."""

    ALIKE = auto()  # the user's, with nearly all of a claim's terms
    NEAR = auto()
    ANOTHER_VOICE = auto()


class Leak(NamedTuple):
    """What one sentence gives away."""

    fact_id: str
    # The part of it that restates the fact. Without one, it is in doubt.
    restatement: str = ""
    # The sentence says little apart from the fact.
    is_chiefly_it: bool = True


class Cleaned(NamedTuple):
    text: str
    # Sentences of `text` that may give a fact away.
    doubts: dict[str, Leak]
    fact_ids: set[str]


class Screen:
    """One user's facts that are gone.

    The judge says whether the user's own sentence restates one. It cannot tell whom another voice speaks of,
    so such a sentence stays in doubt, unless something that the user said of someone else accounts for it.
    """

    def __init__(self, *, for_good: bool) -> None:
        self.facts: dict[str, Gone] = {}
        self.claims, self.wording = Claims(), Wording(self.facts)
        self._for_good = for_good
        # For each fact, the terms of what is like it but is not it, such as its successor.
        self._others: defaultdict[str, dict[Terms, None]] = defaultdict(dict)
        self._verdicts: dict[str, bool | None] = {}
        self.begin(0)

    def __bool__(self) -> bool:
        return bool(self.facts)

    def begin(self, pairs: int) -> None:
        """Start a read or a forgetting, which may ask the judge this many pairs for each `Suspicion`."""
        self._pairs_left = dict.fromkeys(Suspicion, pairs)
        self.term_cache = TermCache()

    def put(self, fact: Gone) -> None:
        self.remove(fact.id)
        self.facts[fact.id] = fact
        self.wording.gone.put(fact.id, fact.wordings)
        sentences = [text for text in fact.telling if len(split_sentences(text)) == 1] or fact.telling
        claims = [self.term_cache.claim(fact.id, sentence) for sentence in sentences]
        self.claims.put(fact.id, claims or [self.term_cache.claim(fact.id, fact.text, is_local=True)])

    def remove(self, fact_id: str) -> None:
        self.facts.pop(fact_id, None)
        self._others.pop(fact_id, None)
        for index in (self.claims, self.wording.gone, self.wording.kept):
            index.remove(fact_id)

    def spare(self, id_: str, text: str) -> None:
        """This text stays, though it is like a fact that is gone."""
        self.wording.kept.put(id_, [text])
        held = self.term_cache.content_terms(text)
        for claim in self.claims.near(held)[:NEIGHBOURS_KEPT]:
            self._note_other(claim, held)

    def restates(self, claim: GoneClaim, text: str, suspicion: Suspicion) -> bool | None:
        """Whether the text restates the claim. None if the judge cannot read it, or may be asked no more."""
        pair = Pair(with_lead_in(self.facts[claim.fact_id].lead_in, claim.sentence), text)
        name = digest("\0".join(pair))
        if name not in self._verdicts:
            if not self._pairs_left[suspicion]:
                return None
            self._pairs_left[suspicion] -= 1
            (relation,) = (
                get_local_judge().assess([], [pair], thorough=suspicion == Suspicion.ALIKE).relations
            )
            least = RESTATEMENT_THRESHOLD if suspicion == Suspicion.ALIKE else CLEAR_RESTATEMENT
            if len(self._verdicts) == VERDICTS_KEPT:
                del self._verdicts[next(iter(self._verdicts))]
            self._verdicts[name] = relation and relation.restates >= least
        return self._verdicts[name]

    def clean(self, text: str, place: Place) -> Cleaned:
        """The text with `FORGOTTEN` for the facts' words, and for what the judge takes to restate them."""
        found = [at for at in self.wording.find(text, place) if self._for_good or at.keeps_subject]
        fact_ids, doubts = {at.fact_id for at in found}, dict[str, Leak]()
        text = replaced(text, (at.span for at in found), FORGOTTEN)
        if not place.is_users:
            place = place._replace(about=place.about | fact_ids)

        @cache
        def rewritten(sentence: str) -> str:
            if not (leak := self._leak(sentence, place)):
                return sentence
            fact_ids.add(leak.fact_id)
            if leak.restatement:
                return sentence.replace(leak.restatement, FORGOTTEN)
            doubts[sentence] = leak
            return sentence

        return Cleaned(with_sentences(text, rewritten), doubts, fact_ids)

    def hide(self, text: str, place: Place) -> tuple[str, set[str]]:
        """What recall or a summary may quote of the text, and the ids of the facts that were in it."""
        if not self.facts:
            return text, set()
        cleaned, doubts, fact_ids = self.clean(text, place)

        def shown(sentence: str) -> str:
            is_hidden = sentence in doubts or is_blank(sentence)
            return "" if is_hidden else sentence.replace(FORGOTTEN, LEFT_OUT)

        return with_sentences(cleaned, shown) if fact_ids else text, fact_ids

    def _leak(self, sentence: str, place: Place) -> Leak | None:
        held = self.term_cache.content_terms(unescaped(sentence.replace(FORGOTTEN, " ")))
        near = [
            claim
            for claim in self.claims.near(held)
            if claim.fact_id in place.about
            or (not claim.is_local and self.facts[claim.fact_id].can_be_in(place))
        ]
        doubt = None
        near.sort(key=lambda claim: claim.fact_id not in place.about)
        for rank, claim in enumerate(near[:CLAIMS_OF_A_SENTENCE]):
            is_whole = claim.is_whole_in(held)
            # A read has little time, so of the claims that are only near it tries the nearest.
            if rank and not (is_whole or self._for_good or claim.fact_id in place.about):
                continue
            if self._is_accounted_for(claim, held):
                continue
            if claim.fact_id in place.about and not place.is_users and claim.weight_in(held) >= NEAR:
                return Leak(claim.fact_id)
            suspicion = (
                (Suspicion.ALIKE if is_whole else Suspicion.NEAR)
                if place.is_users
                else Suspicion.ANOTHER_VOICE
            )
            verdicts = {part: self.restates(claim, part, suspicion) for part in self._parts(sentence, claim)}
            if restatement := next((part for part, restates in verdicts.items() if restates), None):
                return Leak(claim.fact_id, restatement)
            if is_whole and place.is_users and verdicts and None not in verdicts.values():
                self._note_other(claim, held)
            elif is_whole:
                doubt = Leak(claim.fact_id, is_chiefly_it=2 * len(held & claim.terms) > len(held))
            elif self._for_good and not place.is_users and claim.is_one_word_claim:
                doubt = doubt or Leak(claim.fact_id, is_chiefly_it=False)
        return doubt

    def _parts(self, sentence: str, claim: GoneClaim) -> Iterable[str]:
        """The sentence, and the clause that holds the claim: a text that says more is no restatement."""
        folded = Folded(sentence)
        held = [
            at for at, word in enumerate(folded.words) if claim.terms & self.term_cache.content_terms(word)
        ]
        parts = [sentence.rstrip(".!。！")]
        if held:
            opening = Folded(claim.sentence).words[0]
            first, stop = held[0], held[-1] + 1
            while not folded.breaks_clause(first) and (is_content(opening) or folded.words[first] != opening):
                first -= 1
            is_complete = claim.terms <= self.term_cache.content_terms(sentence)
            while not folded.breaks_clause(stop) and not is_complete:
                stop += 1
            parts.append(sentence[slice(*folded.written(first, stop))])
        return [part for part in dict.fromkeys(parts) if len(part) <= JUDGED_CHARACTERS]

    def _note_other(self, claim: GoneClaim, held: Terms) -> None:
        if held - claim.terms and len(others := self._others[claim.fact_id]) < NEIGHBOURS_KEPT:
            others[held] = None

    def _is_accounted_for(self, claim: GoneClaim, held: Terms) -> bool:
        """Whether these terms belong to something else that the user said, and not to the claim.

        "Your daughter is allergic to nuts" does not give away "I am allergic to nuts", once the user has said
        so of their daughter.
        """
        for other in self._others.get(claim.fact_id, ()):
            own = other - claim.terms
            if held & claim.terms <= other and 2 * len(own & held) >= len(own):
                return True
        return False
