from django.db import models
from django.db.models import Q
from django.utils import timezone

from memories.models.fields import JSONField, ordered_uuid
from memories.models.spaces import Owner, Space


class Job(models.Model):
    """Background work. Erasing a user or deleting a space takes their jobs with them."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    id = models.UUIDField(primary_key=True, default=ordered_uuid, editable=False)
    space = models.ForeignKey(Space, models.CASCADE, null=True, related_name="jobs")
    owner = models.ForeignKey(Owner, models.CASCADE, null=True, related_name="jobs")
    handler = models.CharField(max_length=200)
    key = models.CharField(max_length=200, help_text="Jobs that share a key never wait or run together.")
    payload = JSONField(default=dict)
    state = models.CharField(max_length=8, choices=State, default=State.QUEUED)
    due_at = models.DateTimeField(
        default=timezone.now, help_text="When it may start or, once running, when its claim lapses."
    )
    attempts = models.IntegerField(default=0)
    done = models.IntegerField(default=0)
    total = models.IntegerField(default=0)
    result = JSONField(null=True)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["state", "due_at"], name="memories_jobs_due")]
        constraints = [
            models.UniqueConstraint(
                fields=["key", "state"], condition=Q(state__in=["queued", "running"]), name="memories_one_job"
            )
        ]

    def __str__(self) -> str:
        return f"{self.handler} ({self.state})"
