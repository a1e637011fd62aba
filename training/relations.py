"""Trains and exports a relation model: `python -m training.relations quick|careful`.

Each learns from clean English sentences, and then from chat. A finished stage is kept.
"""

import argparse
import random
from pathlib import Path

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from memories.judges.local.pair_input import LABELS, SEGMENTS, lay_out_pair
from training import backbone
from training import relation_data as data
from training.adapters import adapt
from training.backbone import mask_of, padded
from training.corpus import BUILD
from training.export import export_adapted, export_packaged, finish_first_piece_only
from training.finetune import batched, fit, once, save_learnt
from training.relation_data import Row

CAREFUL_BASE = "cross-encoder/nli-deberta-v3-base"
CAREFUL_PIECES = 112


def _labels(rows: list[Row]) -> torch.Tensor:
    return torch.tensor([LABELS.index(row.label) for row in rows])


class Quick(torch.nn.Module):
    """Beside the relation, it says whether both texts are English, the one language that `Careful` reads."""

    def __init__(self) -> None:
        super().__init__()
        self.body = backbone.load(segments=SEGMENTS, frozen_layers=6, dropout=0.03)
        self.head = torch.nn.Linear(backbone.WIDTH, len(LABELS) + 1)

    def forward(self, input_ids: torch.Tensor, token_type_ids: torch.Tensor) -> tuple[torch.Tensor, ...]:
        logits = self.head(self.body(input_ids, token_type_ids=token_type_ids).last_hidden_state[:, 0])
        return logits[:, :-1].softmax(-1), logits[:, -1].sigmoid()

    def length(self, row: Row) -> int:
        return len(lay_out_pair(row.old, row.new)[0])

    def loss(self, rows: list[Row]) -> torch.Tensor:
        ids, segments = zip(*(lay_out_pair(row.old, row.new) for row in rows), strict=True)
        logits = self.head(
            self.body(padded(ids), mask_of(ids), padded(segments)).last_hidden_state[:, 0]
        ).float()
        english = torch.tensor([float(row.is_english) for row in rows])
        relation = cross_entropy(logits[:, :-1], _labels(rows), label_smoothing=0.02)
        return relation + 0.1 * binary_cross_entropy_with_logits(logits[:, -1], english)


class Careful(torch.nn.Module):
    """The newer text is the entailment model's premise, and the fact is its hypothesis."""

    def __init__(self) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.model = AutoModelForSequenceClassification.from_pretrained(
            CAREFUL_BASE, dtype=torch.float32, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
        )
        self.tokenizer = adapt(self.model, AutoTokenizer.from_pretrained(CAREFUL_BASE).backend_tokenizer)
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(CAREFUL_PIECES)

    @property
    def body(self) -> torch.nn.Module:
        return self.model.base_model

    def add_partly(self) -> None:
        """The base's outputs are the first three labels. The fourth starts as a rarer kind of the first."""
        three, four = self.model.classifier, torch.nn.Linear(self.model.classifier.in_features, len(LABELS))
        four.weight.data = torch.cat([three.weight.data, three.weight.data[:1]])
        four.bias.data = torch.cat([three.bias.data, three.bias.data[:1] - 2])
        self.model.classifier = four

    def forward(self, input_ids: torch.Tensor, _segments: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids).logits.softmax(-1)

    def length(self, row: Row) -> int:
        return len(self.tokenizer.encode(row.new, row.old).ids)

    def loss(self, rows: list[Row]) -> torch.Tensor:
        ids = [self.tokenizer.encode(row.new, row.old).ids for row in rows]
        return cross_entropy(self.model(padded(ids), mask_of(ids)).logits.float(), _labels(rows))


def _learn(model: Quick | Careful, epochs: list[list[Row]], *, rate: float, size: int) -> None:
    chance = random.Random(0)
    fit(
        model,
        [b for rows in epochs for b in batched(rows, size, model.length, chance)],
        model.loss,
        rate=rate,
    )


def train_careful(folder: Path) -> None:
    model, chance, sentences = Careful(), random.Random(0), data.sentences()
    stable = data.stable_neighbours()[:2300]
    first = sentences + data.variants(sentences, count=350) + stable
    once(model, BUILD / "careful-sentences.pt", lambda: _learn(model, [first], rate=8e-4, size=32))
    model.add_partly()
    chats = [row for row in data.chats() if row.is_english]

    def epoch(seed: int) -> list[Row]:
        rows = chats + chance.sample(sentences, 4500) + chance.sample(stable, 700)
        rows += data.with_a_second_claim(sentences + chats, count=1100, seed=seed)
        rows += data.strangers(chats, count=500, seed=seed) + chance.sample(data.wordy(count=400), 700)
        return data.retyped(rows, chance)

    first_chats, second_chats = epoch(0), epoch(1)
    once(model, BUILD / "careful-chats.pt", lambda: _learn(model, [first_chats], rate=6e-4, size=32))
    _learn(model, [second_chats], rate=5e-4, size=32)
    save_learnt(model, folder / "careful.pt")
    finish_first_piece_only(model.body)
    export_adapted(model, folder / "careful.onnx", ["relation"])
    model.tokenizer.save(str(folder / "careful-tokenizer.json"), pretty=False)


def train_quick(folder: Path) -> None:
    model, chance, sentences = Quick(), random.Random(0), data.sentences()
    stable, wordy = data.stable_neighbours(), data.wordy(count=1500)
    first = sentences + data.variants(sentences, count=500) + stable[:3000]
    once(model, BUILD / "quick-sentences.pt", lambda: _learn(model, [first], rate=2.2e-4, size=48))
    chats = data.chats()
    foreign = [row for row in chats if not row.is_english]
    derived = data.with_a_second_claim(sentences + chats, count=2500) + stable + wordy
    derived += data.strangers(chats, count=3000) + data.strangers(foreign, count=1500)
    epochs = [chats + chance.sample(sentences, 5000) + chance.sample(derived, 3000) for _ in range(3)]
    _learn(model, [data.retyped(rows, chance) for rows in epochs], rate=1.8e-4, size=48)
    save_learnt(model, folder / "quick.pt")
    finish_first_piece_only(model.body)
    export_packaged(model, folder / "quick.onnx", ["relation", "english"])


def main() -> None:
    recipes = {"quick": train_quick, "careful": train_careful}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=recipes)
    parser.add_argument("--output", type=Path, default=BUILD)
    options = parser.parse_args()
    recipes[options.model](options.output)


if __name__ == "__main__":
    main()
