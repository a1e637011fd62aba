"""Marks where two versions of a fact differ."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from django.utils.html import escape, format_html
from django.utils.safestring import mark_safe

# Chinese and Japanese put no spaces between words, so they are compared a character at a time.
UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
# Spaces stay with the word before them, or every gap would count as a match.
WORDS = re.compile(rf"(?:(?:[^\W{UNSPACED}]|['’])+|.)\s*", re.DOTALL)


class Marked(NamedTuple):
    old: str
    new: str


def marked(old: str, new: str) -> Marked:
    """Both texts as HTML, with the words that only one of them has marked."""
    old_words, new_words = WORDS.findall(old), WORDS.findall(new)
    old_bare, new_bare = ([word.strip().casefold() for word in words] for words in (old_words, new_words))
    old_html, new_html = [], []
    matcher = SequenceMatcher(None, old_bare, new_bare)
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        old_html.append(_wrapped(old_words[old_start:old_end], "del" if kind != "equal" else ""))
        new_html.append(_wrapped(new_words[new_start:new_end], "ins" if kind != "equal" else ""))
    return Marked(mark_safe("".join(old_html)), mark_safe("".join(new_html)))


def _wrapped(words: list[str], tag: str) -> str:
    text = "".join(words)
    if not tag or not (core := text.rstrip()):
        return escape(text)
    return format_html("<{0}>{1}</{0}>{2}", tag, core, text[len(core) :])
