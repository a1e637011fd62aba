"""Trains and exports the encoder: `python -m training.encoder PUBLIC_DATA`.

It has two outputs. Word vectors copy those of a small English encoder, which match words well. The text's
vector copies a larger encoder's on general text, and learns from written groups which facts a turn needs.
"""

import argparse
import random
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cosine_similarity, cross_entropy, normalize

from memories.encoder import words_of_pieces
from memories.pieces import END, START
from memories.words import is_content
from training import backbone, encoder_data, teachers
from training.backbone import WIDTH, mask_of, padded
from training.corpus import BUILD, PublicData
from training.encoder_data import Group
from training.export import export_packaged
from training.finetune import batched, fit, save_learnt

WORD_LAYERS = (2, 6, 10)
TEXT_LAYERS = (7, 12)
FITTED_TEXTS = 9_000
FUNCTION_WORD_LENGTH = 0.2
WORD_NOISE = 0.3
TEMPERATURE = 0.06
GROUPS_IN_A_BATCH = 48

split = cache(words_of_pieces)


class Read(NamedTuple):
    """A padded batch, before the heads."""

    words: torch.Tensor
    is_word: torch.Tensor
    text: torch.Tensor


class Encoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = backbone.load(segments=1, frozen_layers=6)
        self.body.embeddings.requires_grad_(False)
        self.words = torch.nn.Linear(len(WORD_LAYERS) * WIDTH, WIDTH)
        self.text = torch.nn.Linear(len(TEXT_LAYERS) * WIDTH, WIDTH)
        self.past = torch.nn.Linear(len(TEXT_LAYERS) * WIDTH, 1)

    def forward(self, input_ids: torch.Tensor, _segments: torch.Tensor) -> tuple[torch.Tensor, ...]:
        layers = self.body(input_ids, output_hidden_states=True).hidden_states
        text = torch.cat([layers[at].mean(1) for at in TEXT_LAYERS], -1)
        pieces = self.words(torch.cat([layers[at] for at in WORD_LAYERS], -1))
        return pieces[0], self.text(text)[0], self.past(text)[0].sigmoid()

    def read(self, texts: Sequence[str]) -> Read:
        words = [split(text) for text in texts]
        ids = [[START, *chain.from_iterable(word.ids for word in each), END] for each in words]
        owners = padded(
            [[-1, *(at for at, word in enumerate(each) for _ in word.ids), -1] for each in words], -1
        )
        members = (owners[:, None, :] == torch.arange(max(map(len, words)))[None, :, None]).float()
        mask = mask_of(ids)
        layers = self.body(padded(ids), mask, output_hidden_states=True).hidden_states
        means = [(layers[at] * mask[..., None]).sum(1) / mask.sum(1, keepdim=True) for at in TEXT_LAYERS]
        # The last column counts a word's pieces, since each of them adds the head's bias.
        pieces = torch.cat([*(layers[at] for at in WORD_LAYERS), mask[..., None].float()], -1)
        return Read(members @ pieces, members.any(-1), torch.cat(means, -1))

    def word_vectors(self, read: Read) -> torch.Tensor:
        return (read.words @ torch.cat([self.words.weight.T, self.words.bias[None]])).float()

    def text_vectors(self, read: Read) -> torch.Tensor:
        with torch.autocast("cpu", enabled=False):
            return normalize(self.text(read.text.float()))


def taught_words(texts: Sequence[str]) -> torch.Tensor:
    """Function words get short vectors, so that in every language they count for little in a query."""
    words = [[word.text for word in split(text)] for text in texts]
    lengths = padded([[1.0 if is_content(word) else FUNCTION_WORD_LENGTH for word in each] for each in words])
    return teachers.word_vectors(words) * lengths[..., None]


def taught_texts(english: list[str], others: list[str]) -> dict[str, torch.Tensor]:
    """The English teacher's vectors, narrowed. The multilingual teacher's are mapped into the same space."""
    wide = teachers.text_vectors(teachers.ENGLISH, english)
    wide -= wide.mean(0)
    narrow = normalize(wide @ torch.linalg.eigh(wide.T @ wide).eigenvectors[:, -WIDTH:])
    both = [at for at, text in enumerate(english) if len(text) % 4 == 0]
    sources = teachers.text_vectors(teachers.MULTILINGUAL, [english[at] for at in both])
    mapping = _ridge(sources - sources.mean(0), narrow[both], 0.1)
    foreign = teachers.text_vectors(teachers.MULTILINGUAL, others)
    mapped = normalize((foreign - foreign.mean(0)) @ mapping)
    return dict(zip([*english, *others], torch.cat([narrow, mapped]), strict=True))


def _ridge(inputs: torch.Tensor, targets: torch.Tensor, shrinkage: float) -> torch.Tensor:
    gram = inputs.T.double() @ inputs.double()
    penalty = shrinkage * inputs.var(0).median() * len(inputs) * torch.eye(len(gram))
    return torch.linalg.solve(gram + penalty, inputs.T.double() @ targets.double()).float()


@torch.no_grad()
def fit_heads(
    encoder: Encoder, english: list[str], taught: dict[str, torch.Tensor], chance: random.Random
) -> None:
    """Least squares on the untouched base, so that training starts from all that the base knows."""
    words, word_targets, texts, text_targets = [], [], [], []
    for batch in batched(chance.sample(english, FITTED_TEXTS), 64, len, chance):
        with torch.autocast("cpu", torch.bfloat16):
            read = encoder.read(batch)
        words.append(read.words[read.is_word].float())
        word_targets.append(taught_words(batch)[read.is_word])
    for batch in batched(chance.sample([*taught], FITTED_TEXTS), 64, len, chance):
        with torch.autocast("cpu", torch.bfloat16):
            texts.append(encoder.read(batch).text.float())
        text_targets += [taught[text] for text in batch]
    solved = _ridge(torch.cat(words), torch.cat(word_targets), 0.01)
    encoder.words.weight.copy_(solved[:-1].T)
    encoder.words.bias.copy_(solved[-1])
    inputs = torch.cat(texts)
    # Scaled up, so that one learning rate suits this head and the body.
    solved = 10 * _ridge(inputs - inputs.mean(0), torch.stack(text_targets), 0.1)
    encoder.text.weight.copy_(solved.T)
    encoder.text.bias.copy_(-inputs.mean(0) @ solved)


def copying_loss(
    encoder: Encoder, taught: dict[str, torch.Tensor], texts: list[str], *, words: bool
) -> torch.Tensor:
    read = encoder.read(texts)
    loss = (
        3
        * (1 - cosine_similarity(encoder.text_vectors(read), torch.stack([taught[t] for t in texts]))).mean()
    )
    if not words:
        return loss + _word_noise(_word_matches(encoder, read, read).triu(1))
    ours, theirs = encoder.word_vectors(read)[read.is_word], taught_words(texts)[read.is_word]
    lengths = theirs.norm(dim=-1)
    shares = lengths.clamp(max=lengths.median() * 2) / lengths.sum()
    errors = (
        1 - cosine_similarity(ours, theirs) + 0.2 * ((ours.norm(dim=-1) + 1) / (lengths + 1)).log().square()
    )
    return loss + 6 * errors @ shares


def _word_matches(encoder: Encoder, turns: Read, facts: Read) -> torch.Tensor:
    """As the index computes it: how well each turn's words are matched by each fact's."""
    asked, held = encoder.word_vectors(turns), normalize(encoder.word_vectors(facts), dim=-1)
    best = torch.einsum("tiw,fjw->tfij", normalize(asked, dim=-1), held).float().amax(-1)
    weights = normalize(asked.norm(dim=-1).detach(), p=1)
    return ((best - WORD_NOISE).relu() * weights[:, None]).sum(-1)


def _word_noise(matches: torch.Tensor) -> torch.Tensor:
    """The word teacher reads only English. Elsewhere, this keeps unrelated words from looking alike."""
    return 6 * (matches - 0.02).relu().mean()


def need_loss(encoder: Encoder, groups: list[Group], chance: random.Random, *, weight: float) -> torch.Tensor:
    turns = encoder.read([chance.choice(group.turns) for group in groups])
    look_alikes = [text for group in groups[::2] for text in group.look_alikes]
    facts = encoder.read([*(chance.choice(group.facts) for group in groups), *look_alikes])
    with torch.autocast("cpu", enabled=False):
        cosines = encoder.text_vectors(turns) @ encoder.text_vectors(facts).T
    matches, right = _word_matches(encoder, turns, facts), torch.arange(len(groups))
    logits = (cosines + matches) / TEMPERATURE
    ranking = cross_entropy(logits, right, label_smoothing=0.02) + cross_entropy(logits.T[right], right)
    # Scores are compared with a fixed floor, so needed facts must score high and not only highest.
    level = 2 * (0.5 - cosines[right, right]).relu().mean() + 10 * cosines.mean().square()
    return weight * (ranking / 2 + level)


def past_loss(encoder: Encoder, turns: list[tuple[str, bool]]) -> torch.Tensor:
    texts, labels = zip(*turns, strict=True)
    logits = encoder.past(encoder.read(texts).text)[:, 0].float()
    return binary_cross_entropy_with_logits(logits, torch.tensor(labels).float())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("public", type=Path)
    parser.add_argument("--passes", type=int, default=2, help="over the general texts")
    parser.add_argument("--need-passes", type=int, default=10, help="over the groups, one pair from each")
    parser.add_argument("--rate", type=float, default=1e-4)
    parser.add_argument("--output", type=Path, default=BUILD)
    options, chance, encoder = parser.parse_args(), random.Random(0), Encoder()
    english, others = encoder_data.general_texts(PublicData(options.public))
    print(len(english), len(others), flush=True)
    taught = taught_texts(english, others)
    fit_heads(encoder, english, taught, chance)

    def pieces(text: str) -> int:
        return sum(len(word.ids) for word in split(text))

    def grouped(groups: list[Group], passes: int) -> list[list[Group]]:
        return [b for _ in range(passes) for b in batched(groups, GROUPS_IN_A_BATCH, lambda _: 0, chance)]

    steps: list[Callable[[], torch.Tensor]] = [
        partial(copying_loss, encoder, taught, batch, words=texts is english)
        for texts in (english, others) * options.passes
        for batch in batched(texts, 48, pieces, chance)
    ]
    needs, changes = encoder_data.needs(), encoder_data.changes()
    steps += [partial(need_loss, encoder, b, chance, weight=1) for b in grouped(needs, options.need_passes)]
    steps += [partial(need_loss, encoder, b, chance, weight=0.5) for b in grouped(changes, options.passes)]
    ordinary = [(chance.choice(group.turns), False) for group in needs]
    for _ in range(2 * options.passes):
        turns = encoder_data.about_the_past() + chance.sample(ordinary, min(500, len(ordinary)))
        steps += [partial(past_loss, encoder, b) for b in batched(turns, 32, lambda _: 0, chance)]
    if steps:
        fit(encoder, chance.sample(steps, len(steps)), lambda step: step(), rate=options.rate)
    save_learnt(encoder, options.output / "encoder.pt")
    export_packaged(encoder, options.output / "encoder.onnx", ["pieces", "vector", "past"])


if __name__ == "__main__":
    main()
