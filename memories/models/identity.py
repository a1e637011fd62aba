"""What makes two facts the same one, and which facts may supersede one another."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from memories import limits
from memories.models.fields import digest
from memories.quotations import quotation

SCOPE_FIELDS = ("project", "repo", "agent_id", "app_id", "run_id")


class Group(NamedTuple):
    """A fact duplicates, supersedes or takes the key of facts in its own group only."""

    scope: str = ""
    speaker: str = ""


def scope_in(metadata: Mapping[str, Any] | None) -> str:
    """The scope that metadata names. Several names are joined by "/"."""
    values = ((metadata or {}).get(name) for name in SCOPE_FIELDS)
    scope = "/".join(str(value) for value in values if type(value) in (str, int) and str(value).strip())
    if len(scope) <= limits.KEY_CHARACTERS:
        return scope
    ending = digest(scope)
    return scope[: limits.KEY_CHARACTERS - len(ending)] + ending


def quotation_digest(fact: Any) -> str:
    """The digest of a fact as a prompt shows it, so that a line of a prompt leads back to its fact."""
    return digest(quotation(fact))


def variant_of(group: Group, lead_in: str | None) -> str:
    """A digest of the scope, speaker and lead-in, which together are too long for a database index."""
    parts = [*group, lead_in or ""]
    return digest(json.dumps(parts)) if any(parts) else ""
