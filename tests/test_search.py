import random
from datetime import UTC, datetime
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memories.encoder import load_encoder
from memories.search import (
    MIN_SCORE,
    Entry,
    Index,
    build_query,
    content_text,
    extract,
    split_sentences,
    state_text,
)
from memories.search.dates import period
from memories.search.state import spoken_turns

DAY = 86_400
NOW = datetime(2025, 6, 18, 12, tzinfo=UTC).timestamp()
FACTS = {
    "nuts": "I am allergic to peanuts and avoid them in every meal.",
    "job": "I work at Oxbow Maps as a surveyor.",
    "dog": "My dog Rufus is afraid of thunder.",
    "editor": "I write Python code in Neovim.",
    "flights": "I always book an aisle seat on flights.",
    "music": "My favourite composer is Sibelius.",
    "garden": "I grow tomatoes on the balcony.",
    "mango": "我对芒果过敏",
    "cat": "我的猫叫豆腐",
    "cello": "Я играю на виолончели",
    "city": "Я живу в Казани",
    "coffee": "저는 커피를 좋아합니다",
    "tea": "ฉันชอบดื่มชาเขียว",
    "chess": "मुझे शतरंज खेलना पसंद है",
}
DOG_TALK = "My dog Rufus was afraid of the thunder again."
FILLER = "The committee reviewed the quarterly figures and adjourned without a vote. "
QUESTION = "What snack should I eat?"


@cache
def encoder():
    return load_encoder()


@cache
def features(text):
    return extract(encoder(), text)


def entry(id, text, order=0, time=NOW, **fields):
    return Entry(id, features(text), order, time, **fields)


def index_of(*entries):
    index = Index()
    index.put(entries)
    return index


def known():
    return [entry(id, text) for id, text in FACTS.items()]


def crowd(count):
    texts = [f"Invoice {number} from the stationer was paid." for number in range(10)]
    return [entry(f"crowd{number}", texts[number % 10]) for number in range(count)]


def selected(index, state, limit=10, **options):
    hits = index.search(build_query(encoder(), state), limit, now=NOW, **options)
    return [hit.id for hit in hits if hit.score >= MIN_SCORE]


def chat(*texts):
    """Messages that take turns, ending with the user's."""
    roles = ("user", "assistant")
    return [{"role": roles[(len(texts) - 1 - at) % 2], "content": text} for at, text in enumerate(texts)]


@pytest.mark.parametrize("others", [0, 2000])
@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Where do I work?", "job"),
        (QUESTION, "nuts"),
        ("芒果", "mango"),
        ("今晚给我推荐一个芒果甜点", "mango"),
        ("виолончели", "cello"),
        ("Где купить виолончель?", "cello"),
        ("커피", "coffee"),
        ("ชาเขียว", "tea"),
        ("शतरंज", "chess"),
    ],
)
def test_the_answer_ranks_first_in_any_script_and_any_size_of_store(question, answer, others):
    assert selected(index_of(*crowd(others), *known()), question)[0] == answer


@pytest.mark.parametrize(
    "state", ["set a timer for ten minutes", "Поставь таймер на десять минут", "", [], {}, " \n"]
)
def test_an_unrelated_or_empty_state_selects_nothing(state):
    assert selected(index_of(*known()), state) == []


@pytest.mark.parametrize(
    "state",
    [
        chat(*[DOG_TALK] * 20, QUESTION),
        chat(DOG_TALK, "Poor dog.", [{"type": "image_url"}, {"type": "text", "text": QUESTION}]),
        [*chat(DOG_TALK, "Poor dog.", QUESTION), {"role": "tool", "content": DOG_TALK}],
        {"messages": chat(DOG_TALK, "Poor dog.", QUESTION), "user_id": "ilse"},
        {"query": QUESTION, "history": chat(DOG_TALK)},
        f"User: {DOG_TALK}\nAssistant: Poor dog.\n" * 10_000 + f"User: {QUESTION}",
        f"Ilse: {DOG_TALK}\nNoor: Poor dog.\n" * 50 + f"Ilse: {QUESTION}",
        f"{FILLER * 10_000}{QUESTION} Thanks a lot!",
        f"{QUESTION} {FILLER * 10_000}",
        f"Suggest a snack to eat.\n{FILLER * 100}",
    ],
    ids=range(10),
)
def test_the_latest_request_dominates(state):
    found = selected(index_of(*known()), state)
    assert found[0] == "nuts"
    assert "dog" not in found


@pytest.mark.parametrize("latest", ["Yes please, tell me more", "How can I calm him?", "Any ideas?"])
def test_earlier_turns_help_an_elliptical_one(latest):
    assert selected(index_of(*known()), chat(DOG_TALK, "Shall I help?", latest))[0] == "dog"


def test_the_end_of_a_long_text_is_found_and_its_passages_hide_no_other_item():
    index = index_of(entry("long", FILLER * 105 + "The spare key is under the flowerpot."), *known())
    assert selected(index, "Where do I hide my keys?")[0] == "long"
    assert len(index.search(build_query(encoder(), FILLER), 12, now=NOW)) == 12
    assert len(index.nearest(features(FILLER), 3)) == 3


def test_an_answer_is_found_through_the_question_before_it_in_its_own_source():
    question, answer = "Noor: What did you name the new puppy?", "Ilse: Waffles, after much debate."
    index = index_of(
        entry("answer", answer, 9, source="chat"),
        entry("elsewhere", answer, 5, source="other chat"),
        entry("question", question, 4, source="chat"),
    )
    query = build_query(encoder(), "What is the name of Ilse's puppy?")
    context = {hit.id: hit.parts.context for hit in index.search(query, 3, now=NOW)}
    assert context["answer"] > context["elsewhere"] == 0
    index.remove(["question"])
    assert [hit.parts.context for hit in index.search(query, 3, now=NOW)] == [0, 0]


@pytest.mark.parametrize(("when", "days_ago"), [("yesterday", 1), ("in March", 95), ("on 2024-06-18", 365)])
def test_a_date_in_the_question_prefers_items_from_then(when, days_ago):
    index = index_of(*(entry(str(age), "We ate ramen.", time=NOW - age * DAY) for age in (1, 30, 95, 365)))
    assert selected(index, f"What did we eat {when}?")[0] == str(days_ago)


@pytest.mark.parametrize(
    ("text", "start", "days"),
    [
        ("on 7 May, 2023", "2023-05-07", 1),
        ("by October 13th 2023", "2023-10-13", 1),
        ("in Feb 2024", "2024-02-01", 29),
        ("last December", "2024-12-01", 31),
        ("during 2022", "2022-01-01", 365),
        ("last Monday", "2025-06-16", 1),
        ("three days ago", "2025-06-15", 1),
    ],
)
def test_periods(text, start, days):
    first = datetime.fromisoformat(start).replace(tzinfo=UTC).timestamp()
    assert period(text, NOW) == (first, first + days * DAY)


def test_words_that_only_look_like_dates_name_no_period():
    assert period("May I march in with 2000 marbles?", NOW) is None


def test_labels_and_expiry_filter_before_the_shortlist():
    index = index_of(
        *crowd(2000),
        entry("both", FACTS["dog"], labels=("a", "b"), expires=NOW + 1),
        entry("one", FACTS["dog"], labels=("a",)),
        entry("expired", FACTS["dog"], labels=("a", "b"), expires=NOW),
    )
    query = build_query(encoder(), "Was the invoice paid?")
    assert [hit.id for hit in index.search(query, 5, now=NOW, labels=["a", "b"])] == ["both"]
    assert index.search(query, 5, now=NOW, labels=["unknown"]) == []


def test_a_good_match_scores_about_the_same_in_a_tiny_store_and_a_large_one():
    query = build_query(encoder(), "Which composer do I like?")
    fact = entry("music", FACTS["music"])
    tiny, large = (index_of(fact, *crowd(size)).search(query, 1, now=NOW)[0] for size in (0, 3000))
    assert large.score == pytest.approx(tiny.score, abs=0.05)


def test_the_nearest_item_to_a_correction_is_the_stale_fact():
    index = index_of(*crowd(2000), *known())
    assert index.nearest(features("I left Oxbow for a bank."), 3)[0][0] == "job"
    assert index.nearest(features(FACTS["dog"]), 1) == [("dog", pytest.approx(1))]
    assert Index().nearest(features(FACTS["dog"]), 1) == []


@pytest.mark.parametrize("seed", range(5))
def test_any_history_of_writes_ranks_as_a_fresh_index_does(seed):
    rng, index, held = random.Random(seed), Index(), {}
    for order in rng.sample(range(200), 200):
        id = str(rng.randrange(25))
        if rng.random() < 0.3:
            index.remove([id, "unknown"])
            held.pop(id, None)
        else:
            held[id] = entry(id, rng.choice([*FACTS.values()]), order, source=rng.choice(["", "a", "b"]))
            index.put([held[id]])
    query = build_query(encoder(), "Does Rufus eat peanuts?")
    scores, fresh = (
        {hit.id: hit.score for hit in each.search(query, 99, now=NOW)}
        for each in (index, index_of(*held.values()))
    )
    assert len(index) == len(held)
    assert scores == pytest.approx(fresh, abs=1e-4)


def test_removing_leaves_nothing_of_an_item():
    index = index_of(entry("secret", FACTS["nuts"], 3, source="diary", labels=("health",)))
    index.remove(["secret"])
    table = index._table
    assert not any(column.any() for column in (table.vectors, table.signs, table.subjects, table.times))
    assert not any(
        [*table.word_signs, table.rows_of, table._postings, table._sequences, *map(any, table.rows)]
    )


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.text(max_size=60), st.recursive(st.text() | st.none() | st.integers(), st.lists, max_leaves=4))
def test_any_text_and_state_give_scores_from_zero_to_one(text, state):
    hits = index_of(entry("any", text), *known()).search(build_query(encoder(), [text, state]), 20, now=NOW)
    assert all(0 <= number <= 1.001 for hit in hits for number in (hit.score, *hit.parts))


def test_only_the_users_words_count_as_theirs():
    messages = [
        {"role": "system", "content": "You live in Oslo."},
        {"role": "user", "content": [{"type": "tool_result", "content": "Rain."}, {"text": "Hi. I moved."}]},
        {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "look"}}]},
        {"type": "function_call_output", "output": "Sun."},
        {"type": "ai", "content": "To Rome?"},
    ]

    def user_sentences(state):
        turns = [turn for turn in spoken_turns(state) if turn.role == "user"]
        return [sentence for turn in reversed(turns) for sentence in split_sentences(turn.text)]

    assert user_sentences(messages) == user_sentences({"messages": messages}) == ["Hi.", "I moved."]
    assert user_sentences("User: Hi.\nAssistant: To Rome?\nOr Bern?\nuser: No.") == ["Hi.", "No."]
    assert user_sentences({"tool_output": "I moved.", "message": "To Bern."}) == ["To Bern."]
    assert state_text(messages) == "You live in Oslo.\nHi. I moved.\nTo Rome?"
    assert content_text(None) == ""


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Okafor charges 3.50 a visit, e.g. on Mondays.", "So do I.", "Is that fair?"],
        ["We meet J. Doe at 5 p.m. on Friday.", 'He said "no."', "it was plan etc. and more"],
        ["我搬家了。", "现在住在上海！", "你呢"],
    ],
)
def test_sentences_are_verbatim(sentences):
    assert split_sentences((" " if sentences[0].isascii() else "").join(sentences)) == sentences
