"""Encoding again whatever another embedding model encoded, while the stores keep answering."""

import logging
from itertools import groupby

from memories.models import Features, Job, Memory, Owner
from memories.models.conversations import Passage
from memories.search import extract, features_version
from memories.services.base import jobs
from memories.services.base.access import Access
from memories.services.base.runtime import get_encoder
from memories.services.conversations.recall import passages
from memories.services.store.batches import in_batches
from memories.services.store.change import Change

logger = logging.getLogger(__name__)

FACTS_PER_STEP = 200
FACTS_PER_LOG_LINE = 10_000


def schedule_reencoding() -> None:
    jobs.enqueue(reencode, key="reencode")


def reencode(job: Job) -> None:
    stale = Features.objects.exclude(version=features_version(get_encoder())).order_by("memory__owner")
    rows = list(stale.values_list("memory__owner", "pk"))
    for start in range(0, len(rows), FACTS_PER_STEP):
        for owner_pk, own in groupby(rows[start : start + FACTS_PER_STEP], key=lambda row: row[0]):
            for owner in Owner.objects.filter(pk=owner_pk).select_related("space"):
                _reencode_facts(owner, list(Memory.objects.filter(id__in=[id_ for _, id_ in own])))
        done = min(start + FACTS_PER_STEP, len(rows))
        if done == len(rows) or start % FACTS_PER_LOG_LINE == 0:
            logger.warning("Encoding facts for the new embedding model: %s of %s", done, len(rows))
    passages.reindex(Passage.objects.all())


def _reencode_facts(owner: Owner, facts: list[Memory]) -> None:
    fresh = {fact.id: (fact.full_text, extract(get_encoder(), fact.full_text)) for fact in facts}

    def save(change: Change, memories: list[Memory]) -> None:
        for memory in memories:
            text, features = fresh[memory.id]
            if memory.full_text == text:
                change.set_features(memory, features)

    in_batches(Access(owner.space, "background"), fresh, save)
