"""The multilingual base of the packaged models. `python -m training.backbone` writes their vocabulary."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from transformers import AutoModel, BertConfig, BertModel

from memories.pieces import VOCABULARY_FILE, WEIGHTS
from training.quantise import snap_to_4_bits

BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
WIDTH = 384
POSITIONS = 256
# Pieces come commonest first. These scripts serve so many languages that their rarest pieces can go.
THINNED_SCRIPTS = ("LATIN", "CYRILLIC", "ARABIC")
COMMON_PIECES = 200_000
WHOLE_SCRIPTS = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HANGUL", "DEVANAGARI", "MODIFIER")


@cache
def _pruned_vocabulary() -> tuple[ModelProto, list[int]]:
    """The vocabulary that is shipped, and each piece's row in the base's embeddings."""
    model = ModelProto.FromString(Path(hf_hub_download(BASE, "sentencepiece.bpe.model")).read_bytes())
    kept = [(at, piece) for at, piece in enumerate(model.pieces) if _is_kept(piece.piece, at)]
    pruned = ModelProto()
    pruned.CopyFrom(model)
    del pruned.pieces[:]
    pruned.pieces.extend(piece for _, piece in kept)
    # The base puts its start, padding, end and unknown marks first, which shifts the other pieces by one.
    return pruned, [3, 0, 2, *(at + 1 for at, _ in kept[3:])]


def _is_kept(piece: str, rank: int) -> bool:
    letters = [character for character in piece if unicodedata.category(character)[0] == "L"]
    script = unicodedata.name(letters[0], "") if letters else ""
    if script.startswith(THINNED_SCRIPTS):
        return rank < COMMON_PIECES or len(piece) == 1
    return not letters or script.startswith(WHOLE_SCRIPTS)


def load(*, segments: int, frozen_layers: int, dropout: float = 0.0) -> BertModel:
    """The base with a pruned vocabulary. Its word embeddings, at 4 bits, and its lowest layers are frozen.

    That keeps the languages aligned, and lets the models share one copy of those weights.
    """
    torch.manual_seed(0)
    source = AutoModel.from_pretrained(BASE, dtype=torch.float32)
    rows = _pruned_vocabulary()[1]
    config = BertConfig(
        vocab_size=len(rows),
        hidden_size=WIDTH,
        num_hidden_layers=source.config.num_hidden_layers,
        num_attention_heads=12,
        intermediate_size=4 * WIDTH,
        max_position_embeddings=POSITIONS,
        type_vocab_size=segments,
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=0.0,
        pad_token_id=None,
        attn_implementation="eager",
    )
    state = {name: value for name, value in source.state_dict().items() if not name.startswith("pooler")}
    for table, kept in (
        ("word", rows),
        ("position", range(POSITIONS)),
        ("token_type", [0] * segments),
    ):
        name = f"embeddings.{table}_embeddings.weight"
        state[name] = state[name][list(kept)]
    with torch.device("meta"):
        empty = BertModel(config, add_pooling_layer=False)
    model = empty.to_empty(device="cpu")
    model.load_state_dict(state)
    model.embeddings.position_ids = torch.arange(POSITIONS)[None]
    model.embeddings.token_type_ids = torch.zeros(1, POSITIONS, dtype=torch.long)
    snap_to_4_bits(model.get_input_embeddings().weight.requires_grad_(False))
    model.embeddings.position_embeddings.requires_grad_(False)
    model.encoder.layer[:frozen_layers].requires_grad_(False)
    return model


def padded(rows: Sequence[Sequence[int]], filler: int = 0) -> torch.Tensor:
    longest = max(map(len, rows))
    return torch.tensor([[*row, *[filler] * (longest - len(row))] for row in rows])


def mask_of(rows: Sequence[Sequence[int]]) -> torch.Tensor:
    return padded([[1] * len(row) for row in rows])


if __name__ == "__main__":
    WEIGHTS.mkdir(exist_ok=True)
    (WEIGHTS / VOCABULARY_FILE).write_bytes(_pruned_vocabulary()[0].SerializeToString())
