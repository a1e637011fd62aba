"""Trains the model behind `is_readable`: `python -m training.language`.

Foreign text is drawn from wordfreq's word lists, Django's translations and `data/foreign.jsonl`. Both classes
get the same foreign names mixed in, so that a name says nothing about the sentence around it.
"""

import gettext
import itertools
import random
import re
import string
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import django
import numpy as np
import wordfreq
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression

from memories.judges.local.language import BUCKETS, ENGLISH_WORDS, NGRAM_WEIGHTS, ngram_buckets
from training.corpus import DATA, read_jsonl

WORDFREQ_LANGUAGES = "ca cs da de es fi fil fr hu id is it lt lv ms nb nl pl pt ro sh sk sl sv tr vi"
DJANGO_LANGUAGES = "af az br cy eo et eu fy ga gd gl ig lb sq sw tk uz"
SENTENCES_PER_LANGUAGE = 4000
BORROWED_RATIO = 10
KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm", "asdfjkl", string.ascii_lowercase, string.hexdigits)

chance = random.Random(0)


def word_salad(language: str, count: int, *, flatness: float = 1.0) -> list[str]:
    """Short runs of words, drawn as often as people use them. Lower `flatness` favours rare words."""
    frequencies = wordfreq.get_frequency_dict(language, "small")
    words = [word for word in frequencies if word.replace("'", "").isalpha()]
    weights = list(itertools.accumulate(frequencies[word] ** flatness for word in words))
    return [
        " ".join(chance.choices(words, cum_weights=weights, k=chance.randint(2, 7))) for _ in range(count)
    ]


def django_messages(language: str) -> Iterator[str]:
    for path in sorted(Path(django.__file__).parent.glob(f"**/locale/{language}/LC_MESSAGES/*.mo")):
        with path.open("rb") as file:
            catalogue = gettext.GNUTranslations(file)._catalog  # type: ignore[attr-defined]
        for original, message in catalogue.items():
            if original and message != original and " " in message and not re.search("[%<{]", message):
                yield message[:80]


def code_lines() -> list[str]:
    sources = sorted(Path(np.__file__).parent.glob("**/*.py"))
    lines = {line.strip() for path in sources for line in path.read_text(encoding="utf-8").splitlines()}
    return chance.sample(sorted(lines - {""}), 10_000)


def keyboard_mash() -> str:
    def word() -> str:
        keys, length = chance.choice(KEY_ROWS), chance.randint(3, 9)
        start = chance.randrange(len(keys) - 2)
        return (
            keys[start : start + length] if chance.random() < 0.4 else "".join(chance.choices(keys, k=length))
        )

    return " ".join(word() for _ in range(chance.randint(1, 4)))


def vary(text: str, names: list[str]) -> str:
    """The text as someone might type it: with names in it, with or without capitals, accents and a stop."""
    words = text.rstrip(".").split()
    for _ in range(chance.choice((0, 0, 1, 1, 2))):
        words.insert(chance.randint(0, len(words)), chance.choice(names))
    text = " ".join(words)
    if chance.random() < 0.15:
        text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    if chance.random() < 0.7:
        text = text[:1].upper() + text[1:]
    return text + chance.choice(("", "", ".", ".", ".", "!", "?"))


def foreign_texts() -> list[str]:
    texts = [row["text"] for row in read_jsonl(DATA / "foreign.jsonl")] * 20
    for language in WORDFREQ_LANGUAGES.split():
        texts += word_salad(language, SENTENCES_PER_LANGUAGE)
    for language in DJANGO_LANGUAGES.split():
        texts += list(django_messages(language)) * 2
    return texts


def readable_texts(names: list[str]) -> list[str]:
    texts = [row["text"] for row in read_jsonl(DATA / "durability.jsonl")]
    texts += [" ".join(text.split()[: chance.randint(1, 4)]) for text in texts] + texts
    texts += [row["new"] for row in read_jsonl(DATA / "pairs.jsonl")]
    texts += word_salad("en", 30_000) + word_salad("en", 30_000, flatness=0.3)
    texts += [keyboard_mash() for _ in range(8000)] + code_lines()
    return texts + chance.sample(names, 8000)


def english_words() -> list[str]:
    """Common English words, less those that mostly come from quoting another language."""
    others = [wordfreq.get_frequency_dict(language, "small") for language in WORDFREQ_LANGUAGES.split()]
    return sorted(
        word
        for word, frequency in wordfreq.get_frequency_dict("en", "small").items()
        if word.isascii() and word.isalpha()
        if max(other.get(word, 0) for other in others) < BORROWED_RATIO * frequency
    )


def features(texts: list[str]) -> csr_matrix:
    rows = [ngram_buckets(text) for text in texts]
    lengths = np.array([len(row) for row in rows])
    values = np.repeat(lengths**-0.5, lengths).astype(np.float32)
    return csr_matrix((values, np.concatenate(rows), [0, *lengths.cumsum()]), shape=(len(rows), BUCKETS))


def main() -> None:
    languages = [*WORDFREQ_LANGUAGES.split(), "en"]
    names = [word.title() for code in languages for word in wordfreq.top_n_list(code, 12_000, "small")[6000:]]
    foreign, readable = foreign_texts(), readable_texts(names)
    texts = [vary(text, names) for text in foreign + readable]
    model = LogisticRegression(C=10, fit_intercept=False, max_iter=60)
    model.fit(features(texts), [True] * len(foreign) + [False] * len(readable))
    NGRAM_WEIGHTS.parent.mkdir(exist_ok=True)
    np.save(NGRAM_WEIGHTS, model.coef_[0].astype(np.float16))
    ENGLISH_WORDS.write_text("\n".join(english_words()) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
