import re
from urllib.parse import urlencode

import pytest
from django.apps import apps
from django.contrib.admin import site
from django.contrib.auth import get_user_model
from django.urls import reverse

from memories.models import ApiKey, Correction, Memory, Space, Verdict
from memories.models.conversations import Conversation
from memories.models.journal import Activity
from tests.dashboard.support import post, scored
from tests.support.agent import ok
from tests.support.browser import client_of, member
from tests.support.storage import stored_anywhere

FACTS = "/admin/memories/memory/"


def staff(person):
    person.is_staff = True
    person.save()
    return client_of(person)


@pytest.fixture
def admin(access):
    return staff(member(access.space))


def act(client, action, *memories, **form):
    chosen = [memory["id"] for memory in memories]
    return client.post(FACTS, {"action": action, "_selected_action": chosen, **form}, follow=True)


def test_search_and_filters(admin, agent):
    agent.store("Likes <b>tea</b>", tags=["drink"])
    agent.remember("Keeps bees", user_id="noor", pin=True)

    def found(**query):
        return [memory.text for memory in admin.get(FACTS, query).context["cl"].result_list]

    assert found(q="TEA") == found(q="tag:drink") == ["Likes <b>tea</b>"]
    assert found(q="user:noor") == found(pinned__exact=1) == ["Keeps bees"]
    assert found(status__exact="evicted") == found(review="flagged") == []
    assert "<b>tea" not in admin.get(FACTS).text


def test_bulk_actions_go_through_the_services(admin, agent):
    tea, bees = agent.store("Likes tea"), agent.store("Keeps bees")

    act(admin, "pin", tea)
    assert "Skipped 1 fact: The fact is pinned" in act(admin, "evict", tea, bees).text
    assert agent.selected("bees and tea") == ["Likes tea"]
    act(admin, "unpin", tea)
    act(admin, "restore", bees)
    act(admin, "tag", tea, bees, tags="home, old", confirmed=1)
    act(admin, "set_expiry", bees, expires_at="2999-01-01T00:00", confirmed=1)

    assert agent.texts(tag="old") == ["Likes tea", "Keeps bees"]
    assert (agent.memory(tea)["pinned"], agent.memory(bees)["expires_at"]) == (False, "2999-01-01T00:00:00Z")
    assert Verdict.objects.filter(actor="operator:mira").count() == 7


def test_restoring_leaves_junk_rejected_until_it_is_stored_anyway(access, admin, agent):
    junk = {"id": scored(access, "Thanks!", 0.1).id}

    act(admin, "restore", junk)
    assert (agent.memory(junk)["status"], Correction.objects.count()) == ("rejected", 0)
    act(admin, "store", junk)
    assert (agent.memory(junk)["status"], Correction.objects.count()) == ("active", 1)


def test_a_secret_cannot_be_a_tag(admin, agent):
    response = act(admin, "tag", agent.store("Likes tea"), tags="password is plum-Kettle-58", confirmed=1)

    assert "credential" in response.text
    assert not stored_anywhere("plum-Kettle")


def test_forgetting_asks_first_and_can_take_every_match(admin, agent):
    first, _ = agent.store("Takes quetiapine"), agent.store("Takes lamotrigine")

    assert "2 selected" in act(admin, "forget", first, select_across=1).text
    assert Memory.objects.count() == 2
    act(admin, "forget", first, select_across=1, confirmed=1)
    assert not stored_anywhere("quetiapine")
    assert Memory.objects.count() == 0


def test_text_is_read_only_even_for_a_superuser(agent):
    root = staff(get_user_model().objects.create_superuser("root"))
    page = f"{FACTS}{agent.store('Likes tea')['id']}/"

    shown = root.get(f"{page}change/").text
    assert "Forced, so not judged." in shown
    assert "<textarea" not in shown
    assert root.post(f"{page}change/", {"text": "Likes coffee"}).status_code == 403
    assert root.post(f"{page}delete/", {"post": "yes"}).status_code == 403
    assert root.get(f"/admin/memories/space/{Space.objects.get().pk}/change/").status_code == 200


def test_operators_see_only_their_spaces(admin, new_agent):
    other = new_agent("faraway")
    memory = other.store("Keeps bees")
    said = [{"role": "user", "content": "Keeps bees"}]
    ok(other.post("/conversations/bees/messages", user_id="ilse", messages=said))

    for model in apps.get_app_config("memories").get_models():
        if site.is_registered(model):
            rows = reverse(f"admin:memories_{model._meta.model_name}_changelist")
            theirs = model.objects.latest("pk").pk
            for query in ({}, {"space": "faraway"}, {"id": theirs}):
                listed = admin.get(rows, query, follow=True).context["cl"].result_list
                assert theirs not in [row.pk for row in listed]
            assert "faraway" not in admin.get(rows).text
            assert {admin.get(f"{rows}{theirs}/{view}/").url for view in ("change", "history")} == {"/admin/"}
    act(admin, "evict", memory)
    assert other.texts() == ["Keeps bees"]


def test_an_operator_edits_the_settings_of_their_space_but_not_its_name(admin, access):
    form = {"name": "renamed", "write_threshold": 0.7, "evict_threshold": 0.6, "max_sessions": 50}
    admin.post(f"/admin/memories/space/{access.space.pk}/change/", form)

    assert Space.objects.values_list("name", "write_threshold").get() == ("default", 0.7)


def test_a_viewer_changes_nothing(access, agent):
    memory, person = agent.store("Likes tea"), member(access.space, "viewer")
    viewer = staff(person)
    act(viewer, "evict", memory)
    person.memory_memberships.create(space=Space.objects.create(name="own"))
    act(viewer, "evict", memory)

    assert agent.texts() == ["Likes tea"]
    assert viewer.post(f"/admin/memories/space/{access.space.pk}/change/", {}).status_code == 403


def test_the_list_makes_a_fixed_number_of_queries(admin, agent, django_assert_max_num_queries):
    for user in range(30):
        agent.store("Likes tea", user_id=str(user))

    with django_assert_max_num_queries(10):
        admin.get(FACTS)


def test_the_admin_uses_the_throttled_login(client, access):
    assert client.get(FACTS, follow=True).redirect_chain[-1][0] == f"/login/?{urlencode({'next': FACTS})}"


def test_an_operator_without_staff_status_is_told_why_the_admin_is_closed(operator):
    assert "staff status" in operator.get(FACTS, follow=True).text


def confirm(client, asked, **answers):
    """Send the confirmation's form back, as a browser would."""
    form = {"confirmed": 1, **answers}
    for name, value in asked.context["carried"]:
        form.setdefault(name, []).append(value)
    return client.post(f"{asked.request['PATH_INFO']}?{asked.request['QUERY_STRING']}", form, follow=True)


@pytest.mark.parametrize(
    ("action", "left"), [("forget", ["Keeps bees"]), ("pin", ["Likes tea", "Keeps bees"])]
)
def test_selecting_all_leaves_out_what_arrives_while_it_asks(admin, agent, action, left):
    asked = act(admin, action, agent.store("Likes tea"), select_across=1)
    late = agent.store("Keeps bees")
    confirm(admin, asked)
    assert agent.texts() == left
    assert agent.memory(late) == late


def test_it_asks_again_when_a_chosen_fact_has_changed(admin, agent):
    tea, bees = agent.store("Likes tea"), agent.store("Keeps bees")
    asked = act(admin, "forget", tea, bees)
    ok(agent.patch(f"/memories/{tea['id']}", pinned=True))
    again = confirm(admin, asked)
    assert "Things have changed" in again.text and "That includes 1 pinned fact." in again.text
    assert Memory.objects.count() == 2
    confirm(admin, again)
    assert Memory.objects.count() == 0


def test_the_list_and_the_confirmation_name_spaces_users_and_facts(agent, new_agent):
    root = staff(get_user_model().objects.create_superuser("root"))
    tea, _ = agent.store("Likes tea", user_id="42"), new_agent("faraway").store("Keeps bees", user_id="42")
    assert '<td class="field-space nowrap">faraway</td>' in root.get(FACTS, {"q": "user:42"}).text
    form = {"action": "forget", "_selected_action": tea["id"], "select_across": 1}
    asked = root.post(f"{FACTS}?q=user:42", form).text
    for words in ("In the space default: 42 (1)", "In the space faraway: 42 (1)", "Likes tea", "Keeps bees"):
        assert words in asked


def test_names_with_spaces_and_the_new_fields_are_searched_and_filtered(admin, agent):
    agent.store(
        "Likes tea", user_id="Ada Byron", tags=["Hot Drinks"], expires_at="2999-01-01T00:00Z", kind="fact"
    )
    agent.store("Two", lead_in="How many hives?", scope="bee farm", speaker="Noor", kind="event")

    def found(**query):
        return [memory.text for memory in admin.get(FACTS, query).context["cl"].result_list]

    assert found(q='user:"Ada Byron" tea') == found(q='tag:"hot drinks"') == ["Likes tea"]
    assert found(user="Ada Byron") == found(tag="hot drinks") == found(expiry="ahead") == ["Likes tea"]
    assert found(q='scope:"bee farm" speaker:Noor kind:event') == found(scope="bee farm") == ["Two"]
    assert found(speaker="Noor", user="") == found(kind__exact="event") == found(has_lead_in="yes") == ["Two"]
    assert found(user="\0") == []


@pytest.mark.parametrize("field", ["kind", "scope", "speaker", "lead_in"])
def test_each_new_field_is_set_in_the_admin_and_undone_in_the_dashboard(admin, agent, field):
    tea = agent.store("Likes tea", kind="fact")
    confirm(admin, act(admin, f"set_{field}", tea), **{field: "safety"})
    assert list(Memory.objects.active().values_list("text", field)) == [("Likes tea", "safety")]
    post(admin, f"/activity/{Activity.objects.get().pk}/undo/")
    assert list(Memory.objects.values_list("status", field)) == [("active", tea[field] or "")]


def test_a_retention_asks_before_it_deletes(admin, access, agent):
    ok(
        agent.post(
            "/conversations/old/messages", user_id="ilse", messages=[{"role": "user", "content": "Hi"}]
        )
    )
    Conversation.objects.update(updated_at="2020-01-01T00:00Z")
    url = f"/admin/memories/space/{access.space.pk}/change/"
    form = {"write_threshold": 0.6, "evict_threshold": 0.6, "max_sessions": 50, "retention_days": 30}
    asked = admin.post(url, form).text
    assert "This retention deletes 1 conversation." in asked
    assert Space.objects.get().retention_days is None
    admin.post(url, form | {"confirmed": re.search(r'name="confirmed" value="(\w+)"', asked)[1]})
    assert Space.objects.get().retention_days == 30


def test_only_a_superuser_renames_and_deletes_a_space(admin, access, agent, new_agent):
    root, spaces = staff(get_user_model().objects.create_superuser("root")), "/admin/memories/space/"
    agent.store("Takes quetiapine")
    other = new_agent("faraway")
    other.store("Keeps bees")
    form = {"name": "home", "write_threshold": 0.6, "evict_threshold": 0.6, "max_sessions": 50}
    no_members = {"memberships-TOTAL_FORMS": 0, "memberships-INITIAL_FORMS": 0}
    root.post(f"{spaces}{access.space.pk}/change/", form | no_members)
    assert ok(agent.get("/whoami"))["space"] == "home"

    delete = {"action": "delete", "_selected_action": access.space.pk}
    admin.post(spaces, delete | {"confirmed": 1})
    asked = root.post(spaces, delete)
    assert "home goes for good, with 1 fact, 0 conversations, 1 key, 1 membership." in asked.text
    agent.store("Likes tea")
    again = confirm(root, asked)
    assert "Things have changed" in again.text
    confirm(root, again)
    assert (Space.objects.get().name, ApiKey.objects.count(), other.texts()) == ("faraway", 1, ["Keeps bees"])
    assert not stored_anywhere("quetiapine")
