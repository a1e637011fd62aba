import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memories.packing import DEFAULT_HEADING, Item, line, pack, unline
from memories.tokens import estimate_tokens

ESTIMATORS = [estimate_tokens, len, lambda text: len(text.split()), lambda text: 4 + math.ceil(len(text) / 3)]
texts = st.text(st.sampled_from("ab -\\nrx0芒\n\r\v\f\x1c\x85\u2028"), min_size=1, max_size=40)
stores = st.lists(st.tuples(texts, st.floats(0, 1), st.sampled_from([False] * 5 + [True])), max_size=12).map(
    lambda rows: [Item(str(number), *row) for number, row in enumerate(rows)]
)
seeded = settings(derandomize=True, deadline=None, database=None)


def render(texts, heading):
    pins = [Item(str(at), text, 1.0, True) for at, text in enumerate(texts)]
    return pack(pins, budget=None, limit=None, heading=heading, estimate=estimate_tokens).prompt


def packed(items, budget=None, limit=None, estimate=estimate_tokens):
    return pack(items, budget=budget, limit=limit, heading=DEFAULT_HEADING, estimate=estimate)


def ids(items):
    return [item.id for item in items]


def test_the_block_is_a_cheap_heading_and_a_bullet_for_each_fact():
    assert render(["Tea ", "Milk"], "Known:") == "Known:\n- Tea \n- Milk"
    assert render(["Tea"], "") == "- Tea"
    assert render([], "Known:") == ""
    assert estimate_tokens(DEFAULT_HEADING) <= 10


@seeded
@given(texts)
def test_a_fact_is_one_line_that_can_be_read_back(text):
    assert line(text).splitlines() == [line(text)]
    assert text in unline(line(text))


def test_backslashes_stay_as_they_are_in_a_fact_of_one_line():
    assert line(r"Notes are in C:\new") == r"- Notes are in C:\new"
    assert unline("No bullet") == []


def test_a_fact_that_does_not_fit_is_skipped():
    result = packed([Item("long", "Green tea " * 30, 0.9), Item("short", "Likes tea", 0.5)], budget=12)
    assert (ids(result.selected), ids(result.dropped)) == (["short"], ["long"])
    assert result.tokens == {"long": 75, "short": 3}


@pytest.mark.parametrize("length", [40, 400, 8000])
def test_short_facts_one_level_weaker_never_crowd_out_a_strong_one(length):
    strong = Item("strong", "x" * length, 1.0)
    room = estimate_tokens(render([strong.text], DEFAULT_HEADING))
    weak = [Item(str(number), "y", 0.75) for number in range(50)]
    assert ids(packed([*weak, strong], budget=room).selected) == ["strong"]


def test_among_near_equals_several_short_facts_beat_a_long_one():
    items = [Item("long", "x" * 200, 0.8), Item("a", "y" * 20, 0.78), Item("b", "z" * 20, 0.77)]
    assert ids(packed(items, budget=56).selected) == ["a", "b"]


def test_pins_outrank_the_budget_and_the_limit():
    items = [Item("best", "Tea", 1.0), Item("p", "Allergic to nuts", 0, True), Item("q", "Vegan", 0, True)]
    result = packed(items, budget=1, limit=1)
    assert ids(result.selected) == ["p", "q"]
    assert result.over_budget


def test_facts_beyond_the_limit_are_not_listed_as_dropped():
    result = packed([Item(name, name, score) for name, score in [("a", 0.2), ("b", 0.9)]], budget=99, limit=1)
    assert (ids(result.selected), result.dropped) == (["b"], [])


@seeded
@given(stores, st.integers(0, 120), st.none() | st.integers(1, 8), st.sampled_from(ESTIMATORS))
def test_the_whole_prompt_fits_under_any_estimator_and_no_room_is_wasted(items, budget, limit, estimate):
    result = packed(items, budget, limit, estimate)
    pins = [item for item in items if item.pinned]
    assert result.prompt == render([item.text for item in result.selected], DEFAULT_HEADING)
    assert result.selected == sorted(result.selected, key=lambda item: (not item.pinned, -item.score))
    assert set(pins) <= set(result.selected)
    assert len(result.selected) <= max(limit or len(items), len(pins))
    if result.over_budget:
        assert set(result.selected) == set(pins)
    elif result.prompt:
        assert estimate(result.prompt) == result.prompt_tokens <= budget
    if limit is None:
        assert sorted(result.selected + result.dropped) == sorted(items)
    for item in result.dropped:
        assert estimate(render([kept.text for kept in [*result.selected, item]], DEFAULT_HEADING)) > budget
