import random
from datetime import UTC, date, datetime

import pytest

from memories import limits
from tests.mem0_api.caller import refusal, texts

VALUES = ["a", "A", "é%", "true", "1", 1, 2.5, True, False]
KEYS = ["topic", "0", 'a"b.c__d']
NAMES = {"user_id": ["ilse", "noor"], "agent_id": ["chef", "1"], "run_id": ["r1", "r2"]}
DAYS = ["2024-03-01", "2024-03-02", "2024-03-03"]
EVERYONE = {"OR": [{"user_id": "*"}, {"app_id": "shop"}]}


def same(left, right):
    return left == right and isinstance(left, bool) == isinstance(right, bool)


def compare(held, operator, wanted):
    is_comparable = (
        held is not None and not isinstance(held, bool) and isinstance(held, str) == isinstance(wanted, str)
    )
    match operator:
        case "eq":
            return held is not None if wanted == "*" else same(held, wanted)
        case "in":
            return any(same(held, each) for each in wanted)
        case "ne" | "nin":
            return not compare(held, {"ne": "eq", "nin": "in"}[operator], wanted)
        case "contains":
            return is_comparable and wanted in held
        case "icontains":
            return is_comparable and wanted.lower() in held.lower()
    return is_comparable and getattr(held, f"__{operator.replace('te', 'e')}__")(wanted)


def random_filter(rng, depth=0):
    """A filter, and what it means in Python."""
    if depth < 3 and rng.random() < 0.5:
        word = rng.choice(["AND", "OR", "NOT"])
        parts, checks = zip(*(random_filter(rng, depth + 1) for _ in range(rng.randint(1, 3))), strict=True)
        join = {"AND": all, "OR": any, "NOT": lambda results: not any(results)}[word]
        return {word: parts}, lambda memory: join(check(memory) for check in checks)
    field, operators, values = rng.choice(
        [
            *((name, ["eq", "ne", "in", "nin"], names) for name, names in NAMES.items()),
            ("agent_id", ["eq", "ne"], ["*", None]),
            ("created_at", ["eq", "ne", "in", "gt", "gte", "lt", "lte"], DAYS),
            ("keywords", ["contains", "icontains"], ["Note 1", "note", "É", "%"]),
            ("metadata", ["eq", "ne", "in", "nin"], VALUES),
            ("metadata", ["gt", "gte", "lt", "lte"], [1.0, 2.5]),
            ("metadata", ["contains", "icontains"], ["a", "É", "%"]),
        ]
    )
    operator, key = rng.choice(operators), rng.choice(KEYS)
    wanted = rng.sample(values, rng.randint(0, 2)) if operator in ("in", "nin") else rng.choice(values)

    def check(memory):
        held = {
            "metadata": memory["metadata"].get(key),
            "keywords": memory["memory"],
            "created_at": memory["created_at"][:10],
        }.get(field, memory.get(field))
        return compare(float(held) if type(held) is int else held, operator, wanted)

    test = wanted if operator == "eq" and rng.random() < 0.5 else {operator: wanted}
    return {field: {key: test} if field == "metadata" else test}, check


def test_listing_and_search_agree_with_a_plain_reading_of_any_filter(mem0):
    rng = random.Random(0)
    for number in range(24):
        ids = {name: rng.choice([*names, None]) for name, names in NAMES.items()}
        metadata = {key: rng.choice(VALUES) for key in KEYS if rng.random() < 0.7}
        moment = f"{rng.choice(DAYS)}T{rng.choice(['00:00:00', '23:59:59.999999'])}Z"
        text = f"Note {number}{rng.choice(['', ' é'])}"
        mem0.store(text, app_id="shop", metadata=metadata | {"project": number}, timestamp=moment, **ids)
    everything = mem0.listed(EVERYONE)
    assert len(everything) == 24

    for number in range(120):
        filters, check = random_filter(rng)
        whose, is_theirs = rng.choice(
            [(EVERYONE, bool), ({"user_id": "ilse"}, lambda m: m["user_id"] == "ilse")]
        )
        expected = texts(memory for memory in everything if check(memory) and is_theirs(memory))
        both = {"AND": [whose, filters]}
        assert texts(mem0.listed(both)) == expected, both
        if number % 3 == 0:
            assert texts(mem0.found("note", both, threshold=0, top_k=100)) == expected, both


def test_categories_lists_and_times(mem0, agent):
    agent.store("Keeps bees", tags=["hobby"], metadata={"with": ["noor"]}, expires_at="2099-07-01T00:00:00Z")
    agent.store("Owns a van", tags=["car"], occurred_at="2020-01-01T12:00:00+02:00")

    def listed(**filters):
        return texts(mem0.listed({"user_id": "ilse", **filters}))

    assert (
        listed(categories={"contains": "hobby"})
        == listed(categories={"in": ["hobby", "x"]})
        == ["Keeps bees"]
    )
    assert listed(metadata={"with": {"contains": "noor"}}) == listed(metadata={"with": "*"}) == ["Keeps bees"]
    assert listed(expiration_date="2099-06-30") == listed(keywords="BEES") == ["Keeps bees"]
    assert listed(expiration_date={"gt": "2099-06-30"}) == []
    assert listed(timestamp=datetime(2020, 1, 1, 10, tzinfo=UTC).timestamp()) == ["Owns a van"]
    assert listed(updated_at={"lt": str(date(2021, 1, 1))}) == []
    for options in ({"categories": ["car"]}, {"start_date": "2020-01-01", "end_date": "2020-01-01"}):
        assert texts(mem0.listed({"userId": "ilse"}, **options)) == ["Owns a van"]


def nested(depth):
    return {"created_at": {"ne": DAYS[0]}} if depth == 1 else {"NOT": [{"text": "x"}, nested(depth - 1)]}


def test_the_largest_filters_run(mem0):
    mem0.store("Keeps bees", user_id="ilse")
    for largest in (
        nested(limits.FILTER_DEPTH),
        {"OR": [{"created_at": {"ne": number}} for number in range(limits.FILTER_TESTS - 1)]},
        {"run_id": {"nin": [*map(str, range(limits.BATCH_ITEMS - 1))]}},
    ):
        assert len(mem0.listed({"user_id": "ilse", **largest})) <= 1


@pytest.mark.parametrize(
    ("filters", "words"),
    [
        ({}, "must ask for"),
        ({"NOT": {"user_id": "ilse"}}, "must ask for"),
        ({"user_id": None}, "must ask for"),
        ({"OR": [{"user_id": "ilse"}, {"keywords": "bees"}]}, "every branch"),
        ({"user_id": "ilse", "topic": "food"}, '"topic" is none of'),
        ({"user_id": {"gt": "a"}}, "takes the operators"),
        ({"user_id": {"in": "ilse"}}, "take a list"),
        ({"user_id": ""}, "user_id"),
        ({"user_id": "ilse", "AND": []}, "one or more"),
        ({"user_id": "ilse", "OR": [{}]}, "not empty"),
        ({"user_id": "ilse", "created_at": "May"}, "ISO 8601"),
        ({"user_id": "ilse", "memory_ids": ["7"]}, "ids of memories"),
        ({"user_id": "ilse", "metadata": {"a": {"b": 1}}}, "takes the operators"),
        ({"user_id": "ilse", **nested(limits.FILTER_DEPTH + 1)}, "nested"),
        ({"OR": [{"user_id": "ilse"}] * (limits.FILTER_TESTS + 1)}, "at most"),
        ({"user_id": {"in": ["ilse"] * (limits.BATCH_ITEMS + 1)}}, "at most"),
        ({"user_id": "ilse", "metadata": {"a": "x" * limits.FILTER_BYTES}}, "KB"),
    ],
)
def test_a_bad_filter_is_refused(mem0, filters, words):
    for path in ("/v3/memories/", "/v3/memories/search/"):
        status, message = refusal(mem0.post(path, json={"query": "bees", "filters": filters}))
        assert status == 400 and words in message
