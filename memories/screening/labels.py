"""Credentials that a label gives away, as in "my password is ..." or a JSON field's name."""

import re
from collections.abc import Iterator

from memories.screening.code import is_code
from memories.screening.secret import KEY, PASSWORD, PIN, TOKEN, Secret, is_placeholder

SEED_PHRASE_LENGTHS = (12, 24)

_HARMLESS_KEYS = ["public", "primary", "foreign", "sort", "partition", "cache", "idempotency", "gpg", "pgp"]
_KEY = "[_ ]key" + "".join(f"(?<!{name}.key)" for name in _HARMLESS_KEYS)
_LOCK = "(?:door|alarm|gate|garage|safe|lock|unlock|security|access|recovery|backup|2fa)"
_LABEL = (
    r"(?:(?P<password>pass(?:words?|wd|phrase|wort)|pass phrase|(?:seed|recovery) phrase|contraseña"
    r"|mot de passe|wachtwoord|senha|пароль|密码|密碼|パスワード|비밀번호"
    r"|(?<![a-z])pwd?|(?<=_)pass|sshpass -p)"
    r"|(?P<PIN>(?<![a-z])(?:pin(?:[ _-]?(?:code|number))?|cv[vc])|passcode"
    rf"|{_LOCK} (?:code|combination)|(?:code|combination) (?:to|for)(?: \w{{1,20}}){{1,3}} {_LOCK})"
    r"|(?P<token>(?<!page.)(?<!page)(?<!next.)(?<!next)token|secret|credentials?|sessionid"
    r"|(?:api|access|secret|private|account|licen[cs]e|signing|encryption|master|auth)[ _-]?key)"
    rf"|(?P<key>{_KEY}(?:(?<=_key)|(?=.{{0,60}}?[a-z0-9]{{24}}))))(?![a-z0-9])"
)
_QUOTED = r"\\?[\"'`“‘«](?P<quoted>(?:[^\"'`“”‘’«»\n]|(?<=\w)['’](?=\w)){1,4096}?)\\?[\"'`”’»](?![A-Za-z])"
# What joins a label to its value: "=", "for the NAS is", "changed to", or only a space.
_LINK = (
    r"(?:(?P<assigned>\\?[\"']?\]?\**[ \t]{0,8}(?:=>|:=|[:=：])\**|>(?=[^<\s])|[是为為は는]:?)"
    r"|(?: (?:for|to|of|on|at|i use|от|для)(?: [^\s,;:=]{1,40}){1,5}?|, [^,.\n]{1,40},)?"
    r"(?P<stated>['’]s|:|[,;] it['’]s| [=–—-]| {1,3}(?:is|are|was|will be|should be|remains"
    r"|has been|ist|lautet|est|es|é))"
    r"(?: (?:now|still|just|currently|actually|always|(?:set|reset|changed) to)){0,2}:?(?=\s)"
    r"|(?: (?:changed|reset|set))? to(?= )|(?= ))"
)
_LABELLED = re.compile(rf"{_LABEL}{_LINK}\s{{0,8}}+(?=\S)", re.I)
_VALUE = re.compile(rf"(?:Secret(?:Str|Bytes)\()?[bf]?{_QUOTED}|[^\s\"`，。]{{1,4096}}")
_LABEL_AFTER = re.compile(
    rf" (?:is|as) (?:my|our|the|his|her|their)(?: [\w'-]{{1,20}}){{0,3}} {_LABEL}", re.I
)
_FIELD = re.compile(rf"{_LABEL}\Z", re.I)

# Words that describe a password, as in "password: required". Keeping them from the reader bounds its work.
_ORDINARY = re.compile(
    r"(?:[a-z]+-)*(?:[a-z]{2,}(?:ed|ly|ble|ive|ous|ful|less|ory|ional)|[a-z]{4,}ing|[a-z]+['’][a-z]+"
    r"|an?|the|my|y?our|his|her|their|its?|this|that|these|in|on|at|to|of|by|with|from|under|inside|behind|as"
    r"|not?|never|too|very|so|also|quite|pretty|much|more|only|about|over|out|up|all|one|same|like|what|where"
    r"|some\w*|nothing|none|null|nil|true|false|yes|str|string|text|int|is|are|be|being|been|has|i|you|we|use"
    r"|long(?:er)?|short(?:er)?|strong(?:er)?|weak|good|bad|fine|ok|okay|safe|secure|insecure|easy|hard|simple"
    r"|complex|random|unique|different|old|new|wrong|right|incorrect|valid|invalid|empty|blank|private|public"
    r"|kept|sent|set|reset|lost|forgotten|forgot|written|hidden|stolen|known|unknown|shown|given|taken|due|gone"
    r"|important|necessary|enough|here|there|elsewhere|see|ask|default|auth|authentication|manager|policy"
    r"|plaintext|common|secret)",
    re.I,
)
_PLAIN_WORDS = re.compile(
    r"(?!correct(?! \w))([^\W\d_]{1,30}(?:[ -][^\W\d_]{1,30}){0,23}?)"
    r"(?=[.,;!)]?[ \t]{0,8}(?:[\r\n\"]|\Z)|[.,;!)] | (?:and|but|so|for|if|because|btw|now)\b)"
)
_END_OF_WORD = re.compile(r"[&;]\w+=|\\n|</")
_DIGITS = re.compile(r"\d(?:[ -]?\d){3,11}(?![\w-])(?! (?:char|digit|bit|byte|time|day))")
_UNUSUAL = re.compile(r"\d|[a-z][A-Z]|[!@#$%^&*+=_]")
_MIXED = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[!-~]{6,}")
_RANDOM_RUN = re.compile(r"(?=[^\s_/:.-]{0,40}\d)[^\s_/:.-]{8}|[A-Za-z0-9+/]{16}")
_FILE = re.compile(r"[a-z_-]{3,40}[/:][\w./:-]{1,500}|[\w.-]{1,200}\.[a-z][a-z\d]{1,4}")
_LOGIN = re.compile(r"login\b[^\n/]{1,60}?[\w.@+-] / (?P<password>[^\s/]{6,100}?)[.,;]?(?!\S)", re.I)


def field_kind(key: object) -> str | None:
    label = _FIELD.search(str(key)[-40:])
    return _label_kind(label) if label else None


def _label_kind(label: re.Match[str]) -> str:
    return next(kind for kind in (PASSWORD, PIN, TOKEN, KEY) if label[kind])


def after_labels(text: str) -> Iterator[Secret]:
    position = 0
    while label := _LABELLED.search(text, position):
        position = label.end()
        value = _VALUE.match(text, position)
        if not value:
            continue
        if span := _secret_span(text, label, value):
            is_prose = not (label["assigned"] or label["stated"] == ":" or value["quoted"])
            is_guess = is_prose and bool(label[PASSWORD]) and not _UNUSUAL.search(text, *span)
            yield Secret(*span, _label_kind(label), is_guess)
            position = span[1]
        elif len(value[0]) > 64:
            # Labels inside a long harmless value would each read it again.
            position = value.end() - 64


def _secret_span(text: str, label: re.Match[str], value: re.Match[str]) -> tuple[int, int] | None:
    kind, start = _label_kind(label), value.start()
    if value["quoted"]:
        return value.span("quoted") if is_literal_secret(value["quoted"], kind) else None
    word = _END_OF_WORD.split(value[0])[0].rstrip(".,;:?)}'\\")
    if is_placeholder(value[0]) or is_placeholder(word):
        return None
    if label["assigned"] and is_code(text, start, label["assigned"], kind):
        return None
    if kind in (PASSWORD, PIN) and (digits := _DIGITS.match(text, start)):
        return start, max(digits.end(), start + len(word))
    linked = bool(label["assigned"] or label["stated"])
    if kind in (TOKEN, KEY) and not label["assigned"]:
        is_secret = _looks_random(word) and (linked or len(word) >= 20)
    else:
        is_secret = _is_odd(word, kind) if linked else bool(_MIXED.fullmatch(word))
    # In an environment file, whatever follows is the value.
    if is_secret or (kind == PASSWORD and label[0].isupper() and label[0][-1] == "=" and len(word) > 5):
        return start, start + len(word)
    # Outside English, plain words count only after a verb, where they are a guess that the reader checks.
    may_be_plain = kind == PASSWORD and (label["stated"] or (linked and label[0].isascii()))
    words = _PLAIN_WORDS.match(text, start) if may_be_plain else None
    is_plural = (label[PASSWORD] or "").lower() == "passwords"
    return words.span() if words and not is_plural and is_literal_secret(words[0], kind) else None


def before_labels(text: str) -> Iterator[Secret]:
    for label in _LABEL_AFTER.finditer(text):
        kind, end = _label_kind(label), label.start()
        word = text[max(0, end - 256) : end].rpartition(" ")[2]
        continues = re.match(r" (?!for|to|on|at|and|now)\w", text[label.end() : label.end() + 8])
        if continues or is_placeholder(word):
            continue
        if _looks_random(word) if kind in (TOKEN, KEY) else _MIXED.fullmatch(word) or _DIGITS.fullmatch(word):
            yield Secret(end - len(word), end, kind)


def logins(text: str) -> Iterator[Secret]:
    """A name and a password with a slash between them. Without spaces around the slash, it is a path."""
    for match in _LOGIN.finditer(text):
        if _MIXED.fullmatch(word := match["password"]) and not is_placeholder(word):
            yield Secret(*match.span("password"), PASSWORD)


def _looks_random(word: str) -> bool:
    return word.isascii() and word.split() == [word] and not word.isdigit() and bool(_RANDOM_RUN.search(word))


def _is_odd(word: str, kind: str) -> bool:
    """Whether a word is too odd to be the next word of a sentence."""
    if kind == PASSWORD:
        return len(word) >= 4 and bool(_UNUSUAL.search(word.rstrip("!")))
    if kind == KEY:  # most keys name something, as an issue's or a file's does
        return len(word) >= 20 and _looks_random(word) and not _FILE.fullmatch(word)
    return bool(_MIXED.fullmatch(word)) or _looks_random(word) or (word.isdigit() and len(word) >= 16)


def is_literal_secret(value: str, kind: str) -> bool:
    """Whether a whole value, such as a quoted string or a JSON field, is a credential of this kind."""
    if is_placeholder(value):
        return False
    if kind != PASSWORD:
        return _is_odd(value, kind) or (kind == PIN and bool(_DIGITS.fullmatch(value)))
    words = value.split()
    if len(words) in SEED_PHRASE_LENGTHS and value.islower() and min(map(len, words)) > 2:
        return True
    is_prose = any(len(word) < 40 and _ORDINARY.fullmatch(word) for word in words)
    return len(value) >= 4 and (not is_prose or bool(_UNUSUAL.search(value)))
