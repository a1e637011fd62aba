from datetime import datetime
from typing import Any, Self

from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from memories import limits
from memories.models.fields import JSONField, ordered_uuid
from memories.models.identity import Group
from memories.models.spaces import Owner, Space
from memories.models.spellings import starting_with
from memories.quotations import with_lead_in
from memories.search.spellings import wanted_marks, wanted_spellings

RARE_WORD = 900  # facts
WORDS_PROBED = 8


class Status(models.TextChoices):
    ACTIVE = "active"
    EVICTED = "evicted"
    REJECTED = "rejected"


class Kind(models.TextChoices):
    FACT = "fact"
    RULE = "rule"
    SAFETY = "safety"
    EVENT = "event"


class ImportedAs(models.TextChoices):
    """Facts from a file whose time says less than other facts' does."""

    NOTE = "note"  # a line of a document, all of which its author holds true at once
    UNDATED_ROW = "row"  # it is newer than the rows above it, and nothing else is known


def kind_fields(kind: str | None) -> dict[str, Any]:
    """What follows from a kind that a caller or an operator gives."""
    return {"kind": kind or "", "for_every_reply": kind == Kind.RULE, "is_dated": kind == Kind.EVENT}


class MemoryQuerySet(models.QuerySet["Memory"]):
    def active(self) -> Self:
        return self.filter(status=Status.ACTIVE)

    def expired(self) -> Self:
        return self.active().filter(pinned=False, expires_at__isnull=False, expires_at__lte=timezone.now())

    def containing(self, words: str, owners: Any = None) -> Self:
        """Facts in which each of the words starts a word, whatever its case, accents and apostrophes.

        To be quick, name the `owners` here and not in a filter, which would lead to the wrong index.
        """
        owners = Owner.objects.all() if owners is None else owners
        wanted = sorted(wanted_spellings(words), key=len, reverse=True)
        # The facts with a rare word are read directly. With none, a scan soon fills a page.
        matches = self.filter(owner__in=owners)
        for word in wanted[:WORDS_PROBED]:
            holders = starting_with(word).filter(owner__in=owners).values_list("memory", flat=True)
            if len(ids := list(holders[: RARE_WORD + 1])) <= RARE_WORD:
                matches = self.filter(id__in=ids)
                break
        for word in wanted:
            matches = matches.filter(Exists(starting_with(word).filter(memory=OuterRef("pk"))))
        for mark in wanted_marks(words):
            matches = matches.filter(Q(text__contains=mark) | Q(lead_in__contains=mark))
        return matches


LINKS = ("superseded_by", "suspected_by", "twin", "edited_into")
FIXED_FIELDS = {"id", "space", "owner", "text", "lead_in", "speaker", "scope", "digest", "variant", "key"}


def _link(help_text: str) -> Any:
    """A link to another fact. Forgetting clears it itself, since readers must see a new revision."""
    return models.ForeignKey(
        "self",
        models.DO_NOTHING,
        null=True,
        blank=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
        help_text=help_text,
    )


class Memory(models.Model):
    """One verbatim fact. Change it only through `memories.services`."""

    id = models.UUIDField(primary_key=True, default=ordered_uuid, editable=False)
    space = models.ForeignKey(Space, models.PROTECT, related_name="memories", db_index=False)
    owner = models.ForeignKey(Owner, models.CASCADE, related_name="memories", db_index=False)
    text = models.TextField()
    lead_in = models.TextField(blank=True, help_text="The words without which the text makes no sense.")
    speaker = models.CharField(max_length=limits.NAME_CHARACTERS, blank=True)
    scope = models.CharField(max_length=limits.KEY_CHARACTERS, blank=True)
    digest = models.CharField(max_length=32)
    variant = models.CharField(
        max_length=32, blank=True, help_text="A digest of its scope, speaker and lead-in, if it has any."
    )
    kind = models.CharField(max_length=6, choices=Kind, blank=True, help_text="Empty until it is judged.")
    for_every_reply = models.BooleanField(default=False, help_text="It is a rule that always applies.")
    is_dated = models.BooleanField(default=False, help_text="Its meaning depends on when it was said.")
    status = models.CharField(max_length=8, choices=Status, default=Status.ACTIVE)
    pinned = models.BooleanField(default=False)
    key = models.CharField(max_length=limits.KEY_CHARACTERS, blank=True)
    tags = JSONField(default=list, blank=True)
    metadata = JSONField(default=dict, blank=True)
    source = models.CharField(max_length=limits.KEY_CHARACTERS, blank=True)
    imported_as = models.CharField(max_length=4, choices=ImportedAs, blank=True)

    durability = models.FloatField(null=True, blank=True)
    eviction_score = models.FloatField(null=True, blank=True)
    review = models.CharField(max_length=200, blank=True, help_text="Why a person should look.")
    superseded_by = _link("The fact that evicted this one.")
    suspected_by = _link("A newer fact that may supersede this one.")
    twin = _link("An older fact that this one restates.")
    edited_into = _link("The next version of this fact. Forgetting that forgets this too.")
    compacted_by = models.CharField(
        max_length=200, blank=True, help_text="The judge and threshold that last compared it with the store."
    )

    occurred_at = models.DateTimeField(null=True, blank=True)
    utc_offset = models.SmallIntegerField(default=0, help_text="Of the speaker's clock, in minutes.")
    expires_at = models.DateTimeField(null=True, blank=True)
    true_until = models.DateTimeField(
        null=True, blank=True, help_text="Set only if it was evicted for being out of date, not as wrong."
    )
    forget_at = models.DateTimeField(null=True, blank=True, help_text="Set when its user asks to forget it.")
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)
    position = models.BigIntegerField(default=0, help_text="The order in which its user said it.")
    revision = models.BigIntegerField(default=0)

    objects = MemoryQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "memories"
        constraints = [
            models.UniqueConstraint(
                fields=["owner", "digest", "key", "variant"], name="memories_no_duplicate"
            ),
            models.CheckConstraint(
                condition=Q(pinned=False) | Q(status=Status.ACTIVE), name="memories_pins_are_active"
            ),
        ]
        indexes = [
            models.Index(fields=["owner", "revision"], name="memories_catch_up"),
            models.Index(fields=["owner", "position"], name="memories_in_order"),
            models.Index(fields=["owner", "status", "created_at", "id"], name="memories_of_user"),
            models.Index(fields=["space", "status", "created_at", "id"], name="memories_of_space"),
            models.Index(fields=["owner", "status", "key"], condition=Q(key__gt=""), name="memories_keyed"),
            # For the dashboard's histograms. They are partial so that no other query is planned through them.
            *(
                models.Index(
                    fields=["space", "status", score, "owner", "created_at", "id"],
                    condition=Q((f"{score}__isnull", False)),
                    name=f"memories_{score}",
                )
                for score in ("durability", "eviction_score")
            ),
            models.Index(fields=["owner", "kind", "status"], name="memories_of_kind"),
            models.Index(fields=["space"], condition=Q(kind=""), name="memories_without_kind"),
            *(
                models.Index(
                    fields=["space", name, "status", "created_at", "id", "owner"],
                    condition=Q((f"{name}__gt", "")),
                    name=f"memories_by_{name}",
                )
                for name in ("kind", "scope", "speaker")
            ),
            models.Index(fields=["id"], condition=Q(lead_in__gt=""), name="memories_with_lead_in"),
            models.Index(fields=["owner"], condition=Q(pinned=True), name="memories_pins"),
            models.Index(fields=["space"], condition=Q(review__gt=""), name="memories_flagged"),
            *(
                models.Index(fields=[name], condition=Q((f"{name}__isnull", False)), name=f"memories_{name}")
                for name in (*LINKS, "expires_at", "forget_at")
            ),
        ]

    def __str__(self) -> str:
        # Django writes this into the admin's log, where forgetting would not reach the text.
        return f"Fact {self.id}"

    @property
    def full_text(self) -> str:
        return with_lead_in(self.lead_in, self.text)

    @property
    def group(self) -> Group:
        return Group(self.scope, self.speaker)

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.digest, self.key, self.variant

    @property
    def is_active(self) -> bool:
        return self.status == Status.ACTIVE

    @property
    def recency(self) -> tuple[datetime, int]:
        """Sorts facts from older to newer."""
        return self.occurred_at or self.created_at, self.position

    def has_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now


class Features(models.Model):
    """What the index needs of a fact. Kept apart so that scanning facts stays quick."""

    memory = models.OneToOneField(Memory, models.CASCADE, primary_key=True, related_name="features")
    version = models.CharField(max_length=64)
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"Features of {self.memory_id}"


class Tombstone(models.Model):
    """Tells every worker's index that a fact was forgotten."""

    owner = models.ForeignKey(Owner, models.CASCADE, related_name="tombstones", db_index=False)
    memory_id = models.UUIDField()
    revision = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["owner", "revision"], name="memories_tombstones")]

    def __str__(self) -> str:
        return f"Tombstone of {self.memory_id}"
