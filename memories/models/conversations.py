"""Conversations, their messages, and what recall and capture derive from them."""

from datetime import datetime

from django.db import models
from django.db.models import Q
from django.utils import timezone

from memories import limits
from memories.models.fields import JSONField, at_offset, ordered_uuid
from memories.models.memory import Memory
from memories.models.spaces import Owner, Space


class Conversation(models.Model):
    """Change it only through `memories.services.conversations`, which holds its user's lock."""

    VERBATIM = "verbatim sentences"

    id = models.UUIDField(primary_key=True, default=ordered_uuid, editable=False)
    space = models.ForeignKey(Space, models.PROTECT, related_name="conversations", db_index=False)
    owner = models.ForeignKey(Owner, models.CASCADE, related_name="conversations", db_index=False)
    public_id = models.CharField("conversation id", max_length=limits.NAME_CHARACTERS)
    session_id = models.CharField(max_length=limits.NAME_CHARACTERS, blank=True)
    scope = models.CharField(max_length=limits.KEY_CHARACTERS, blank=True)
    title = models.TextField(blank=True)
    metadata = JSONField(default=dict, blank=True)
    token_threshold = models.PositiveIntegerField(null=True, blank=True, help_text="Empty: the space's.")
    archived = models.BooleanField(default=False)

    message_count = models.IntegerField(default=0)
    instruction_count = models.IntegerField(default=0, help_text="The system messages that it opens with.")
    total_tokens = models.BigIntegerField(default=0)

    summary = models.TextField(blank=True)
    summary_writer = models.CharField(max_length=200, blank=True, help_text="A model, or how else it came.")
    summary_revision = models.BigIntegerField(
        default=0, help_text="The user's revision when the summary was written."
    )
    summarised_count = models.IntegerField(default=0, help_text="The summary covers this many messages.")
    summarised_tokens = models.BigIntegerField(default=0)
    last_summarised_id = models.CharField(max_length=limits.NAME_CHARACTERS, blank=True)

    revision = models.BigIntegerField(default=0, help_text="Goes up with every change to the conversation.")
    removals = models.BigIntegerField(default=0, help_text="Goes up whenever text is removed from it.")
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField("last activity", default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "public_id"], name="memories_one_chat")]
        indexes = [
            models.Index(fields=["owner", "updated_at", "id"], name="memories_chats_of_user"),
            models.Index(fields=["space", "updated_at", "id"], name="memories_chats_of_space"),
            models.Index(
                fields=["owner", "updated_at"], condition=Q(archived=False), name="memories_open_chats"
            ),
        ]

    def __str__(self) -> str:
        # Django writes this into the admin's log, where erasing would not reach a title.
        return f"Conversation {self.id}"


class Message(models.Model):
    class Role(models.TextChoices):
        SYSTEM = "system"
        DEVELOPER = "developer"
        USER = "user"
        ASSISTANT = "assistant"
        TOOL = "tool"

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages", db_index=False)
    public_id = models.CharField("message id", max_length=limits.NAME_CHARACTERS)
    position = models.IntegerField(help_text="From 0, without gaps.")
    turn = models.IntegerField(help_text="The position of the user's latest message, or -1 before any.")
    role = models.CharField(max_length=9, choices=Role)
    content = JSONField(null=True, blank=True)
    name = models.TextField(blank=True)
    tool_calls = JSONField(null=True, blank=True)
    tool_call_id = models.TextField(blank=True)
    extras = JSONField(default=dict, blank=True, help_text="The other fields that it came with.")
    metadata = JSONField(default=dict, blank=True)
    timestamp = models.DateTimeField()
    utc_offset = models.SmallIntegerField(default=0, help_text="Of the speaker's clock, in minutes.")
    tokens = models.IntegerField()
    masked = models.IntegerField(default=0, help_text="How many credentials were masked in it.")
    withheld = JSONField(
        default=list, blank=True, help_text="Digests of its sentences that restate a forgotten fact."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["conversation", "position"], name="memories_message_order"),
            models.UniqueConstraint(fields=["conversation", "public_id"], name="memories_one_message"),
        ]

    def __str__(self) -> str:
        return f"Message {self.pk}"

    @property
    def local_timestamp(self) -> datetime:
        """By the speaker's clock. Like `timestamp`, it is None until a message without one is stored."""
        return self.timestamp and at_offset(self.timestamp, self.utc_offset)


class Passage(models.Model):
    """What recall indexes and quotes: a short message whole, or one part of a long one."""

    owner = models.ForeignKey(Owner, models.CASCADE, related_name="passages", db_index=False)
    message = models.ForeignKey(Message, models.CASCADE, related_name="passages")
    part = models.SmallIntegerField()
    text = models.TextField()
    version = models.CharField(max_length=64, blank=True)
    data = models.BinaryField(null=True)

    class Meta:
        indexes = [models.Index(fields=["owner", "id"], name="memories_passages_of_user")]

    def __str__(self) -> str:
        return f"Passage {self.pk}"


class PassageRemoval(models.Model):
    """The revision at which a user last lost a passage. Only an index older than that looks for losses."""

    owner = models.OneToOneField(Owner, models.CASCADE, primary_key=True, related_name="+")
    revision = models.BigIntegerField()

    def __str__(self) -> str:
        return f"Removal at revision {self.revision}"


class Capture(models.Model):
    """A fact, or a rejected candidate, and the span of this message that states it or asks to forget it."""

    message = models.ForeignKey(Message, models.CASCADE, related_name="captures", db_index=False)
    memory = models.ForeignKey(Memory, models.CASCADE, related_name="captures")
    # Offsets in the message's text. They are null in rows from a release that did not record them.
    start = models.PositiveIntegerField(null=True)
    end = models.PositiveIntegerField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["message", "memory"], name="memories_one_capture")]

    def __str__(self) -> str:
        return f"Capture {self.pk}"


class Fingerprint(models.Model):
    """A keyed hash of a forgotten fact, kept only under Mem0 recall, which could return a copy of it."""

    owner = models.ForeignKey(Owner, models.CASCADE, related_name="fingerprints", db_index=False)
    value = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "value"], name="memories_one_fingerprint")]

    def __str__(self) -> str:
        return f"Fingerprint {self.pk}"
