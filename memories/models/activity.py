"""What happened lately: selects, the gates' workload and failed logins."""

from django.db import models
from django.utils import timezone

from memories.models.fields import JSONField
from memories.models.spaces import Owner, Space


class Trace(models.Model):
    """One `select`. It names the facts it returned and holds none of their text."""

    space = models.ForeignKey(Space, models.CASCADE, related_name="traces", db_index=False)
    owner = models.ForeignKey(Owner, models.CASCADE, related_name="traces", db_index=False)
    actor = models.CharField(max_length=255)
    state = models.TextField(help_text="As text or as JSON, with secrets masked.")
    is_cut = models.BooleanField(default=False, help_text="Only the end of a long state is kept.")
    options = JSONField(default=dict)
    selected = models.TextField(help_text="`id:score` for each fact, best first, separated by spaces.")
    is_shared = models.BooleanField(default=False, help_text="It also read other users' facts.")
    dropped = models.IntegerField()
    prompt_tokens = models.IntegerField()
    degraded = models.BooleanField(default=False)
    ms = models.FloatField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [
            models.Index(fields=["space", "id"], name="memories_traces_of_space"),
            models.Index(fields=["owner", "id"], name="memories_traces_of_user"),
            models.Index(fields=["space"], condition=models.Q(is_shared=True), name="memories_traces_shared"),
        ]

    def __str__(self) -> str:
        return f"Trace {self.pk}"

    @property
    def scores(self) -> dict[str, float]:
        return {id_: float(score) for id_, score in (entry.split(":") for entry in self.selected.split())}


class Tally(models.Model):
    """One day's calls to one gate for one user."""

    class Gate(models.TextChoices):
        WRITE = "write"
        RETRIEVE = "retrieve"
        EVICT = "evict"

    space = models.ForeignKey(Space, models.CASCADE, related_name="tallies", db_index=False)
    owner = models.ForeignKey(Owner, models.CASCADE, related_name="tallies", db_index=False)
    day = models.DateField()
    gate = models.CharField(max_length=8, choices=Gate)
    requests = models.BigIntegerField(default=0)
    ms = models.FloatField(default=0)
    judge_calls = models.BigIntegerField(default=0)
    judge_tokens = models.BigIntegerField(default=0)
    prompt_tokens = models.BigIntegerField(default=0)
    saved_tokens = models.BigIntegerField(default=0, help_text="Against sending every active fact each time.")

    class Meta:
        verbose_name_plural = "tallies"
        constraints = [models.UniqueConstraint(fields=["owner", "day", "gate"], name="memories_one_tally")]
        indexes = [models.Index(fields=["space", "day"], name="memories_tallies_of_space")]

    def __str__(self) -> str:
        return f"{self.gate} on {self.day}"


class LoginAttempt(models.Model):
    """A login that failed, or is still being checked."""

    account = models.CharField(max_length=64, db_index=True, help_text="A keyed hash of the name typed.")
    address = models.CharField(max_length=64, db_index=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"Login attempt {self.pk}"
