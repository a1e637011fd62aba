"""The record of what was decided about facts, and what still needs a person. None of it holds fact text."""

from typing import Any, Self

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models import Q
from django.utils import timezone

from memories.models.fields import JSONField
from memories.models.memory import Memory, Status
from memories.models.spaces import Owner, Space


class Verdict(models.Model):
    """One decision about one fact, by a gate or by a person."""

    class Action(models.TextChoices):
        STORED = "stored"
        REJECTED = "rejected"
        SECRET = "secret"
        UPDATED = "updated"
        PINNED = "pinned"
        UNPINNED = "unpinned"
        EVICTED = "evicted"
        FLAGGED = "flagged"
        KEPT = "kept"
        RESTORED = "restored"

    space = models.ForeignKey(Space, models.CASCADE, related_name="verdicts", db_index=False)
    owner = models.ForeignKey(Owner, models.CASCADE, related_name="verdicts")
    memory = models.ForeignKey(Memory, models.CASCADE, null=True, related_name="verdicts")
    action = models.CharField(max_length=8, choices=Action)
    reason = models.TextField()
    score = models.FloatField(null=True)
    threshold = models.FloatField(null=True)
    judge = models.CharField(max_length=200, blank=True)
    actor = models.CharField(max_length=255)
    other_id = models.UUIDField(null=True, help_text="The fact it was compared with.")
    change_id = models.UUIDField(db_index=True, help_text="Shared by the verdicts of one action.")
    before = JSONField(null=True, encoder=DjangoJSONEncoder, help_text="Earlier values of what it changed.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["space", "action", "created_at"], name="memories_verdicts")]

    def __str__(self) -> str:
        return self.reason


class ReviewQuerySet(models.QuerySet["Review"]):
    def open(self) -> Self:
        """Unsettled cases whose facts still stand as they did when the case was raised."""
        rejected = Q(kind=Review.Kind.BORDERLINE, memory__status=Status.REJECTED)
        active = ~Q(kind=Review.Kind.BORDERLINE) & Q(memory__status=Status.ACTIVE, memory__pinned=False)
        return self.filter(rejected | active, Q(other=None) | Q(other__status=Status.ACTIVE), settled_in=None)


class Review(models.Model):
    """A doubtful case. It stays after a person settles it, so that it is never raised again."""

    class Kind(models.TextChoices):
        STALE = "stale"  # `other`, or a sentence of some state, may supersede `memory`
        DUPLICATE = "duplicate"  # `memory` restates the older `other`
        BORDERLINE = "borderline"  # `memory` was narrowly rejected
        UNREADABLE = "unreadable"  # `memory` was stored unjudged
        DOUBTED = "doubted"  # `memory` fell short, but was stored since a person had chosen to keep it

    space = models.ForeignKey(Space, models.CASCADE, related_name="reviews")
    kind = models.CharField(max_length=10, choices=Kind)
    memory = models.ForeignKey(Memory, models.CASCADE, related_name="reviews", db_index=False)
    other = models.ForeignKey(Memory, models.CASCADE, null=True, related_name="reviews_caused")
    cause = models.CharField(max_length=32, blank=True, help_text="Digest of the other text.")
    score = models.FloatField(null=True)
    threshold = models.FloatField(null=True)
    reason = models.CharField(max_length=200)
    settled_in = models.UUIDField(null=True, help_text="The change that settled it.")
    created_at = models.DateTimeField(default=timezone.now)

    objects = ReviewQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["memory", "kind", "cause"], name="memories_one_review")
        ]

    def __str__(self) -> str:
        return self.reason

    @property
    def flags(self) -> dict[str, Any]:
        """The fields of `memory` that show this case while it is open."""
        match self.kind:
            case self.Kind.STALE:
                return {"review": self.reason, "suspected_by_id": self.other_id}
            case self.Kind.DUPLICATE:
                return {"twin_id": self.other_id}
            case self.Kind.UNREADABLE | self.Kind.DOUBTED:
                return {"review": self.reason}
        return {}


class Correction(models.Model):
    """An operator overruled the write gate on this fact, and similar texts in the space follow."""

    space = models.ForeignKey(Space, models.CASCADE, related_name="corrections")
    memory = models.OneToOneField(Memory, models.CASCADE, related_name="correction")
    durable = models.BooleanField()
    actor = models.CharField(max_length=255)
    change_id = models.UUIDField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Correction {self.pk}"
