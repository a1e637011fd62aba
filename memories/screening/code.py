"""Telling source code that follows a label, as in `token = reply.data`, from a credential."""

import re

from memories.screening.secret import PASSWORD

_NAME = r"[A-Za-z_$][\w$]{0,60}+"
_PATH = rf"{_NAME}(?:(?:\??\.|::|->){_NAME}){{0,8}}+"
_CALL = re.compile(
    rf"(?:(?:await|new) )?{_PATH}(?:[(\[]|<(?=[A-Za-z]))(?:[^\n]{{0,200}}?[)\]>]|[ \t]*+(?:\n|\Z))", re.A
)
_TYPE = re.compile(
    r"(?:[A-Z][a-z]+){0,4}(?:Str|String|Bytes|Text|Field|Type|Input|Array|Error|Hash|Password)\b"
    r"|(?:[A-Za-z]{2,30}+(?= [|=] )|bytes|bool(?:ean)?|number|any|undefined|varchar)(?![^\s,;)])",
    re.A,
)
_VARIABLE = re.compile(rf"(?P<path>{_PATH})(?:(?P<goes_on>[,;)]| (?:if|or|\|\||\?\?) )|(?!\S))", re.A)
# Names are made of words. A few digits may end each, as in `response2` and `b64_value`.
_WORDS = re.compile(r"(?:[_$.?:>-]*+(?:[A-Z]?[a-z]++|[A-Z]{2,}+)\d{0,2}+)++")
_COMPOUND = re.compile(r"[._:>]|[a-z][A-Z]")


def is_code(text: str, start: int, link: str, kind: str) -> bool:
    """Whether the unquoted value at `start` is an expression or a type. `link` joins it to its label."""
    if _CALL.match(text, start) or (":" in link and _TYPE.match(text, start)):
        return True
    variable = _VARIABLE.match(text, start)
    if not variable or not _WORDS.fullmatch(path := variable["path"]) or not _COMPOUND.search(path):
        return False
    if kind != PASSWORD:
        return len(path) < 16 or not path.isalnum() or not any(map(str.isdigit, path))
    # People make passwords of words too, so the line around it must look like code.
    return not path[-1].isdigit() and (" =" in link or bool(variable["goes_on"] and "=" in link))
