import json

from tests.support.agent import ok


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def calling(*ids):
    function = {"name": "weather", "arguments": '{"city": "Ghent"}'}
    return assistant(None, tool_calls=[{"id": id_, "type": "function", "function": function} for id_ in ids])


def result(call_id, content="Dry and 14 degrees."):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def calling_in_parts(*ids):
    """Anthropic's format, as is `results_in_parts`."""
    return assistant([{"type": "tool_use", "id": id_, "name": "weather", "input": {}} for id_ in ids])


def results_in_parts(**returned):
    return user([{"type": "tool_result", "tool_use_id": id_, "content": r} for id_, r in returned.items()])


def small_talk(turns, start=0):
    return [
        message
        for number in range(start, start + turns)
        for message in (
            user(f"How far along is parcel {number}?"),
            assistant(f"Parcel {number} left the depot."),
        )
    ]


class Chat:
    """One conversation, through the HTTP API."""

    def __init__(self, agent, conversation_id="walk", user_id=None):
        self.agent, self.path = agent, f"/conversations/{conversation_id}"
        self.user_id = user_id or agent.user_id

    def post(self, action, **body):
        return self.agent.post(f"{self.path}/{action}", user_id=self.user_id, **body)

    def append(self, *messages, **options):
        return ok(self.post("messages", messages=messages, **options))

    def context(self, input=None, **options):
        return ok(self.post("context", input=input, **options))

    def context_text(self, input=None, **options):
        return json.dumps(self.context(input, **options), ensure_ascii=False)

    def recalled(self, input, **options):
        return [item["text"] for item in self.context(input, **options)["layers"]["semantic_recall"]["items"]]

    def get(self):
        return ok(self.agent.get(self.path, user_id=self.user_id))

    def history(self, **query):
        items = []
        while True:
            page = ok(self.agent.get(f"{self.path}/messages", user_id=self.user_id, **query))
            items += page["items"]
            if page["next_cursor"] is None:
                return items
            query["cursor"] = page["next_cursor"]

    def contents(self, **query):
        return [message["content"] for message in self.history(**query)]

    def pop(self):
        return self.agent.delete(f"{self.path}/messages/last", user_id=self.user_id)

    def delete(self):
        return self.agent.delete(self.path, user_id=self.user_id)
