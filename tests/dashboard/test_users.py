"""The list of users, one user's page, and erasing by every door."""

import httpx
import pytest

from jevmemory_site.wsgi import application
from memories import services
from memories.models import ApiKey, Owner
from tests.dashboard.support import post, store
from tests.dashboard.test_personal import Person
from tests.support.agent import ok, refusal
from tests.support.browser import client_of, member
from tests.support.storage import stored_anywhere

HELLO = [{"role": "user", "content": "Hello"}]


def test_the_list_counts_searches_and_pages(access, agent, operator):
    store(access, "Answer briefly.", kind="rule")
    store(access, "I am allergic to peanuts.", kind="safety")
    ok(agent.post("/conversations/chat/messages", user_id="ilse", messages=HELLO, capture=False))
    Owner.objects.bulk_create(Owner(space=access.space, user_id=f"<i>{n:02}") for n in range(60))

    def listed(**query):
        return operator.get("/users/", query).context["page"].items

    ilse = listed()[0]
    assert (ilse.owner.active_count, ilse.rules, ilse.safety, ilse.conversations) == (2, 1, 1, 1)
    assert len({row.owner.user_id for page in (1, 2) for row in listed(page=page)}) == 61
    assert [row.owner.user_id for row in listed(q="LS ")] == ["ilse"]
    assert "<i>0" not in operator.get("/users/").text


def test_a_users_page_says_what_is_believed_about_them(access, agent, operator):
    store(access, "Peanuts.", lead_in="Any allergies?", kind="safety")
    store(access, "Use tabs.", kind="rule", scope="atlas", speaker="Ilse")
    store(access, "Leeds", key="city", kind="fact")
    store(access, "York", key="city", kind="fact")
    store(access, "The word is zanzibar.", user_id="noor", kind="rule", scope="zanzibar")
    ok(agent.post("/conversations/chat/messages", user_id="ilse", messages=HELLO, title="Hi", capture=False))

    response = operator.get("/users/", {"user": "ilse"})

    shown = response.context
    assert [fact.text for name in ("safety", "rules") for fact in shown[name].facts] == [
        "Peanuts.",
        "Use tabs.",
    ]
    assert shown["scopes"] == [("atlas", 1)]
    assert [row.title for row in shown["conversations"]] == ["Hi"]
    events = [
        (e.verdict.action, e.verdict.memory.text, e.successor and e.successor.text)
        for e in shown["page"].items
    ]
    assert ("evicted", "Leeds", "York") in events and events[-1] == ("stored", "Peanuts.", None)
    assert "Any allergies?" in response.text and "zanzibar" not in response.text
    assert 'href="/transfer/export/?space=default&amp;user=ilse"' in response.text
    assert operator.get("/users/", {"user": "nobody"}).status_code == 404


def test_only_an_operator_erases_and_only_the_user_in_focus(access, operator):
    store(access, "I keep bees.")
    viewer = client_of(member(access.space, "viewer", name="odile"))
    assert "/erase/" not in viewer.get("/users/?user=ilse").text
    assert post(viewer, "/erase/?user=ilse").status_code == 403
    assert {post(operator, url).status_code for url in ("/erase/", "/erase/?user=noor")} == {404}
    assert Owner.objects.get().active_count == 1


@pytest.mark.parametrize("door", ["dashboard", "own page", "api", "own key", "mem0", "python"])
def test_erasing_revokes_the_users_keys_and_leaves_their_id_nowhere(access, new_agent, operator, door):
    user_id = "wilhelmina"
    agent, bound, colleague = new_agent(), new_agent(user_id=user_id), new_agent(user_id="noor")
    namesake = new_agent("elsewhere", user_id=user_id)
    ApiKey.objects.filter(space=access.space, user_id=user_id).update(name=f"{user_id}'s phone")
    store(access, "I keep bees.", user_id=user_id)
    assert "revokes the 1 key bound" in operator.get("/users/", {"user": user_id}).text

    match door:
        case "dashboard":
            assert post(operator, f"/erase/?user={user_id}")["HX-Redirect"] == "/users/?space=default"
        case "own page":
            Person(agent, user_id).post("erase/")
        case "api":
            ok(agent.post("/erase", user_id=user_id))
        case "own key":
            ok(bound.post("/erase"))
        case "mem0":
            mem0 = httpx.Client(transport=httpx.WSGITransport(application), headers=agent.http.headers)
            ok(mem0.delete(f"http://localhost/mem0/v2/entities/user/{user_id}/"))
        case "python":
            services.erase(access, user_id)

    assert refusal(bound.get("/whoami")) == (401, "UNAUTHORIZED")
    for other in (agent, colleague, namesake):
        ok(other.get("/whoami"))
    assert user_id not in operator.get("/keys/").text + operator.get("/users/").text
    assert not stored_anywhere("bees") and not stored_anywhere(f"{user_id}'s phone")


def test_a_space_typed_beside_a_user_id_makes_no_second_user(access, operator):
    post(operator, "/keys/create/", name="phone", user_id="sam ")
    post(operator, "/facts/add/", text="I keep bees.", user_id=" sam", force="on")
    assert ApiKey.objects.get().user_id == Owner.objects.get().user_id == "sam"

    store(access, "I keep hens.", user_id="noor ")
    post(operator, "/facts/add/", text="I keep bees.", user_id="noor ", force="on")
    assert Owner.objects.get(user_id="noor ").active_count == 2
    assert "starts or ends with a space" in operator.get("/users/").text
