"""The export that a person downloads of themselves."""

from memories.models.conversations import Message
from memories.search.state import content_text
from memories.services.base.access import Access
from memories.services.transfer.exporting import EXPORT_FORMATS, Export, Records

SPOKEN = (Message.Role.USER, Message.Role.ASSISTANT)
# Named one by one, so that a field which the export gains later stays with the application.
MESSAGE_FIELDS = ("type", "conversation_id", "user_id", "id", "role", "name", "timestamp", "captured")


def export_own_data(access: Access) -> Export:
    """The bound user's JSON Lines export, with only what was said in their conversations.

    Instructions and tools' traffic are the application's, and may tell of other people.
    """
    form, owner = EXPORT_FORMATS["jsonl"], access.find_owner(None)
    records = _as_seen(form.records(owner)) if owner else iter(())
    return Export(form.write(records), form.content_type, f"my-memory.{form.suffix}")


def _as_seen(records: Records) -> Records:
    for record in records:
        if record["type"] == "memory":
            yield record
        elif record["type"] == "conversation":
            yield record | {"summary": "", "summarized_up_to_message_id": None, "metadata": {}}
        elif record["role"] in SPOKEN and (text := content_text(record["content"])):
            yield {name: record[name] for name in MESSAGE_FIELDS} | {"content": text}
