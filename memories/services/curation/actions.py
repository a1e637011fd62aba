"""Adding and editing one fact. Each also returns the id of its change, so that it can be undone."""

from typing import Any
from uuid import UUID

from memories.models import Verdict
from memories.services.base.access import Access
from memories.services.curation import facts
from memories.services.gates import write
from memories.services.store.snapshot import Fact


def add(access: Access, text: str, **options: Any) -> tuple[write.Remembered, UUID | None]:
    result = write.remember(access, text, **options)
    return result, _last_change(access, result.memory) if result.stored and result.memory else None


def edit(access: Access, memory_id: UUID, text: str) -> tuple[Fact, UUID | None]:
    version = facts.replace(access, memory_id, text)
    return version, None if version.id == str(memory_id) else _last_change(access, version)


def _last_change(access: Access, fact: Fact) -> UUID | None:
    verdicts = Verdict.objects.filter(memory=UUID(fact.id), actor=access.actor).order_by("pk")
    return verdicts.values_list("change_id", flat=True).last()
