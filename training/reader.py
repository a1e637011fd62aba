"""Trains and exports the reader: `python -m training.reader PUBLIC_DATA`."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from memories.judges.local.marks import (
    COLUMNS,
    EDGE,
    IS_LEAD_IN,
    LEAD_IN_EDGE,
    NEEDS_LEAD_IN,
    ROLES,
    SORTS,
    Role,
)
from memories.judges.local.windows import Segment, lay_out
from memories.search.state import USER, Turn
from training import backbone
from training.backbone import mask_of, padded
from training.corpus import BUILD, PublicData
from training.export import export_packaged
from training.finetune import batched, fit, once, save_learnt
from training.reader_data import KEPT, LEAD_IN, SPAN, Chat, Sources

IGNORED = -100
FORM_LAYER = 6
FLAG_WEIGHTS = {EDGE: 3, NEEDS_LEAD_IN: 0.7, IS_LEAD_IN: 2.5, LEAD_IN_EDGE: 2}
# Labels that allow either of two roles. A log or a prompt from a set without spans may well be borrowed, and
# some of the texts that outdate a fact ask to forget it.
EITHER = ([Role.NONE, Role.BORROWED], [Role.CLAIM, Role.FORGET])
NOT_A_CLAIM, CLAIM_OR_FORGET = len(Role), len(Role) + 1
ROLE_OF = {"x": Role.FORGET, "o": Role.PRIVATE, "b": Role.BORROWED, "k": Role.SECRET}
ROLE_OF |= {"c": CLAIM_OR_FORGET, "n": NOT_A_CLAIM}


class Mark(NamedTuple):
    letter: str  # empty for a lead-in
    digit: str
    start: int
    end: int


class Labels(NamedTuple):
    role: int = IGNORED
    sort: int = IGNORED
    edge: int = IGNORED
    needs_lead_in: int = IGNORED
    is_lead_in: int = IGNORED
    lead_in_edge: int = IGNORED
    may_be_claim: int = 0


class Example(NamedTuple):
    ids: list[int]
    segments: list[int]
    labels: list[Labels]


class Reader(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = backbone.load(segments=len(Segment), frozen_layers=4, dropout=0.05)
        self.head = torch.nn.Linear(backbone.WIDTH, COLUMNS)

    def forward(self, input_ids: torch.Tensor, token_type_ids: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """As it is served: each piece's marks, and a vector for the form of the whole text."""
        layers = self.body(input_ids, token_type_ids=token_type_ids, output_hidden_states=True).hidden_states
        logits = self.head(layers[-1])[0]
        marks = logits[:, ROLES].softmax(-1), logits[:, SORTS].softmax(-1), logits[:, EDGE:].sigmoid()
        return torch.cat(marks, -1), layers[FORM_LAYER][0].mean(0)

    def loss(self, batch: list[Example]) -> torch.Tensor:
        ids, segments, labels = zip(*batch, strict=True)
        hidden = self.body(padded(ids), mask_of(ids), padded(segments)).last_hidden_state
        logits = self.head(hidden).float()
        role, sort, *flags, may_be_claim = padded(labels, Labels()).unbind(-1)
        roles = logits[..., ROLES].log_softmax(-1)
        roles = torch.cat([roles, *(roles[..., two].logsumexp(-1, keepdim=True) for two in EITHER)], -1)
        role_losses = -roles.gather(-1, role.clamp(min=0)[..., None])[..., 0]
        losses = _mean(role_losses, role != IGNORED) + _somewhere(roles, may_be_claim.bool())
        sort_losses = cross_entropy(logits[..., SORTS].transpose(1, 2), sort, reduction="none")
        losses += 0.4 * _mean(sort_losses, sort != IGNORED)
        for (column, weight), target in zip(FLAG_WEIGHTS.items(), flags, strict=True):
            each = binary_cross_entropy_with_logits(
                logits[..., column], target.clamp(min=0).float(), reduction="none"
            )
            losses += weight * _mean(each, target != IGNORED)
        return losses.mean()


def _mean(losses: torch.Tensor, counted: torch.Tensor) -> torch.Tensor:
    """For each example, so that a one-word answer weighs about as much as a long email."""
    return (losses * counted).sum(1) / (counted.sum(1) + 2)


def _somewhere(roles: torch.Tensor, candidates: torch.Tensor) -> torch.Tensor:
    """For a text that holds a claim in an unknown place, the loss of its likeliest half."""
    losses = -roles[..., CLAIM_OR_FORGET]
    ranks = losses.masked_fill(~candidates, torch.inf).argsort(1).argsort(1)
    return _mean(losses, ranks < candidates.sum(1, keepdim=True) / 2)


def unmarked(turn: str) -> tuple[str, list[Mark]]:
    """A turn's plain text, and where its marks stand in that."""
    found = [(m[1], m[2], m, 3) for m in SPAN.finditer(turn)] + [
        ("", m[1], m, 2) for m in LEAD_IN.finditer(turn)
    ]
    markup = {at for *_, m, g in found for at in (*range(m.start(), m.start(g)), *range(m.end(g), m.end()))}

    def plain(position: int) -> int:
        return position - sum(at < position for at in markup)

    text = "".join(character for at, character in enumerate(turn) if at not in markup)
    return text, [Mark(letter, digit, plain(m.start(g)), plain(m.end(g))) for letter, digit, m, g in found]


def examples_of(chat: Chat) -> Iterator[Example]:
    turns = chat.turns[-3:]
    texts, marks = zip(*(unmarked(turn[3:]) for turn in turns), strict=True)
    before = [Turn(USER if t[0] == "U" else "assistant", text) for t, text in zip(turns, texts, strict=True)]
    layout = lay_out(texts[-1], before[:-1])
    wanted = {mark.digit for mark in marks[-1] if mark.letter and mark.digit}
    is_exact = not chat.marks & set("wuc")
    labels, last_span, last_lead_in, last_turn = [], None, None, -1
    for piece in layout.pieces:
        start = piece.end - len(texts[piece.turn][piece.start : piece.end].lstrip())
        around = [m for m in marks[piece.turn] if m.start <= start < m.end or start < m.start < piece.end]
        span = next((mark for mark in around if mark.letter), None)
        lead_in = next((mark for mark in around if not mark.letter and mark.digit in wanted), None)
        label = _span_labels(span) if piece.turn == len(turns) - 1 else Labels()
        # A turn's start is always an edge, so there is nothing to learn of it.
        follows = piece.turn == last_turn
        if label.role != IGNORED and follows:
            label = label._replace(edge=int(span != last_span))
        if is_exact:
            edge = int(lead_in != last_lead_in) if follows and wanted else IGNORED
            label = label._replace(is_lead_in=int(lead_in is not None), lead_in_edge=edge)
        labels.append(label)
        last_span, last_lead_in, last_turn = span, lead_in, piece.turn
    pending = iter(labels)
    for window in layout.windows:
        answered = {at: next(pending) for at in window.answers}
        yield Example(
            window.ids, window.segments, [answered.get(at, Labels()) for at in range(len(window.ids))]
        )


def _span_labels(span: Mark | None) -> Labels:
    if span is None:
        return Labels(Role.NONE)
    if span.letter in KEPT:
        return Labels(Role.CLAIM, KEPT.index(span.letter), needs_lead_in=int(bool(span.digit)))
    return Labels(ROLE_OF.get(span.letter, IGNORED), may_be_claim=int(span.letter == "w"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("public", type=Path)
    parser.add_argument("--output", type=Path, default=BUILD)
    options = parser.parse_args()
    sources, reader = Sources(PublicData(options.public)), Reader()

    def learn(epochs: list[list[Chat]], rate: float) -> None:
        batches = []
        for chats in epochs:
            examples = [example for chat in chats for example in examples_of(chat)]
            batches += batched(examples, 32, lambda example: len(example.ids), sources.chance)
        fit(reader, batches, reader.loss, rate=rate)

    once(reader, BUILD / "reader-chats.pt", lambda: learn([sources.epoch() for _ in range(4)], 1.6e-4))
    learn([sources.last_epoch()], 6e-5)
    save_learnt(reader, options.output / "reader.pt")
    export_packaged(reader, options.output / "reader.onnx", ["marks", "form"])


if __name__ == "__main__":
    main()
