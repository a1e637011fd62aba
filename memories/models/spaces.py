"""Who holds memories and who may reach them."""

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from memories import limits
from memories.models.fields import JSONField

THRESHOLD_RANGE = [MinValueValidator(0.01), MaxValueValidator(1.0)]


class Space(models.Model):
    """A separate set of users, with its own keys and thresholds."""

    DEFAULT = "default"

    name = models.SlugField(max_length=64, unique=True)
    write_threshold = models.FloatField(
        default=0.6, validators=THRESHOLD_RANGE, help_text="The durability that a fact needs to be stored."
    )
    evict_threshold = models.FloatField(
        default=0.6,
        validators=THRESHOLD_RANGE,
        help_text="The eviction score at which a fact is evicted. From half of it, the fact is flagged.",
    )
    min_score = models.FloatField(
        "minimum score",
        null=True,
        blank=True,
        validators=[MinValueValidator(0.0), MaxValueValidator(1.0)],
        help_text="The relevance that a fact needs to be selected. Empty: the built-in floor.",
    )
    summary_threshold = models.PositiveIntegerField(
        default=4000,
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text="Tokens past which a conversation is summarised. Empty: never.",
    )
    max_sessions = models.PositiveIntegerField(
        default=50,
        validators=[MinValueValidator(1)],
        help_text="Open conversations a user may have before the least recently used is archived.",
    )
    retention_days = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(36_500)],
        help_text="Delete conversations that have been idle for this many days. Empty: keep them.",
    )
    corrections_revision = models.BigIntegerField(default=0, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def flag_threshold(self) -> float:
        return self.evict_threshold / 2


class Owner(models.Model):
    """One `user_id` in one space. Writers lock this row, and readers catch up by its revision."""

    space = models.ForeignKey(Space, models.PROTECT, related_name="owners", db_index=False)
    user_id = models.CharField(max_length=limits.NAME_CHARACTERS)
    revision = models.BigIntegerField(default=0)
    messages_revision = models.BigIntegerField(default=0)
    active_count = models.IntegerField(default=0)
    teammates = JSONField(default=list, help_text="Primary keys of the users that its selects also read.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["space", "user_id"], name="memories_one_owner")]

    def __str__(self) -> str:
        return self.user_id


class Membership(models.Model):
    """Lets a person who logs in see a space. Superusers need none."""

    class Role(models.TextChoices):
        OPERATOR = "operator"
        VIEWER = "viewer"

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memory_memberships")
    space = models.ForeignKey(Space, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=8, choices=Role, default=Role.OPERATOR)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "space"], name="memories_one_membership")]

    def __str__(self) -> str:
        return f"{self.user}: {self.role} of {self.space}"


class ApiKey(models.Model):
    space = models.ForeignKey(Space, models.CASCADE, related_name="keys")
    name = models.CharField(max_length=limits.NAME_CHARACTERS)
    prefix = models.CharField(max_length=16, unique=True, editable=False)
    hashed = models.CharField(max_length=64, unique=True, editable=False)
    user_id = models.CharField("bound to user", max_length=limits.NAME_CHARACTERS, blank=True)
    granted_users = JSONField(default=list, blank=True, help_text="Other users that a bound key may read.")
    read_only = models.BooleanField(default=False)
    rate_limit = models.PositiveIntegerField(
        default=limits.REQUESTS_PER_SECOND,
        validators=[MinValueValidator(1), MaxValueValidator(limits.REQUESTS_PER_SECOND)],
        help_text="Requests a second.",
    )
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    revoked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return self.name
