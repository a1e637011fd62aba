"""A fact's text together with its lead-in and its speaker."""

import json
import re
from datetime import date
from typing import Any

_PLAIN_NAME = re.compile(r"\w[\w .'’@-]*")
_DAY = r"\d{4}-\d\d-\d\d"
_TIME_NOTE = re.compile(rf"^\[(?:{_DAY}|(?:{_DAY}, )?no longer true since {_DAY})\] ")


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


def time_note(said: date | None, ended: date | None) -> str:
    """What goes before a line that depends on the day it was said, or that is no longer true."""
    notes = [note for note in (said and str(said), ended and f"no longer true since {ended}") if note]
    return f"[{', '.join(notes)}] " if notes else ""


def without_time_note(line: str) -> str:
    return _TIME_NOTE.sub("", line)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
