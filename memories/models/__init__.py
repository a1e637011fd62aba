from memories.models import accounts, activity, conversations, journal, metrics
from memories.models.jobs import Job
from memories.models.memory import Features, Kind, Memory, Status, Tombstone
from memories.models.spaces import ApiKey, Membership, Owner, Space
from memories.models.verdicts import Correction, Review, Verdict

__all__ = [
    "ApiKey",
    "Correction",
    "Features",
    "Job",
    "Kind",
    "Membership",
    "Memory",
    "Owner",
    "Review",
    "Space",
    "Status",
    "Tombstone",
    "Verdict",
    "accounts",
    "activity",
    "conversations",
    "journal",
    "metrics",
]
