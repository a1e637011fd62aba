"""A fact's text together with its lead-in and its speaker."""

import json
import re
from typing import Any

_PLAIN_NAME = re.compile(r"\w[\w .'’@-]*")


def with_lead_in(lead_in: str | None, text: str) -> str:
    """What is searched and judged."""
    return f"{lead_in} {text}" if lead_in else text


def quotation(fact: Any) -> str:
    """What a prompt shows of anything that has a `text`, a `lead_in` and a `speaker`.

    The lead-in and an odd name are quoted, so that neither can pass for the words of the fact.
    """
    shown: str = fact.text
    if fact.speaker:
        shown = f"{fact.speaker if _PLAIN_NAME.fullmatch(fact.speaker) else _quoted(fact.speaker)}: {shown}"
    return f"(context: {_quoted(fact.lead_in)}) {shown}" if fact.lead_in else shown


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
