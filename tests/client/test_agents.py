import asyncio
import base64
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from agents import Agent, Runner, SQLiteSession, function_tool
from agents.memory import Session, SessionSettings
from agents.testing import ScriptedModel, assistant_message, function_call
from jevmemory_client import AsyncJevMemory
from jevmemory_client.agents import JevMemorySession

pytestmark = pytest.mark.anyio

ITEMS = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [{"type": "input_image", "image_url": "data:image/png;base64,AAAA"}]},
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAAAB3x9Qz" * 3000},
    {"type": "function_call", "id": "same", "call_id": "c1", "name": "look", "arguments": "{}"},
    {"type": "function_call", "id": "same", "call_id": "c2", "name": "look", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c1", "output": ""},
    {"type": "function_call_output", "call_id": "c2", "output": [{"type": "input_text", "text": "A cat"}]},
    {"role": "user", "content": "Again"},
    {"role": "user", "content": "Again"},
]


@pytest.fixture
async def client(server, key):
    async with AsyncJevMemory(server.url, key, user_id="ilse") as client:
        yield client


@function_tool
def weather(city: str) -> str:
    return f"Sunny in {city}"


async def inputs_of_two_runs(session):
    calls = [function_call("weather", {"city": city}, call_id=city) for city in ("Ghent", "Porto")]
    model = ScriptedModel([calls, [assistant_message("Both are sunny.")], [assistant_message("No.")]])
    agent = Agent(name="Assistant", model=model, tools=[weather])
    for question in ("How is the weather?", "Do I need a coat?"):
        await Runner.run(agent, question, session=session)
    return [call.input for call in model.calls]


async def test_a_model_sees_what_it_would_with_the_sdks_own_session(client):
    session = JevMemorySession("chat", client)
    assert isinstance(session, Session)
    assert await inputs_of_two_runs(session) == await inputs_of_two_runs(SQLiteSession("chat"))
    roles = [message.role async for message in client.messages("chat")]
    assert roles == ["user", "assistant", "assistant", "tool", "tool", "assistant", "user", "assistant"]


async def test_items_come_back_whole_and_in_order(client):
    session = JevMemorySession("chat", client)
    await session.add_items(ITEMS)
    assert await session.get_items() == ITEMS
    assert await session.get_items(limit=3) == ITEMS[-3:]
    assert await session.get_items(limit=0) == []
    windowed = JevMemorySession("chat", client, session_settings=SessionSettings(limit=4))
    assert await windowed.get_items() == ITEMS[-4:]
    assert await JevMemorySession("chat", client, session_settings={"limit": 2}).get_items() == ITEMS[-2:]
    assert [await session.pop_item() for _ in ITEMS] == ITEMS[::-1]
    assert await session.pop_item() is None


async def test_a_cleared_or_unknown_session_is_empty(client):
    session = JevMemorySession("chat", client)
    await session.add_items([])
    await session.clear_session()
    await session.add_items(ITEMS[-1:])
    assert await JevMemorySession("chat", client.using(user_id="noor")).get_items() == []
    await session.clear_session()
    assert (await session.get_items(), await session.pop_item()) == ([], None)


async def test_it_resumes_a_conversation_that_another_program_wrote(client):
    call = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    await client.append("chat", [{"role": "assistant", "content": "Looking.", "tool_calls": [call]}])
    assert await JevMemorySession("chat", client).get_items() == [
        {"role": "assistant", "content": "Looking."},
        {"type": "function_call", "call_id": "c1", "name": "look", "arguments": "{}"},
    ]


async def test_forgetting_a_captured_fact_removes_it_from_the_session(client):
    session = JevMemorySession("chat", client, capture=True)
    await session.add_items([{"role": "user", "content": "I am allergic to peanuts."}])
    [fact] = [fact async for fact in client.list()]
    await client.forget(fact.id)
    assert "peanuts" not in str(await session.get_items())


def test_one_client_serves_a_new_event_loop_each_turn_and_a_loop_in_each_thread(server, key):
    client = AsyncJevMemory(server.url, key, user_id="ilse")

    def chat(name, run):
        session = JevMemorySession(name, client)
        agent = Agent(name="Assistant", model=ScriptedModel([[assistant_message("Yes.")]] * 2))
        for question in ("Are you there?", "Still?"):
            run(agent, question, session=session)
        return len(asyncio.run(session.get_items()))

    assert chat("turns", lambda *args, **options: asyncio.run(Runner.run(*args, **options))) == 4
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(chat, "abc", [Runner.run_sync] * 3)) == [4, 4, 4]


def output(value, **extras):
    return {"type": "function_call_output", "call_id": "c1", "output": value, **extras}


async def test_nul_and_unusual_items_come_back_whole(client):
    items = [output("a\0b"), output({"rows": ["\0"]}), output("ok", provider_data={"trace": "step " * 5000})]
    session = JevMemorySession("chat", client)
    await session.add_items(items)
    assert await session.get_items() == items


async def test_only_what_is_too_large_to_store_is_left_out(client):
    def image(size):
        encoded = base64.b64encode(random.Random(size).randbytes(size)).decode()
        return {"type": "input_image", "image_url": f"data:image/png;base64,{encoded}"}

    session, caption = JevMemorySession("chat", client), {"type": "input_text", "text": "Two cats"}
    shown = [caption, image(3_200_000), image(800_000)]
    await session.add_items([output(shown), output("芒果 " * 600_000)])
    pictures, text = (item["output"] for item in await session.get_items())
    assert pictures == [
        caption,
        {"type": "input_text", "text": "[left out: a file too large to store]"},
        image(800_000),
    ]
    assert text.startswith("芒果 " * 100_000) and text.endswith("[cut: too long to store]")
