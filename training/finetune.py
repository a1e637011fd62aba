"""One fine-tuning loop for every classifier, sized for a single CPU core."""

import random
import time
from collections.abc import Sequence
from typing import NamedTuple

import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    BatchEncoding,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    get_linear_schedule_with_warmup,
)

from training.quantise import snap_to_4_bits

BATCHES_PER_BUCKET = 30
WARMUP_SHARE = 0.06


class Example(NamedTuple):
    """One text or two, and the wanted probability of each label."""

    texts: tuple[str, ...]
    target: Sequence[float]


class Learner(NamedTuple):
    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase

    def encode(self, inputs: Sequence[tuple[str, ...]]) -> BatchEncoding:
        columns = [list(column) for column in zip(*inputs, strict=True)]
        return self.tokenizer(*columns, truncation=True, padding=True, return_tensors="pt")

    def logits(self, inputs: Sequence[tuple[str, ...]]) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return self.model(**self.encode(inputs)).logits.float()


def load(base: str, labels: Sequence[str], *, max_tokens: int, dropout: float = 0, seed: int = 0) -> Learner:
    """A pretrained encoder, by name or folder, with its word embeddings frozen as they will be shipped."""
    torch.manual_seed(seed)
    model = AutoModelForSequenceClassification.from_pretrained(
        base,
        id2label=dict(enumerate(labels)),
        label2id={label: index for index, label in enumerate(labels)},
        dtype=torch.float32,
        attn_implementation="eager",
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=0.0,
    )
    snap_to_4_bits(model.get_input_embeddings().weight.requires_grad_(False))
    return Learner(model, AutoTokenizer.from_pretrained(base, model_max_length=max_tokens))


def fit(
    learner: Learner,
    examples: Sequence[Example],
    *,
    epochs: int,
    rate: float,
    batch_size: int = 32,
    seed: int = 0,
) -> None:
    shuffler = random.Random(seed)
    batches = [batch for _ in range(epochs) for batch in _batches(learner, examples, batch_size, shuffler)]
    parameters = [parameter for parameter in learner.model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, lr=rate, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, int(WARMUP_SHARE * len(batches)), len(batches))
    learner.model.train()
    losses, started = [], time.monotonic()
    for step, batch in enumerate(batches, 1):
        inputs, targets = zip(*batch, strict=True)
        loss = torch.nn.functional.cross_entropy(learner.logits(inputs), torch.tensor(targets).float())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        if step % 25 == 0:
            elapsed = time.monotonic() - started
            print(
                f"step {step}/{len(batches)}, loss {sum(losses[-25:]) / 25:.3f}, {elapsed:.0f} s", flush=True
            )
    learner.model.eval()


def _batches(
    learner: Learner, examples: Sequence[Example], size: int, shuffler: random.Random
) -> list[list[Example]]:
    """Shuffled batches of similar length, so that little time goes on padding."""
    shuffled = shuffler.sample(examples, len(examples))
    bucket_size = size * BATCHES_PER_BUCKET
    batches = []
    for start in range(0, len(shuffled), bucket_size):
        bucket = shuffled[start : start + bucket_size]
        bucket.sort(key=lambda example: len(learner.tokenizer.tokenize(" ".join(example.texts))))
        batches += [bucket[first : first + size] for first in range(0, len(bucket), size)]
    return shuffler.sample(batches, len(batches))
