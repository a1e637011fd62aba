"""Taking back the messages that an activity added."""

from django.db.models import F

from memories.models.chunks import in_chunks
from memories.models.conversations import Conversation
from memories.models.journal import Activity
from memories.services.base.access import Access
from memories.services.conversations.history.removal import delete_conversations, pop_message
from memories.services.store.batches import Applied

CONTINUED = "Its conversation has changed since."


def remove_messages(access: Access, activity: Activity, applied: Applied) -> None:
    """A conversation that has gone on since stays whole."""
    unchanged = activity.added_messages.filter(conversation__message_count=F("stop"))
    for pks in in_chunks(unchanged.filter(is_new=True).values_list("pk", flat=True)):
        still_unchanged = Conversation.objects.filter(additions__in=pks, message_count=F("additions__stop"))
        applied.conversations += delete_conversations(access, still_unchanged)
    for added in unchanged.select_related("conversation__owner"):
        for _ in range(added.start, added.stop):
            pop_message(access, added.conversation.public_id, added.conversation.owner.user_id)
        added.delete()
        applied.conversations += 1
    if continued := activity.added_messages.count():
        applied.refusals[CONTINUED] += continued
