"""One fine-tuning loop for every model, sized for a single CPU core."""

import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import torch
from transformers import get_linear_schedule_with_warmup

BATCHES_PER_BUCKET = 60
WARMUP_SHARE = 0.06
REPORT_STEPS = 50

Batch = TypeVar("Batch")
Example = TypeVar("Example")


def fit(
    model: torch.nn.Module, batches: Sequence[Batch], loss_of: Callable[[Batch], torch.Tensor], *, rate: float
) -> None:
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, lr=rate, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, int(WARMUP_SHARE * len(batches)), len(batches))
    model.train()
    losses, started = [], time.monotonic()
    for step, batch in enumerate(batches, 1):
        with torch.autocast("cpu", torch.bfloat16):
            loss = loss_of(batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        if step % REPORT_STEPS == 0:
            mean, elapsed = sum(losses[-REPORT_STEPS:]) / REPORT_STEPS, time.monotonic() - started
            print(f"step {step}/{len(batches)}, loss {mean:.3f}, {elapsed:.0f} s", flush=True)
    model.eval()


def batched(
    examples: Sequence[Example], size: int, length: Callable[[Example], int], chance: random.Random
) -> list[list[Example]]:
    """Shuffled batches of similar length, so that little time goes on padding."""
    shuffled = chance.sample(examples, len(examples))
    batches = []
    for start in range(0, len(shuffled), size * BATCHES_PER_BUCKET):
        bucket = sorted(shuffled[start : start + size * BATCHES_PER_BUCKET], key=length)
        batches += [bucket[first : first + size] for first in range(0, len(bucket), size)]
    return chance.sample(batches, len(batches))


def save_learnt(model: torch.nn.Module, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save({name: value for name, value in model.named_parameters() if value.requires_grad}, path)


def once(model: torch.nn.Module, path: Path, train: Callable[[], None]) -> None:
    """Runs a stage of training, unless its result is on disk already."""
    if path.exists():
        model.load_state_dict(torch.load(path), strict=False)
    else:
        train()
        save_learnt(model, path)
