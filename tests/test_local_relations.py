from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memories.judges.base import Pair
from memories.judges.local import LocalJudge
from memories.pieces import WEIGHTS

EVICT = 0.6
FLAG = 0.3

both_modes = pytest.mark.parametrize("thorough", [False, True])


@pytest.fixture(scope="module")
def judge():
    return LocalJudge()


def relate(judge, old, new, thorough=False):
    return judge.assess([], [Pair(old, new)], thorough=thorough).relations[0]


@both_modes
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I live in Leeds.", "I no longer live in Leeds, I moved to York."),
        ("User lives in Paris", "I no longer live in Paris, I moved to Berlin"),
        ("I live in Lisbon.", "I moved to Oslo."),
        ("User prefers dark mode", "User prefers light mode"),
        ("I adore liquorice", "I can't stand liquorice any more"),
        ("I work at Fernhill Dairy", "I now work at Oxbow Maps"),
        ("My dentist is Dr. Amari.", "I switched dentists, from Dr. Amari to Dr. Voss."),
    ],
)
def test_a_plain_correction_supersedes(judge, old, new, thorough):
    assert relate(judge, old, new, thorough).supersedes >= EVICT


@both_modes
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Noor is head chef at Saltmarsh", "Noor runs Saltmarsh's booking account"),
        ("I live in Leeds.", "Should I move to York?"),
        ("I live in Leeds.", "My brother no longer lives in Leeds."),
        ("I live in Leeds.", "I lived in York as a child."),
        ("I live in Leeds.", "I'm in York for the weekend."),
        ("I write C", "I write C#"),
        ("I'm allergic to peanuts.", "I'm allergic to shellfish."),
        ("I play the oboe.", "Thanks, that's all for today!"),
    ],
)
def test_a_fact_that_still_holds_is_not_superseded(judge, old, new, thorough):
    assert relate(judge, old, new, thorough).supersedes < EVICT


def test_a_change_mentioned_in_passing_is_noticed(judge):
    new = "What should I cook for the housewarming, now that we've moved to York?"
    assert relate(judge, "I live in Leeds.", new, thorough=True).supersedes >= FLAG


@both_modes
def test_a_paraphrase_restates(judge, thorough):
    relation = relate(judge, "Ochre is my favourite colour", "My favourite colour is ochre", thorough)
    assert relation.restates >= EVICT
    assert relation.supersedes < FLAG


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("I write C", "I write C#"),
        ("My locker is number 4471", "My locker is number 4417"),
        ("My sister is a vet", "My cousin is a vet"),
        ("Ilse manages Noor", "Noor manages Ilse"),
        ("I have a dog", "I have a dog called Rex"),
        ("My favourite emoji is 🍕", "My favourite emoji is 🍣"),
    ],
)
def test_texts_that_differ_in_substance_do_not_restate(judge, one, other):
    assert relate(judge, one, other, thorough=True).restates < EVICT
    assert relate(judge, other, one, thorough=True).restates < EVICT


@pytest.mark.parametrize(
    "old",
    [
        "I keep bees. I live in Leeds. My daughter plays the oboe. I am allergic to walnuts.",
        "I live in Leeds, work as a nurse, keep bees and have two grown-up daughters.",
        "The garden needs weeding again. " * 200 + "I live in Leeds.",
    ],
    ids=["sentences", "list", "long"],
)
def test_one_changed_claim_of_many_only_flags(judge, old):
    relation = relate(judge, old, "I no longer live in Leeds, I moved to York.", thorough=True)
    assert FLAG <= relation.supersedes < EVICT


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("我对芒果过敏", "我现在对芒果不过敏了"),
        ("Ich wohne in Leeds.", "Ich wohne nicht mehr in Leeds, sondern bin nach York gezogen."),
        ("I live in Leeds.", "Je n'habite plus à Leeds."),
    ],
)
def test_a_change_in_another_language_is_noticed(judge, old, new):
    assert relate(judge, old, new).supersedes >= FLAG


def test_a_script_that_the_models_cannot_read_gets_no_verdict(judge):
    assert relate(judge, "I live in Leeds.", "Δεν μένω πια στο Λιντς, μετακόμισα.", thorough=True) is None


def test_a_verdict_depends_on_neither_its_batch_nor_other_threads(judge):
    pairs = [Pair(f"I own {count} bicycles.", "I sold all but two of my bicycles.") for count in range(2, 8)]
    together = judge.assess(["I keep bees."], pairs, thorough=True).relations
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda pair: relate(judge, *pair, thorough=True), pairs)) == together


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.text(), st.text())
def test_any_text_gets_scores_in_range_or_none(judge, old, new):
    assert all(0 <= score <= 1 for score in relate(judge, old, new) or ())


def test_ranking_is_the_index_s(judge):
    assert judge.rank("tea?", ["I like tea.", "I keep bees."], [0.9, 0.1]).scores == [0.9, 0.1]


def test_shipped_weights_stay_small():
    sizes = [path.stat().st_size for path in WEIGHTS.iterdir()]
    assert sum(sizes) <= 150_000_000
    assert max(sizes) < 50_000_000
