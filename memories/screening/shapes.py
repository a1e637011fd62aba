"""Credentials that their own form gives away: known token formats, and the syntax that carries one."""

import re
from collections.abc import Iterator

from memories.screening.secret import PASSWORD, Secret, is_placeholder

_SHAPES = {
    "jevmemory key": r"jvm_[0-9a-f]{64}",
    "AWS access key": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}",
    "GitLab token": r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}",
    "Slack token": r"(?:xox[abeprs]|xapp)-[\w-]{16,}",
    "Stripe key": r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}",
    "Google credential": r"AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}",
    "SendGrid key": r"SG\.[\w-]{16,64}\.[\w-]{16,}",
    "Telegram bot token": r"\d{8,10}:AA[\w-]{30,}",
    "JSON web token": r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    "private key": r"AGE-SECRET-KEY-1[A-Z0-9]{40,}",
    "API key": r"sk-(?=[\w-]{0,60}?[A-Za-z0-9]{16}|(?:proj|ant|svcacct)-)[\w-]{20,}|pypi-AgE[\w-]{30,}"
    r"|(?:hf_|npm_|gsk_|xai-|pplx-|r8_|vc[kpi]_|do[opr]_v1_|shp(?:at|ss|ca)_|lin_api_|ntn_|sbp_|dapi|hvs\.)"
    r"[A-Za-z0-9]{24}[\w-]*|SK[0-9a-f]{32}\b",
    "webhook URL": r"hooks\.slack\.com/services/[\w/]{20,}|discord(?:app)?\.com/api/webhooks/[\w/-]{30,}",
}
_SHAPE_KINDS = list(_SHAPES)
# A token may follow an escaped line break, as in JSON held in a string.
_SHAPE = re.compile(r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?:(" + ")|(".join(_SHAPES.values()) + "))", re.A)
_LONG_RUN = re.compile(r"(?<![\w-])[\w-]{16}", re.A)

_CARRIERS = {
    "private key": r"(-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?=[\s\\]*+[\w+/:-]{7})"
    r"(?:[^-]++|-(?!----))*+(?:-----END [A-Z0-9 ]{1,40}-----)?)",
    "URL with a password": r"://[^\s:/@\"]{0,128}+:([^\s/\"]{1,256})@(?=[\w\[])",
    "authorization header": r"(?i:authorization[\\\"']{0,2} ?[:=] ?[\\\"']{0,2}(?:basic|bearer|token) +"
    r"|\bbearer +(?=[\w.~+/-]{20}|[a-z]{0,19}\d[\w.~+/-]{7}))([\w.~+/-]{8,}=*)",
    PASSWORD: r"\bcurl [^\n]{0,200}?(?<= )(?:-u|--user) ['\"]?[^\s:]{1,64}:([^\s'\"]+)",
}
_CARRIER_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _CARRIERS.items()}


def shaped(text: str) -> Iterator[Secret]:
    if not _LONG_RUN.search(text):
        return
    for match in _SHAPE.finditer(text):
        yield Secret(*match.span(), _SHAPE_KINDS[(match.lastindex or 1) - 1])


def carried(text: str) -> Iterator[Secret]:
    for kind, pattern in _CARRIER_PATTERNS.items():
        for match in pattern.finditer(text):
            if not is_placeholder(match[1]):
                yield Secret(*match.span(1), kind)
