"""What the compaction pages show of a run."""

from typing import NamedTuple

from django.db.models import QuerySet

from memories.dashboard.queries.focus import Focus
from memories.models import Job, Memory
from memories.models.activity import CompactionRun
from memories.services.curation.plans import Proposal
from memories.services.curation.runs import MOST_SHOWN


class ShownProposal(NamedTuple):
    proposal: Proposal
    memory: Memory
    other: Memory | None


def recent_runs(focus: Focus) -> QuerySet[CompactionRun]:
    runs = CompactionRun.objects.select_related("owner").defer("plan", "proposals")
    return focus.narrow(runs).order_by("-created_at")


def job_of(run: CompactionRun) -> Job | None:
    return Job.objects.defer("payload").filter(pk=run.job_id).first() if run.job_id else None


def shown_of(run: CompactionRun) -> list[ShownProposal]:
    """The strongest proposals, without those whose fact has been forgotten."""
    proposals = [Proposal(*row) for row in run.proposals[:MOST_SHOWN]]
    ids = {id_ for proposal in proposals for id_ in (proposal.memory_id, proposal.other_id) if id_}
    facts = {str(memory.id): memory for memory in Memory.objects.filter(id__in=ids)}
    return [
        ShownProposal(p, facts[p.memory_id], facts.get(p.other_id or ""))
        for p in proposals
        if p.memory_id in facts
    ]
