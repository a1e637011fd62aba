"""What happened lately: selects, the gates' workload, compaction runs and failed logins."""

from django.db import models
from django.utils import timezone

from memories.models.fields import JSONField, ordered_uuid
from memories.models.spaces import Owner, Space

SHARED = models.Q(also_from__isnull=False)


class Trace(models.Model):
    """One `select`. It names the facts it returned and holds none of their text."""

    space = models.ForeignKey(Space, models.CASCADE, related_name="traces", db_index=False)
    owner = models.ForeignKey(Owner, models.CASCADE, related_name="traces", db_index=False)
    actor = models.CharField(max_length=255)
    state = models.TextField(help_text="As text or as JSON, with secrets masked.")
    is_cut = models.BooleanField(default=False, help_text="Only the end of a long state is kept.")
    is_text = models.BooleanField(default=False, help_text="The state was text, even if it reads as JSON.")
    options = JSONField(default=dict)
    selected = models.TextField(help_text="`id:score` for each fact, best first, separated by spaces.")
    also_from = JSONField(null=True, help_text="The other users whose facts it read.")
    dropped = models.IntegerField()
    details = JSONField(default=dict, help_text="Reasons, signals, and the best facts that did not fit.")
    prompt_tokens = models.IntegerField()
    degraded = models.BooleanField(default=False)
    ms = models.FloatField()
    size = models.IntegerField(default=0, help_text="Roughly, in bytes.")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [
            # With the size, so that a space's total is read from the index alone.
            models.Index(fields=["space", "id", "size"], name="memories_traces_of_space"),
            models.Index(fields=["owner", "id"], name="memories_traces_of_user"),
            models.Index(fields=["space", "id"], condition=SHARED, name="memories_traces_shared"),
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


class CompactionRun(models.Model):
    """A dry run that a person may apply. Its id is also that of the change which applies it."""

    class Stage(models.TextChoices):
        SURVEYING = "surveying", "Judging"
        PROPOSED = "proposed", "Dry run"
        APPLYING = "applying"
        APPLIED = "applied"
        UNDONE = "undone"

    id = models.UUIDField(primary_key=True, default=ordered_uuid, editable=False)
    space = models.ForeignKey(Space, models.CASCADE, related_name="compaction_runs")
    owner = models.ForeignKey(Owner, models.CASCADE, related_name="compaction_runs")
    actor = models.CharField(max_length=255)
    stage = models.CharField(max_length=9, choices=Stage, default=Stage.SURVEYING)
    job_id = models.UUIDField(null=True)
    judged = models.IntegerField(default=0)
    evicted = models.IntegerField(default=0)
    flagged = models.IntegerField(default=0)
    is_braked = models.BooleanField(default=False, help_text="It would evict too much, so it only flags.")
    created_at = models.DateTimeField(default=timezone.now)
    proposals = JSONField(default=list)
    # While it is surveying, this holds how far it has got.
    # Last, because SQLite reads through a large value to reach the columns after it.
    plan = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Compaction {self.id}"

    @property
    def is_working(self) -> bool:
        return self.stage in (self.Stage.SURVEYING, self.Stage.APPLYING)


class LoginAttempt(models.Model):
    """A login that failed, or is still being checked."""

    account = models.CharField(max_length=64, db_index=True, help_text="A keyed hash of the name typed.")
    address = models.CharField(max_length=64, db_index=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"Login attempt {self.pk}"
