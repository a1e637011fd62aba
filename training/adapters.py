"""Makes a DeBERTa small enough to ship and cheap enough to fine-tune on a CPU.

Its layers are frozen at 4 bits and only low-rank adapters learn (QLoRA), so the model that is trained is the
model that is shipped.
"""

import json

import torch
from tokenizers import Tokenizer
from transformers import PreTrainedModel

from training.quantise import snap_to_4_bits

RANK = 8
GAIN = 2
FIRST_ADAPTED_LAYER = 3
COMMON_TOKENS = 24_000
LAST_LATIN_LETTER = "\u017f"
FURTHEST_POSITION = 48


class Adapted(torch.nn.Module):
    def __init__(self, frozen: torch.nn.Linear, *, learns: bool) -> None:
        super().__init__()
        snap_to_4_bits(frozen.weight)
        self.four_bit = frozen.bfloat16()
        self.down = torch.nn.Linear(frozen.in_features, RANK, bias=False) if learns else None
        if learns:
            self.up = torch.nn.Linear(RANK, frozen.out_features, bias=False)
            torch.nn.init.zeros_(self.up.weight)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        inputs = inputs.to(self.four_bit.weight.dtype)
        outputs = self.four_bit(inputs)
        return outputs if self.down is None else outputs + self.up(self.down(inputs) * GAIN)


def adapt(model: PreTrainedModel, tokenizer: Tokenizer) -> Tokenizer:
    """Changes the model in place, and returns the tokenizer of its smaller vocabulary."""
    model.base_model.requires_grad_(False)
    snap_to_4_bits(model.get_input_embeddings().weight)
    for depth, layer in enumerate(model.base_model.encoder.layer):
        for name, module in list(layer.named_modules()):
            if isinstance(module, torch.nn.Linear):
                layer.set_submodule(name, Adapted(module, learns=depth >= FIRST_ADAPTED_LAYER))
    _crop_positions(model)
    return _prune_vocabulary(model, tokenizer)


def _crop_positions(model: PreTrainedModel) -> None:
    """Every layer projects every relative position on every run, and sentences need few of them."""
    encoder = model.base_model.encoder
    middle = encoder.position_buckets
    near = encoder.rel_embeddings.weight[middle - FURTHEST_POSITION : middle + FURTHEST_POSITION]
    encoder.rel_embeddings = torch.nn.Embedding.from_pretrained(near.clone())
    encoder.position_buckets = -1
    for layer in encoder.layer:
        layer.attention.self.position_buckets = -1
        layer.attention.self.pos_ebd_size = FURTHEST_POSITION


def _prune_vocabulary(model: PreTrainedModel, tokenizer: Tokenizer) -> Tokenizer:
    """Keep the commonest pieces, which come first, and the letters that spell the rest."""
    spec = json.loads(tokenizer.to_str())
    pieces = spec["model"]["vocab"]
    kept = [
        index
        for index, (piece, _) in enumerate(pieces)
        if index < COMMON_TOKENS or (len(piece) == 1 and piece <= LAST_LATIN_LETTER)
    ]
    spec["model"]["vocab"] = [(pieces[index][0], round(pieces[index][1], 3)) for index in kept]
    spec["added_tokens"] = [token for token in spec["added_tokens"] if token["id"] < COMMON_TOKENS]
    model.set_input_embeddings(torch.nn.Embedding.from_pretrained(model.get_input_embeddings().weight[kept]))
    return Tokenizer.from_str(json.dumps(spec))
