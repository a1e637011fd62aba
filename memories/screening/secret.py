"""A credential's place in a text, and what is often mistaken for one."""

import re
from typing import NamedTuple

PASSWORD, PIN, TOKEN, KEY = "password", "PIN", "token", "key"

# What stands where a secret would: variables, code, paths, and names of password managers and algorithms.
_PLACEHOLDER = re.compile(
    r"\[masked\].*|\[\w*\]+|pass|<.*|\$[A-Z_]+|\$?\{.*|\$\(.*|%\(?\w+[%)]s?|[*x•._-]+|(?:[~.]/[\w./-]+|/[a-z._/-]+)|\w+://.*"
    r"|[A-Za-z_.]+[(\[](?:\w*[)\]].*)?|(?:self|os|env|process|settings|config|request|args)\.[\w.]+"
    r"|(?i:(?:your|[a-z_-]{0,24}[_-])?(?:password|token|secret|api.?key|key)(?:[_-]here)?)"
    r"|(?i:1password|keepass(?:xc)?|lastpass|bitwarden|argon2\w*|bcrypt|pbkdf2|sha-?\d+|base64|[2m]fa)"
    r"|\d+\+?-(?:char|digit|bit|byte|word|letter|day)\w*|[A-Z\d]+-[a-z]+ed|\d{4}-\d\d-\d\d"
)


class Secret(NamedTuple):
    start: int
    end: int
    kind: str
    # Plain words after "password is" may describe the password, and not give it.
    is_guess: bool = False


def is_placeholder(value: str) -> bool:
    return len(value) <= 256 and bool(_PLACEHOLDER.fullmatch(value))
