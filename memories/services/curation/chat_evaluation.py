"""Scoring capture and its background work on whole chats, each told by a user who is then erased."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any
from uuid import uuid4

from memories.formats.cases import ChatCase
from memories.models import Job, Memory, Review, Status
from memories.services.base import jobs
from memories.services.base.access import Access
from memories.services.conversations.history.appending import append
from memories.services.conversations.inputs import AppendRequest
from memories.services.forgetting import erase
from memories.services.gates.second_opinion import give_second_opinion


@dataclass(frozen=True)
class Share:
    count: int = 0
    total: int = 0

    @classmethod
    def of(cls, outcomes: Iterable[bool]) -> "Share":
        listed = list(outcomes)
        return cls(sum(listed), len(listed))

    def __add__(self, other: "Share") -> "Share":
        return Share(self.count + other.count, self.total + other.total)

    def __str__(self) -> str:
        return f"{self.count / self.total:.1%} ({self.count} of {self.total})" if self.total else "no cases"


@dataclass(frozen=True)
class ChatReport:
    facts_kept: Share = Share()
    idle_chats_leaving_nothing: Share = Share()
    unwanted_words_left_out: Share = Share()
    outdated_facts_evicted: Share = Share()
    true_facts_evicted: Share = Share()
    captured_facts_in_review: Share = Share()

    def __add__(self, other: "ChatReport") -> "ChatReport":
        return ChatReport(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


def evaluate_chat(access: Access, case: ChatCase) -> ChatReport:
    with passing_user(access) as user_id:
        capture_and_settle(access, user_id, case.messages)
        return score_chat(access, user_id, case)


@contextmanager
def passing_user(access: Access) -> Iterator[str]:
    user_id = f"evaluation-{uuid4()}"
    try:
        yield user_id
    finally:
        erase(access, user_id)


def capture_and_settle(access: Access, user_id: str, messages: Sequence[dict[str, Any]]) -> None:
    """One message at a time, as a live chat arrives, each followed by what a server's worker would do."""
    conversation_id = uuid4().hex
    waiting = Job.objects.filter(
        space=access.space, owner__user_id=user_id, handler=jobs.name_of(give_second_opinion)
    )
    for message in messages:
        request = AppendRequest.parse(user_id=user_id, messages=[message], capture=True)
        if append(access, conversation_id, request).captured:
            for job in waiting.all():
                give_second_opinion(job)
                job.delete()


def score_chat(access: Access, user_id: str, case: ChatCase) -> ChatReport:
    facts = list(stored_facts(access, user_id))
    lines = [fact.full_text for fact in facts]

    def is_evicted(words: str) -> bool:
        """Later news often repeats the words, so the first fact that holds them is the one meant."""
        return next((not fact.is_active for fact in facts if words in fact.full_text), False)

    return ChatReport(
        Share.of(any(all(words in line for words in wanted) for line in lines) for wanted in case.kept),
        Share.of([not facts] if case.is_idle else []),
        Share.of(not any(words in line for line in lines) for words in case.left_out),
        Share.of(map(is_evicted, case.outdated)),
        Share.of(map(is_evicted, case.still_true)),
        Share(
            Review.objects.open().filter(space=access.space, memory__owner__user_id=user_id).count(),
            len(facts),
        ),
    )


def stored_facts(access: Access, user_id: str) -> Iterable[Memory]:
    """Active and evicted, oldest first."""
    return (
        access.memories().filter(owner__user_id=user_id).exclude(status=Status.REJECTED).order_by("position")
    )
