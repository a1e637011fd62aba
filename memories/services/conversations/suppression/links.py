"""The words of a message that stated a fact, or asked to forget it."""

from collections import defaultdict
from collections.abc import Mapping

from memories.models.chunks import in_chunks
from memories.models.conversations import Capture, Message
from memories.search import content_text
from memories.services.conversations.suppression.gone import Gone

# A conversation's id and a message's, as callers know them.
Address = tuple[str, str]
Links = defaultdict[Address, dict[str, str]]


def links_of(facts: Mapping[str, Gone], *, with_requests: bool) -> Links:
    """For each message, the facts that are linked to it and its words for each.

    Those words are the fact's own text, except in a request to forget. So messages are read only
    `with_requests`.
    """
    links: Links = defaultdict(dict)
    columns = ("message", "message__conversation__public_id", "message__public_id", "memory", "start", "end")
    for ids in in_chunks(facts):
        rows = Capture.objects.filter(memory__in=ids).order_by("message").values_list(*columns)
        read_pk, text = None, ""
        for message_pk, conversation_id, message_id, memory_pk, start, end in rows:
            said = ""
            if with_requests and start is not None:
                if message_pk != read_pk:
                    contents = Message.objects.filter(pk=message_pk).values_list("content", flat=True)
                    read_pk, text = message_pk, content_text(contents.first())
                said = text[start:end]
            links[conversation_id, message_id][str(memory_pk)] = said or facts[str(memory_pk)].text
    return links
