"""Summarising older messages in the background, whole turns at a time. The originals stay."""

from uuid import UUID

from django.db import transaction
from django.db.models import F

from memories.conf import config
from memories.models import Job, Owner, Space
from memories.models.conversations import Conversation
from memories.services.base import jobs
from memories.services.base.runtime import get_estimator
from memories.services.conversations.messages.window import Line, read_lines
from memories.services.conversations.summaries.boundaries import stops
from memories.services.conversations.summaries.writing import MODEL_STEP_TOKENS, USUAL_TOKENS, write_summary

VERBATIM_STEP_TOKENS = 100_000


def live_tokens(conversation: Conversation) -> int:
    """What the threshold is compared with: the summary and the messages after it."""
    summary = get_estimator()(conversation.summary) if conversation.summary else 0
    return summary + conversation.total_tokens - conversation.summarised_tokens


def threshold_of(conversation: Conversation, space: Space) -> int | None:
    return conversation.token_threshold or space.summary_threshold


def is_due(conversation: Conversation, space: Space) -> bool:
    threshold = threshold_of(conversation, space)
    return threshold is not None and live_tokens(conversation) > threshold


def schedule(conversation: Conversation, space: Space) -> None:
    if is_due(conversation, space):
        pk = str(conversation.pk)
        jobs.enqueue(summarise_job, owner=conversation.owner, key=f"summary:{pk}", conversation=pk)


def reset(conversation: Conversation) -> None:
    conversation.summary = conversation.summary_writer = conversation.last_summarised_id = ""
    conversation.summarised_count = conversation.summarised_tokens = 0


def summarise_job(job: Job) -> None:
    summarise(UUID(job.payload["conversation"]))


def summarise(conversation_pk: UUID) -> None:
    """Bring the summary up to date, if the conversation is past its threshold."""
    rows = Conversation.objects.select_related("owner", "space").filter(pk=conversation_pk)
    conversation = rows.first()
    if conversation is None or not is_due(conversation, conversation.space):
        return
    threshold = threshold_of(conversation, conversation.space) or 0
    summary_tokens = min(threshold // 4, max(USUAL_TOKENS, threshold // 16))
    with_model = bool(config().llm_url)
    for stop in stops(conversation, threshold, MODEL_STEP_TOKENS if with_model else VERBATIM_STEP_TOKENS):
        lines = read_lines(conversation, conversation.summarised_count, stop)
        if len(lines) != stop - conversation.summarised_count:
            return  # messages were removed meanwhile
        summary, writer = write_summary(conversation, lines, summary_tokens, with_model)
        with_model = writer != Conversation.VERBATIM  # a model that failed is not waited for again
        if not _save(conversation, lines, summary, writer):
            return


def _save(conversation: Conversation, lines: list[Line], summary: str, writer: str) -> bool:
    """Store the summary. False if another worker got there first, or if text was removed meanwhile."""
    unchanged = Conversation.objects.filter(
        pk=conversation.pk, removals=conversation.removals, summarised_count=conversation.summarised_count
    )
    fields = {
        "summary": summary,
        "summary_writer": writer,
        "summary_revision": conversation.owner.revision,
        "summarised_count": lines[-1].position + 1,
        "summarised_tokens": conversation.summarised_tokens + sum(line.tokens for line in lines),
        "last_summarised_id": lines[-1].public_id,
    }
    with transaction.atomic():
        # Other writers save the whole row under this lock.
        Owner.objects.select_for_update().filter(pk=conversation.owner_id).first()
        is_saved = unchanged.update(**fields, revision=F("revision") + 1)
    for name, value in fields.items():
        setattr(conversation, name, value)
    return bool(is_saved)
