from datetime import UTC, datetime
from uuid import UUID

import pytest
from jevmemory_client import Conflict, SecretRefused
from jevmemory_client.langgraph import JevMemoryStore
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

ITEMS = [
    (("docs",), "a", {"text": "I am a vegetarian.", "rank": 1}),
    (("docs",), "b..c", {"text": "I am a vegetarian.", "rank": 2}),
    (("docs", "b"), "c", {"title": "Bikes", "body": "I ride a Brompton.", "rank": 3}),
    (("docs", "b", "v1"), ".", {"nested": {"tags": ["é", None], "kind": "x"}, "rank": 4}),
    (("docs2", "v1"), "", {"text": " ", "rank": 5.5}),
]


@pytest.fixture
def store(ilse):
    return JevMemoryStore(ilse)


def contents(items):
    return [(item.namespace, item.key, item.value) for item in items]


def keys(items):
    return [item.key for item in items]


def test_it_answers_as_langgraphs_own_store_does(store):
    reference = InMemoryStore()
    for each in (store, reference):
        each.batch([PutOp(*item) for item in ITEMS])
    assert contents(store.batch([GetOp(namespace, key) for namespace, key, _ in ITEMS])) == ITEMS
    for prefix in [(), ("docs",), ("docs", "b"), ("doc",)]:
        for options in [
            {},
            {"limit": 2, "offset": 1},
            {"filter": {"rank": {"$gte": 2, "$ne": 3}}},
            {"filter": {"rank": {"$lt": 3}}, "offset": 1},
            {"filter": {"nested": {"kind": "x"}}},
        ]:
            assert contents(store.search(prefix, **options)) == contents(reference.search(prefix, **options))
    for options in [{}, {"prefix": ("docs",)}, {"prefix": ("*", "b")}, {"suffix": ("v1",)}, {"max_depth": 1}]:
        assert store.list_namespaces(**options) == reference.list_namespaces(**options)


def test_overwriting_and_deleting(store, ilse):
    tea = {"text": "I like tea."}
    for value in (tea | {"cups": 1}, tea, {"text": "I like coffee."}, {}, {"n": 1}, tea | {"cups": 2}):
        store.put(("drinks",), "favourite", value)
        assert contents(store.search(("drinks",))) == [(("drinks",), "favourite", value)]
    store.delete(("drinks",), "favourite")
    store.delete(("drinks",), "never stored")
    assert store.get(("drinks",), "favourite") is None
    assert list(ilse.list(status="all")) == []


def test_a_query_ranks_the_indexed_items_of_one_namespace(store, ilse):
    ilse.remember("Never eat at the desk.", pin=True)
    store.put(("other",), "lunch", {"text": "I eat soup for lunch."})
    store.put(("notes",), "hidden", {"text": "I eat cake."}, index=False)
    store.put(("notes",), "bike", {"text": "I ride a Brompton.", "rank": 1})
    store.put(("notes", "food"), "diet", {"text": "I eat no meat.", "by": "me"}, index=["text"])
    found = store.search(("notes",), query="What do I eat?")
    assert keys(found) == ["diet", "bike"]
    assert keys(store.search(("notes",), query="What do I eat?", limit=1, offset=1)) == ["bike"]
    assert found[0].score > found[1].score
    assert keys(store.search(("notes",), query="What do I eat?", filter={"rank": {"$gt": 0}})) == ["bike"]


def test_people_can_curate_items(store, ilse):
    store.put(("notes",), "home", {"memory": "I live in Ghent.", "rank": 1})
    [fact] = ilse.list()
    ilse.set_pinned(ilse.replace(fact.id, "I live in Porto.").id)
    assert store.get(("notes",), "home").value == {"memory": "I live in Porto.", "rank": 1}
    with pytest.raises(Conflict):
        store.put(("notes",), "home", {"memory": "I live in Oslo."})


def test_a_secret_is_an_error_and_not_a_silent_loss(store):
    with pytest.raises(SecretRefused):
        store.put(("notes",), "wifi", {"text": "My router password is plum-Kettle-58"})


@pytest.mark.anyio
async def test_a_label_can_name_the_user(ilse):
    store = JevMemoryStore(ilse, user_label=1)
    await store.aput(("memories", "noor"), "job", {"text": "I am a chef."})
    assert [fact.text for fact in ilse.list(user_id="noor")] == ["I am a chef."]
    assert await store.asearch(("memories", "ilse")) == []
    assert await store.alist_namespaces(prefix=("memories", "noor")) == [("memories", "noor")]
    with pytest.raises(InvalidNamespaceError):
        await store.asearch(("memories",))


@pytest.mark.parametrize("depth", [6, 16])
def test_a_long_namespace_works_like_a_short_one(store, depth):
    parent = tuple(str(UUID(int=n + 1)) for n in range(depth - 1))
    items = [((*parent, str(UUID(int=n))), "diet", {"text": f"I eat {n} figs a day."}) for n in (20, 21)]
    store.batch([PutOp(*item) for item in items])
    namespace = items[0][0]
    assert contents([store.get(namespace, "diet")]) == contents(store.search(namespace)) == items[:1]
    assert contents(store.search(namespace, query="What do I eat?")) == items[:1]
    assert store.list_namespaces(prefix=parent) == [item[0] for item in items]
    store.delete(namespace, "diet")
    assert contents(store.search(parent)) == items[1:]


def test_times_and_uuids_are_stored_as_json_strings(store, ilse):
    when, owner = datetime(2026, 5, 1, tzinfo=UTC), UUID(int=7)
    store.put(("notes",), "bike", {"text": "I ride a Brompton.", "at": when, "owner": owner})
    [found] = store.search(("notes",), filter={"owner": owner, "at": {"$gte": when}})
    assert found.value == {"text": "I ride a Brompton.", "at": "2026-05-01T00:00:00Z", "owner": str(owner)}
    assert [fact.text for fact in ilse.list()] == ["I ride a Brompton."]


def test_a_query_returns_no_overwritten_value_and_no_rule_ahead_of_a_match(store, ilse):
    store.put(("notes",), "style", {"text": "Always answer in French."})
    ilse.update(next(ilse.list()).id, kind="rule")
    for city in ("Ghent", "Porto"):
        store.put(("notes",), "home", {"text": f"I live in {city}."})
    query = "Where did I live before I lived in Porto?"
    assert keys(store.search(("notes",), query=query)) == ["home", "style"]
    assert [item.value for item in store.search(("notes",), query=query, limit=1)] == [
        {"text": "I live in Porto."}
    ]
