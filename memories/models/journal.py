"""What people did to a space, and all that it changed, so that it can be undone. It holds no fact text."""

from django.db import models
from django.utils import timezone

from memories.models.conversations import Conversation
from memories.models.fields import JSONField, ordered_uuid
from memories.models.memory import Memory
from memories.models.spaces import Owner, Space


class Activity(models.Model):
    """One action by a person. Its id is also the `change_id` of its verdicts."""

    id = models.UUIDField(primary_key=True, default=ordered_uuid, editable=False)
    space = models.ForeignKey(Space, models.CASCADE, related_name="activities", db_index=False)
    owners = models.ManyToManyField(Owner, related_name="activities")
    actor = models.CharField(max_length=255)
    summary = models.TextField(help_text="It names no user, since erasing one would not reach it.")
    settings = JSONField(default=dict, help_text="Each setting that it changed: the old value and the new.")
    is_final = models.BooleanField(default=False, help_text="It deleted something for good.")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    undone_by = models.CharField(max_length=255, blank=True)
    is_undone = models.BooleanField(default=False, help_text="False while an undo has skipped any fact.")

    class Meta:
        verbose_name_plural = "activities"
        indexes = [models.Index(fields=["space", "created_at"], name="memories_activities")]

    def __str__(self) -> str:
        return self.summary


class Effect(models.Model):
    """How one transaction of an activity changed one fact. Undoing the change deletes this row."""

    activity = models.ForeignKey(Activity, models.CASCADE, related_name="effects")
    memory = models.ForeignKey(Memory, models.CASCADE, related_name="effects")
    before = JSONField(null=True, help_text="Null if it created the fact.")
    after = JSONField()

    def __str__(self) -> str:
        return f"Effect {self.pk}"


class AddedMessages(models.Model):
    """The messages that an activity added to one conversation. Undoing that deletes this row."""

    activity = models.ForeignKey(Activity, models.CASCADE, related_name="added_messages")
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="additions")
    is_new = models.BooleanField(help_text="The activity started the conversation.")
    start = models.IntegerField()
    stop = models.IntegerField()

    def __str__(self) -> str:
        return f"Messages {self.start} to {self.stop}"
