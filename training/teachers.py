"""Larger pretrained encoders, whose vectors the packaged encoder learns and by which neighbours are mined."""

from collections.abc import Sequence
from functools import cache

import torch
from transformers import AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from training.corpus import BUILD

WORDS = "sentence-transformers/all-MiniLM-L6-v2"
ENGLISH = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
BATCH = 64


@cache
def _load(name: str) -> tuple[PreTrainedTokenizerBase, PreTrainedModel]:
    model = AutoModel.from_pretrained(name, dtype=torch.bfloat16, attn_implementation="eager")
    return AutoTokenizer.from_pretrained(name), model


@torch.no_grad()
def text_vectors(name: str, texts: Sequence[str]) -> torch.Tensor:
    """Unit vectors, kept on disk between runs."""
    path = BUILD / f"{name.rpartition('/')[2]}.pt"
    known = dict(zip(*torch.load(path), strict=True)) if path.exists() else {}
    if missing := set(texts) - set(known):
        tokenizer, model = _load(name)
        ordered = sorted(missing, key=lambda text: (len(tokenizer.tokenize(text)), text))
        for start in range(0, len(ordered), BATCH):
            part = ordered[start : start + BATCH]
            batch = tokenizer(part, padding=True, truncation=True, max_length=96, return_tensors="pt")
            sums = (model(**batch).last_hidden_state.float() * batch["attention_mask"][..., None]).sum(1)
            known.update(zip(part, torch.nn.functional.normalize(sums).half(), strict=True))
        BUILD.mkdir(exist_ok=True)
        torch.save(([*known], torch.stack([*known.values()])), path)
    return torch.stack([known[text] for text in texts]).float()


@torch.no_grad()
def word_vectors(texts: Sequence[Sequence[str]]) -> torch.Tensor:
    """For texts given as words, each word's vector, padded with zeros."""
    tokenizer, model = _load(WORDS)
    batch = tokenizer([*map(list, texts)], is_split_into_words=True, padding=True, return_tensors="pt")
    owners = torch.tensor(
        [[-1 if at is None else at for at in batch.word_ids(row)] for row in range(len(texts))]
    )
    members = owners[:, None, :] == torch.arange(max(map(len, texts)))[None, :, None]
    return (members.bfloat16() @ model(**batch).last_hidden_state).float()
