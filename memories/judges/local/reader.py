"""Reads a message with the turns before it, and finds the spans that matter. It yields places, never text."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from memories.judges.local.marks import (
    EDGE,
    IS_LEAD_IN,
    LEAD_IN_EDGE,
    NEEDS_LEAD_IN,
    ROLES,
    SORTS,
    Role,
    Sort,
)
from memories.judges.local.stretches import stretches
from memories.judges.local.windows import Layout, lay_out
from memories.onnx import open_session
from memories.pieces import WEIGHTS
from memories.search.state import Turn
from memories.words import continues_word

# The model's own probabilities. A fainter span is not even a near miss.
FAINTEST_CLAIM = 0.05
LIKELY, PERHAPS_NO_CLAIM = 0.5, 0.35
# Higher, since a false alarm refuses even a forced write, and any stray code looks a little like a PIN.
LIKELY_SECRET = 0.7
DOUBTFUL_CLAIM, SURE_CLAIM, SURE_EDGE = 0.15, 0.75, 0.9
FAINTEST_LEAD_IN = 0.05
FURTHEST_LEAD_IN_WORDS = 120
# Characters. The middle of a very long message is not read, and no span reaches across it.
LONGEST_GAP = 100
# Platt scaling, from `python -m benchmarks.calibration`. The shift is 0.3 under its fit, since real chat
# holds more idle messages than those cases do.
SLOPE, SHIFT = 1.07, 0.7

_COMMAS = frozenset(",;，、،؛")
_CLAUSE_MARKS = _COMMAS | frozenset(":!?。！？")
_FINAL_STOP = re.compile(r"[.!।]{1,3}(?!\S)|[。！]")


class Span(NamedTuple):
    start: int
    end: int


class Claim(NamedTuple):
    span: Span
    durability: float
    sort: Sort
    lead_in: str | None


class Reading(NamedTuple):
    """Spans are in the order of the message."""

    claims: list[Claim]
    requests_to_forget: list[Span]
    off_the_record: list[Span]
    borrowed: list[Span]
    secrets: list[Span]
    # For the message as a whole, whether or not it holds a claim.
    durability: float
    sort: Sort


class WordPosition(NamedTuple):
    turn: int
    start: int
    end: int


class Reader:
    """Safe to share between threads."""

    def __init__(self, weights: Path = WEIGHTS / "reader.onnx") -> None:
        self._session = open_session(weights)

    def read(self, text: str, before: Sequence[Turn] = ()) -> Reading:
        return self._marked(text, before).reading()

    def secrecy(self, text: str, span: Span) -> float:
        """How likely the span is to hold a credential, from 0 to 1."""
        marked = self._marked(text, ())
        inside = [span.start < word.end and word.start < span.end for word in marked.words]
        return float(marked.roles[inside, Role.SECRET].max(initial=0))

    def _marked(self, text: str, before: Sequence[Turn]) -> "_Marked":
        layout = lay_out(text, before)
        marks = [self._run("marks", window.ids, window.segments)[window.answers] for window in layout.windows]
        return _Marked(layout, np.concatenate(marks))

    def form(self, text: str) -> np.ndarray:
        """A vector that is close for texts that are put alike, whatever their topic."""
        window = lay_out(text).windows[0]
        return self._run("form", window.ids, window.segments)

    def _run(self, output: str, ids: list[int], segments: list[int]) -> np.ndarray:
        # One input a run: activations are quantised on the fly, so a batch would sway its members.
        feed = {"input_ids": np.array([ids], np.int64), "token_type_ids": np.array([segments], np.int64)}
        return self._session.run([output], feed)[0]


@cache
def get_reader() -> Reader:
    return Reader()


class _Marked:
    """The model's marks, word by word, so that no span starts or ends inside a word."""

    def __init__(self, layout: Layout, marks: np.ndarray) -> None:
        self.texts, self.words = layout.texts, list[WordPosition]()
        firsts: list[int] = []  # each word's first piece, or the bare space before it
        after_space = False
        for at, piece in enumerate(layout.pieces):
            text, last = self.texts[piece.turn], self.words[-1] if self.words else None
            start = piece.end - len(text[piece.start : piece.end].lstrip())
            if (
                start < piece.end
                and last
                and last[::2] == (piece.turn, start)
                and continues_word(text, start)
            ):
                self.words[-1] = last._replace(end=piece.end)
            elif start < piece.end:
                self.words.append(WordPosition(piece.turn, start, piece.end))
                firsts.append(at - after_space)
            after_space = start == piece.end
        self.marks = marks[firsts]
        if firsts:
            sizes = np.diff([*firsts, len(marks)])[:, None]
            self.marks[:, :EDGE] = np.add.reduceat(marks[:, :EDGE], firsts) / sizes
        for at, (one, other) in enumerate(pairwise(self.words), 1):
            if one.turn != other.turn or other.start - one.end > LONGEST_GAP:
                self.marks[at, [EDGE, LEAD_IN_EDGE]] = 1
        in_message = np.array([word.turn == len(self.texts) - 1 for word in self.words], bool)
        self.roles = self.marks[:, ROLES] * in_message[:, None]

    def reading(self) -> Reading:
        # Words that may well be borrowed, private or a request are not even a near miss.
        otherwise = self.roles[:, Role.FORGET :].sum(axis=1)
        runs = [
            run for run in self._runs(Role.CLAIM, FAINTEST_CLAIM) if otherwise[run].mean() < PERHAPS_NO_CLAIM
        ]
        claims = [self._claim(run, likelihood) for run, likelihood in self._joined(runs)]
        likelihoods = self.roles[:, Role.CLAIM]
        faint = _calibrated(min(likelihoods.mean(), FAINTEST_CLAIM) if self.words else 0)
        return Reading(
            claims,
            requests_to_forget=self._spans(Role.FORGET),
            off_the_record=self._spans(Role.PRIVATE),
            borrowed=self._spans(Role.BORROWED),
            secrets=self._spans(Role.SECRET, LIKELY_SECRET),
            durability=max((claim.durability for claim in claims), default=faint),
            sort=Sort(int((likelihoods @ self.marks[:, SORTS]).argmax())),
        )

    def _spans(self, role: Role, least: float = LIKELY) -> list[Span]:
        return [self._span(run) for run in self._runs(role, least)]

    def _runs(self, role: Role, least: float) -> list[slice]:
        likelihoods = self.roles[:, role]
        if likelihoods.max(initial=0) < least:
            return []
        runs = stretches(likelihoods, self.marks[:, EDGE])
        return [run for run in runs if likelihoods[run].mean() >= least and self._says_something(run)]

    def _joined(self, runs: list[slice]) -> list[tuple[slice, float]]:
        """Each run with its likelihood. One that may be only a fragment is joined to its neighbour."""
        joined: list[tuple[slice, float]] = []
        for run in runs:
            likelihood = float(self.roles[run, Role.CLAIM].mean())
            if joined and joined[-1][0].stop == run.start:
                last, other = joined[-1]
                weaker, stronger = sorted((likelihood, other))
                is_one_clause = self._says_something(
                    slice(run.start - 1, run.start)
                ) and self._says_something(slice(run.start, run.start + 1))
                is_unsure_cut = self.marks[run.start, EDGE] < SURE_EDGE and (
                    is_one_clause or weaker < SURE_CLAIM
                )
                if weaker >= DOUBTFUL_CLAIM and is_unsure_cut:
                    joined[-1] = slice(last.start, run.stop), stronger
                    continue
            joined.append((run, likelihood))
        return joined

    def _claim(self, run: slice, likelihood: float) -> Claim:
        while self._text(slice(run.start, run.start + 1)) in _CLAUSE_MARKS:
            run = slice(run.start + 1, run.stop)
        while self._text(slice(run.stop - 1, run.stop)) in _COMMAS:
            run = slice(run.start, run.stop - 1)
        return Claim(
            self._with_final_stop(self._span(run)),
            _calibrated(likelihood),
            Sort(int(self.marks[run, SORTS].sum(axis=0).argmax())),
            self._lead_in(run.start) if self.marks[run, NEEDS_LEAD_IN].mean() > LIKELY else None,
        )

    def _lead_in(self, before: int) -> str | None:
        """The nearest of the earlier stretches that are about as likely as any."""
        first = max(0, before - FURTHEST_LEAD_IN_WORDS)
        likelihoods, edges = self.marks[first:before, IS_LEAD_IN], self.marks[first:before, LEAD_IN_EDGE]
        if likelihoods.max(initial=0) < FAINTEST_LEAD_IN:
            return None
        # The model may be unsure which stretch is meant, yet one of them is.
        likelihoods = likelihoods / likelihoods.max()
        runs = {
            (first + run.start, first + run.stop): likelihoods[run].mean()
            for run in stretches(likelihoods, edges)
        }
        runs = {run: mean for run, mean in runs.items() if self._says_something(slice(*run))}
        likely = [run for run, mean in runs.items() if mean >= 0.85 * max(runs.values())]
        return self._text(slice(*likely[-1])) if likely else None

    def _span(self, run: slice) -> Span:
        return Span(self.words[run.start].start, self.words[run.stop - 1].end)

    def _with_final_stop(self, span: Span) -> Span:
        """So that a sentence is kept as it was typed, and equals the same sentence sent by itself."""
        stop = _FINAL_STOP.match(self.texts[-1], span.end)
        return span._replace(end=stop.end()) if stop else span

    def _text(self, run: slice) -> str:
        return self.texts[self.words[run.start].turn][slice(*self._span(run))]

    def _says_something(self, run: slice) -> bool:
        return any(map(str.isalnum, self._text(run)))


def _calibrated(probability: float) -> float:
    odds = (max(probability, 1e-4) / max(1 - probability, 1e-4)) ** SLOPE * np.exp(SHIFT)
    return float(odds / (1 + odds))
