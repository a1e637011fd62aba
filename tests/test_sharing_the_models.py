"""Heavy work is bounded, takes turns by space, and stops when nobody waits for it."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memories import cores, errors, limits
from memories.json_size import check_value_count
from memories.services import Access
from memories.services.base import jobs
from memories.services.gates import reading
from tests.production import handlers
from tests.support.agent import refusal
from tests.support.server import eventually

TEXTS = [f"Crate {number} holds apples" for number in range(cores.QUICK_RUNS + 8)]


def heavy(space):
    return cores.doing(cores.Work(lambda: space, is_request=True, runs=cores.QUICK_RUNS))


def test_a_space_gets_its_turn_however_many_runs_another_has_waiting(monkeypatch):
    monkeypatch.setattr(cores, "CORES", 1)
    order, may_finish = [], threading.Event()

    def run(space):
        with heavy(space):
            cores.run_in_turn(lambda: (order.append(space), may_finish.wait()))

    with ThreadPoolExecutor(9) as pool, ExitStack() as cleanup:
        cleanup.callback(may_finish.set)
        for count, space in enumerate(["busy"] * 8 + ["other"], 1):
            pool.submit(run, space)
            eventually(lambda: len(order) + sum(map(len, cores._turns._waiting.values())) == count)  # noqa: B023
        with cores.doing(cores.Work(lambda: "third", is_request=True)):
            cores.run_in_turn(lambda: order.append("quick"))

    assert order == ["busy", "quick", "busy", "other", *["busy"] * 6]


def test_a_space_has_only_so_many_heavy_requests_in_hand(agent, new_agent, access):
    with ExitStack() as others:
        for _ in range(cores.HEAVY_REQUESTS):
            others.enter_context(heavy(access.space.pk))
            cores.run_in_turn(lambda: None)
        items = [{"user_id": "ilse", "text": text, "force": True} for text in TEXTS]

        assert refusal(agent.post("/memories/batch", items=items)) == (429, "RATE_LIMITED")
        agent.store("Keeps bees")
        assert len(new_agent("elsewhere").batch(TEXTS, force=True)) == len(TEXTS)

    assert len(agent.batch(TEXTS, force=True)) == len(TEXTS)


def test_a_request_that_needs_too_many_runs_stores_nothing_unless_it_is_an_import(agent, monkeypatch):
    monkeypatch.setattr(limits, "MODEL_RUNS", cores.QUICK_RUNS + 1)
    items = [{"user_id": "ilse", "text": text, "force": True} for text in TEXTS]

    assert refusal(agent.post("/memories/batch", items=items)) == (413, "LIMIT_EXCEEDED")
    assert agent.texts(status="all") == []

    file = "\n".join(map(json.dumps, items))
    assert agent.http.post("/import", params={"force": True}, content=file).json()["stored"] == len(TEXTS)


def test_a_state_makes_a_bounded_number_of_statements_and_the_newest_count(monkeypatch):
    monkeypatch.setattr(reading, "STATEMENTS_OF_A_STATE", 2)
    said = ["I live in Leeds.", "I am allergic to peanuts.", "I work as a nurse."]

    assert reading.statements_in([{"role": "user", "content": text} for text in said]) == said[1:]


def test_a_backlog_of_jobs_does_not_take_every_runner(access):
    for space in [access.space] * 12 + [Access.to_space("other").space]:
        jobs.enqueue(handlers.succeed, space=space)

    assert [jobs.claim().space.name for _ in range(3)] == ["default", "other", "default"]


TRICKY = st.text('"\\,[{é', max_size=8)
VALUES = st.recursive(
    TRICKY, lambda inner: st.lists(inner, min_size=1) | st.dictionaries(TRICKY, inner, min_size=1)
)


def count(value):
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return sum(1 + count(child) for child in children)


@settings(max_examples=60)
@given(VALUES)
def test_json_is_refused_for_its_values_and_never_for_what_its_strings_say(value):
    text = json.dumps([value], ensure_ascii=False).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "JSON_VALUES", count([value]))
        check_value_count(text)
        patch.setattr(limits, "JSON_VALUES", count([value]) - 1)
        with pytest.raises(errors.LimitExceeded):
            check_value_count(text)
