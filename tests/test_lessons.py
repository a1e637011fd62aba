import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memories.encoder import load_encoder
from memories.judges.lessons import Lesson, Lessons
from memories.services.base.runtime import get_encoder
from tests.support.models import HUB_ENCODER

THRESHOLD = 0.6
PARKING = [
    "I always park on level three of the multi-storey.",
    "My parking space at work is number 41.",
    "We park the van behind the bakery.",
    "User has a resident's parking permit for zone C.",
    "I leave the car in the station car park on weekdays.",
]
NEW_PARKING = "Our reserved parking bay is next to the lifts."
PRINTER = [
    "The printer is out of toner.",
    "Printer on floor two just jammed.",
    "The copier is showing a paper error.",
    "Label printer is offline right now.",
    "The print queue is stuck again.",
]
NEW_PRINTER = "The office printer has run out of paper."


def taught(examples):
    return Lessons(examples, get_encoder())


def lessons_from(texts, durable, first_id=1):
    return [Lesson(number, text, durable) for number, text in enumerate(texts, first_id)]


@pytest.fixture(scope="module")
def lessons():
    return taught(lessons_from(PARKING, False) + lessons_from(PRINTER, True, first_id=6))


def test_without_corrections_the_score_stands():
    assert taught([]).adjust(NEW_PARKING, 0.93, THRESHOLD) == (0.93, ())


def test_five_rejections_refuse_a_new_fact_of_their_kind_and_are_named(lessons):
    score, lesson_ids = lessons.adjust(NEW_PARKING, 0.99, THRESHOLD)
    assert score < THRESHOLD
    assert lesson_ids
    assert set(lesson_ids) <= {1, 2, 3, 4, 5}


def test_five_texts_stored_anyway_admit_a_new_one_of_their_kind(lessons):
    score, lesson_ids = lessons.adjust(NEW_PRINTER, 0.01, THRESHOLD)
    assert score >= THRESHOLD
    assert lesson_ids
    assert set(lesson_ids) <= {6, 7, 8, 9, 10}


@pytest.mark.parametrize(("text", "score"), [("I am allergic to penicillin.", 0.98), ("Thanks, bye!", 0.02)])
def test_other_kinds_are_left_alone(lessons, text, score):
    assert lessons.adjust(text, score, THRESHOLD) == (score, ())


def test_corrections_that_agree_with_the_judge_are_not_named(lessons):
    assert lessons.adjust(NEW_PARKING, 0.3, THRESHOLD) == (0.3, ())


def test_one_correction_covers_its_paraphrase_but_not_its_kind():
    lessons = taught([Lesson(1, PARKING[1], False)])
    assert lessons.adjust("At work my parking space is number 41", 0.9, THRESHOLD).lesson_ids == (1,)
    assert lessons.adjust(PARKING[4], 0.9, THRESHOLD).lesson_ids == ()


def test_an_exception_holds_against_its_kind():
    lessons = taught([*lessons_from(PARKING, False), Lesson(6, NEW_PARKING, True)])
    assert lessons.adjust(NEW_PARKING, 0.9, THRESHOLD) == (0.9, ())


def test_the_later_of_two_corrections_on_one_text_counts():
    lessons = taught([Lesson(2, NEW_PRINTER, True), Lesson(1, NEW_PRINTER, False)])
    assert lessons.adjust(NEW_PRINTER, 0.1, THRESHOLD).lesson_ids == (2,)


def test_corrections_in_another_language_do_not_refuse_the_whole_language():
    lessons = taught(lessons_from(["Я играю на виолончели", "Я живу в Казани", "У меня двое детей"], False))
    assert lessons.adjust("У меня аллергия на орехи", 0.9, THRESHOLD) == (0.9, ())


def test_corrections_work_with_another_embedding_model():
    encoder = load_encoder(HUB_ENCODER)
    lessons = Lessons(lessons_from(PARKING, False), encoder)
    assert lessons.adjust(NEW_PARKING, 0.99, THRESHOLD).score < THRESHOLD
    assert lessons.adjust("I am allergic to penicillin.", 0.99, THRESHOLD).score == 0.99


@settings(max_examples=40)
@given(st.sampled_from([NEW_PARKING, NEW_PRINTER]) | st.text(), st.floats(0, 1), st.floats(0, 1))
def test_corrections_are_named_exactly_when_the_verdict_changes(lessons, text, score, threshold):
    adjusted = lessons.adjust(text, score, threshold)
    assert 0 <= adjusted.score <= 1
    assert bool(adjusted.lesson_ids) == ((adjusted.score >= threshold) != (score >= threshold))
    assert adjusted.lesson_ids or adjusted.score == score


def test_rejected_likes_in_food_leave_a_diet_and_other_favourites_alone():
    likes = ["I love olives.", "I like dark chocolate.", "I'm fond of ramen.", "I like figs.", "I love brie."]
    lessons = taught(lessons_from(likes, False))
    assert lessons.adjust("I like tacos.", 0.99, THRESHOLD).score < THRESHOLD
    for text in ("I am vegetarian.", "My favourite colour is green.", "I am allergic to peanuts."):
        assert lessons.adjust(text, 0.99, THRESHOLD) == (0.99, ())


def test_a_correction_in_another_language_is_followed():
    text = "Vielen Dank, das war es für heute."
    assert taught([Lesson(1, text, False)]).adjust(text, 0.9, THRESHOLD).score < THRESHOLD
