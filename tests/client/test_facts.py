import inspect
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from jevmemory_client import (
    Conflict,
    Forbidden,
    InvalidInput,
    JevMemory,
    NotFound,
    SecretRefused,
    Unauthorized,
)

from tests.support.server import eventually

SECRET = "My router password is plum-Kettle-58"


def texts(memories):
    return [memory.text for memory in memories]


def test_a_fact_comes_back_verbatim_and_typed(memory):
    text, when = "Ilse écrit 芒果 🥭\nin Typst.  ", datetime(2024, 5, 1, tzinfo=UTC)
    result = memory.remember(text, force=True, tags=["tools"], metadata={"n": [1]}, occurred_at=when)
    fact = memory.get(result.memory.id)
    assert (result.stored, result.outcome, fact) == (True, "stored", result.memory)
    assert (fact.text, fact.tags, fact.metadata, fact.occurred_at) == (text, ["tools"], {"n": [1]}, when)


def test_the_gate_turning_a_fact_down_is_a_result(memory):
    assert memory.remember("Thanks, that's all for now!").outcome == "rejected"
    refused = memory.remember(SECRET)
    assert (refused.stored, refused.outcome, refused.memory) == (False, "secret", None)


def test_select_packs_the_budget(memory):
    long = "I like green tea " + "brewed very slowly " * 40
    memory.remember_many({"text": text, "force": True} for text in ("I drink tea daily.", long))
    selection = memory.select([{"role": "user", "content": "Which tea do I like?"}], token_budget=30)
    assert texts(selection.memories) == ["I drink tea daily."]
    assert [dropped.memory.text for dropped in selection.dropped_for_budget] == [long]
    assert memory.select_system_prompt("Which tea do I like?", token_budget=30) == selection.prompt


def test_curating_a_fact(memory):
    old = memory.remember("I live in Ghent.", force=True, key="home").memory
    new = memory.replace(old.id, "I live in Porto.")
    assert memory.get(old.id).superseded_by == new.id
    assert memory.set_pinned(new.id).pinned
    profile = memory.profile()
    assert (profile.profile, texts(profile.pinned)) == ({"home": new.text}, [new.text])
    memory.forget(new.id)
    assert list(memory.list()) == []


def test_a_facts_history_and_the_store_as_it_was(memory):
    old, new = (
        memory.remember(f"I live in {city}.", force=True, key="home", occurred_at=datetime(year, 5, 1)).memory
        for city, year in (("Ghent", 2020), ("Porto", 2024))
    )
    history = memory.history(new.id)
    assert (texts(history.items), history.items[0].true_until) == ([old.text, new.text], new.occurred_at)
    then = memory.select("Where do I live?", as_of=datetime(2022, 1, 1))
    assert (texts(then.memories), list(then.reasons)) == ([old.text], [old.id])


def test_the_profile_lists_the_rules_and_safety_facts_of_a_scope(memory):
    rule = memory.remember("Always answer briefly.", force=True, kind="rule", scope="shop").memory
    allergy = memory.remember("I am allergic to peanuts.", force=True, kind="safety").memory
    profile = memory.profile(scope="shop")
    assert (profile.rules, profile.safety, memory.profile(scope="blog").rules) == ([rule], [allergy], [])


def test_compact_evicts_an_expired_fact_and_it_can_be_restored(memory):
    fact = memory.remember("I am staying in Lyon.", force=True).memory
    memory.update(fact.id, expires_at=datetime.now() - timedelta(minutes=1))
    assert texts(memory.compact().evicted) == texts(memory.list(status="evicted")) == [fact.text]
    assert memory.update(fact.id, expires_at=None).expires_at is None
    assert memory.restore(fact.id).status == "active"


def test_a_background_compaction_is_followed_to_its_end(memory):
    fact = memory.remember("I am staying in Lyon.", force=True).memory
    memory.update(fact.id, expires_at=datetime.now() - timedelta(minutes=1))
    started = memory.start_compaction()
    eventually(lambda: memory.get_compaction(started.id).state == "done")
    assert memory.get_compaction(started.id).is_applied
    assert texts(memory.list(status="evicted")) == [fact.text]


def test_list_fetches_pages_as_it_goes_and_keeps_its_filter(connect, proxy):
    memory = connect(proxy.url)
    facts = [{"text": f"Shelf {n} holds jam.", "force": True, "tags": [f"t{n % 2}"]} for n in range(10)]
    memory.remember_many(facts)
    proxy.requests = 0
    listing = memory.list(tag="t0", page_size=2)
    first = next(listing)
    assert proxy.requests == 1
    assert texts([first, *listing]) == [fact["text"] for fact in facts[::2]]


def test_users_are_kept_apart(memory):
    memory.remember("I play the cello.", force=True)
    memory.remember("I play the oboe.", force=True, user_id="noor")
    assert texts(memory.using(user_id="noor").list()) == ["I play the oboe."]
    counts = {user.user_id: user.active_facts for user in memory.users(page_size=1)}
    assert counts == {"ilse": 1, "noor": 1}
    memory.using(user_id="noor").close()
    assert memory.erase("noor").facts == 1
    assert texts(memory.list(user_id=None)) == ["I play the cello."]


def test_a_link_is_made_for_the_user_that_is_named(memory, server, keys):
    memory.remember("I play the oboe.", force=True, user_id="noor")
    as_noor = memory.using(api_key=keys(user="noor"))
    link = as_noor.create_link(user_id="noor")
    assert link.url.startswith(server.url) and link.expires_at > datetime.now(UTC)
    with pytest.raises(Forbidden):
        as_noor.create_link()


def test_an_empty_user_never_falls_back_to_the_default(memory):
    with pytest.raises(InvalidInput):
        memory.remember("I play the cello.", user_id="")
    with pytest.raises(InvalidInput):
        list(memory.using(user_id="").list())


def test_errors_are_named(memory, keys):
    fact = memory.remember("My name is Ilse.", key="name", pin=True).memory
    reader = memory.using(api_key=keys(user="noor", read_only=True))
    for kind, status, call in [
        (Conflict, 409, lambda: memory.remember("My name is Noor.", key="name", force=True)),
        (SecretRefused, 422, lambda: memory.replace(fact.id, SECRET)),
        (InvalidInput, 422, lambda: memory.remember_many([{"text": "I like figs.", "userid": "noor"}])),
        (InvalidInput, 422, lambda: memory.remember("lone \ud800")),
        (InvalidInput, 422, lambda: memory.remember("fig " * 3000)),
        (NotFound, 404, lambda: reader.get(fact.id)),
        (Forbidden, 403, lambda: reader.remember("I like figs.", user_id="noor")),
        (Unauthorized, 401, lambda: memory.using(api_key="wrong").stats()),
    ]:
        with pytest.raises(kind) as raised:
            call()
        assert (raised.value.code, raised.value.status) == (kind.code, status)


@pytest.mark.parametrize("identifier", ["", ".", "..", "chat/messages/last"])
def test_an_id_cannot_address_another_endpoint(ilse, identifier):
    with pytest.raises(InvalidInput):
        ilse.delete_conversation(identifier)


@pytest.mark.parametrize("url", ["localhost:8000", "http://", "http://127.0.0.1:port"])
def test_a_malformed_url_is_a_named_error(url):
    with pytest.raises(InvalidInput, match="URL"):
        JevMemory(url)


def test_a_malformed_key_stays_out_of_the_error(ilse):
    with pytest.raises(Unauthorized) as raised:
        ilse.using(api_key="hunter\n2").whoami()
    assert "hunter" not in str(raised.value)


def test_settings_come_from_the_environment_and_loopback_skips_its_proxy(server, keys, proxy, monkeypatch):
    monkeypatch.setenv("JEVMEMORY_URL", server.url + "/api/v1/")
    monkeypatch.setenv("JEVMEMORY_API_KEY", keys(user="noor") + "\n")
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    with JevMemory() as memory:
        assert memory.whoami().user_id == "noor"
    assert proxy.requests == 0


def test_a_search_term_is_not_logged(memory, caplog):
    caplog.set_level("DEBUG")
    assert list(memory.list(q="lithium")) == []
    assert "lithium" not in caplog.text


def test_the_programs_own_requests_are_still_logged(ilse, caplog):
    caplog.set_level("INFO")
    ilse.whoami()
    httpx.get(f"{ilse.url}/healthz", trust_env=False)
    assert "healthz" in caplog.text and "whoami" not in caplog.text


def test_another_host_is_reached_through_the_environments_proxy(connect, proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    proxy.faults = [(200, {}, b'{"through": "the proxy"}')]
    assert connect("http://memory.invalid").stats() == {"through": "the proxy"}


def test_every_option_is_a_named_keyword(ilse):
    for name in (name for name in dir(ilse) if name[0] != "_" and callable(getattr(ilse, name))):
        assert all(
            p.kind != p.VAR_KEYWORD for p in inspect.signature(getattr(ilse, name)).parameters.values()
        )
    with pytest.raises(TypeError, match="userid"):
        ilse.select_system_prompt("tea", userid="noor")


def test_scopes_and_the_fields_that_go_with_a_fact(memory):
    fields = {"lead_in": "Which Python?", "speaker": "Ilse", "kind": "fact", "scope": "shop"}
    fact = memory.remember("We target Python 3.11.", force=True, **fields).memory
    other = memory.remember("We target Python 3.9.", force=True, scope="blog", kind="event").memory
    assert {name: getattr(fact, name) for name in fields} == fields
    assert (list(memory.list(scope="shop")), list(memory.list(kind="event"))) == ([fact], [other])
    assert texts(memory.select("Which Python do we target?", scope="shop").memories) == [fact.text]
    assert memory.update(fact.id, kind="rule").kind == "rule"


def test_the_client_imports_no_framework():
    program = "import sys; from jevmemory_client import *; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"django", "memories", "pydantic", "mcp", "langgraph", "agents"} & set(imported)
