"""What a file may change of a fact that is already known: nothing that was decided since."""

from typing import Any

from memories.models import Memory, Verdict
from memories.services.gates.write.drafts import Draft
from memories.services.store.change import Action, differing

UPDATED_BY_IMPORT = "Updated from an imported file."
UNDATED_KEY = "A stored fact holds its key, and it has no date that shows it to be newer."


def may_be_reconsidered(draft: Draft, rejected: Memory) -> bool:
    """Whether a rejected row is judged again: only if the gate rejected it, and the terms have changed."""
    last = Verdict.objects.filter(memory=rejected).order_by("pk").last()
    is_the_gates = last is None or (
        last.action == Action.REJECTED and (bool(last.judge) or last.reason == UNDATED_KEY)
    )
    has_date_now = last is not None and last.reason == UNDATED_KEY and draft.candidate.occurred_at is not None
    overrides = draft.candidate.pin or draft.candidate.force or draft.is_kept_if_doubted
    return is_the_gates and (overrides or has_date_now or draft.is_captured)


def undecided(memory: Memory, options: dict[str, Any]) -> dict[str, Any]:
    """Leave out what a person has set, and every value that the fact has had and lost."""
    if not options:
        return options
    options = dict(options)
    for reason, before in Verdict.objects.filter(memory=memory).values_list("reason", "before"):
        for name, had in (before or {}).items():
            if name not in options:
                continue
            if name == "tags":
                options[name] = [tag for tag in options[name] if tag in memory.tags or tag not in had]
            elif name == "metadata":
                taken = had.keys() | (memory.metadata.keys() if reason != UPDATED_BY_IMPORT else set())
                options[name] = memory.metadata | {k: v for k, v in options[name].items() if k not in taken}
            elif reason != UPDATED_BY_IMPORT or had is not None:
                del options[name]
    if "kind" not in options:
        options = {
            name: value for name, value in options.items() if name not in ("for_every_reply", "is_dated")
        }
    return differing(memory, options)
