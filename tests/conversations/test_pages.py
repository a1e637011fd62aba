import pytest
from django.contrib.auth import get_user_model
from django.urls import reverse
from playwright.sync_api import expect

from memories.models.conversations import Conversation
from tests.conversations.chat import Chat, assistant, calling, result, small_talk, user
from tests.support.background import run_due_jobs
from tests.support.browser import assert_accessible, client_of, member

FACT = "I am allergic to <b>sesame</b>."


@pytest.fixture
def filled(agent, chat, judge):
    agent.store("Ilse", key="name")
    Chat(agent, "ferries").append(user("The night ferry to Harwich leaves at ten."))
    chat.append(user(f"{FACT} Is it raining?"), calling("a"), result("a"), assistant("No."), capture=True)
    chat.append(*small_talk(8), title="A long walk", token_threshold=120)
    run_due_jobs()
    return Conversation.objects.get(public_id="walk")


def test_an_operator_reads_previews_and_deletes_a_conversation(filled, tab):
    tab.goto("/conversations/?q=long")
    expect(tab.locator("tbody tr")).to_have_count(1)
    assert_accessible(tab)
    tab.get_by_role("link", name="A long walk").click()
    expect(
        tab.locator(".transcript > li").first.get_by_role("link", name=f"remembered {FACT}")
    ).to_be_visible()
    expect(tab.locator(".transcript > li").nth(filled.summarised_count)).to_contain_text("The summary covers")
    assert_accessible(tab)

    tab.keyboard.press("c")
    expect(tab.get_by_label("Working memory")).to_contain_text("Ilse")
    tab.get_by_label("The next turn").fill("When does the ferry leave?")
    tab.keyboard.press("Enter")
    expect(tab.get_by_label("Semantic recall")).to_contain_text("Harwich")
    expect(tab.get_by_label("Summary and recent turns")).to_contain_text("Parcel 7 left the depot.")
    assert_accessible(tab)

    tab.get_by_role("button", name="Delete").click()
    tab.get_by_role("button", name="Yes, go ahead").click()
    expect(tab.locator("tbody tr")).to_have_count(1)
    assert [conversation.public_id for conversation in Conversation.objects.all()] == ["ferries"]


def test_a_viewer_previews_but_cannot_delete_and_another_space_sees_nothing(filled, access):
    viewer = client_of(member(access.space, "viewer"))
    outsider = client_of(member(access.to_space("other").space, name="otto"))
    transcript, layers, delete = (
        reverse(f"memories:{name}", args=[filled.pk])
        for name in ("conversation", "conversation_layers", "delete_conversation")
    )

    def statuses(client):
        return [r.status_code for r in (client.get(transcript), client.post(layers), client.post(delete))]

    assert (statuses(viewer), statuses(outsider)) == ([200, 200, 403], [404, 404, 404])
    assert "A long walk" not in outsider.get(reverse("memories:conversations")).text


def test_the_admin_shows_a_spaces_own_conversations_and_deletes_through_the_service(filled, access, agent):
    people = [member(access.space), member(access.to_space("other").space, name="otto")]
    get_user_model().objects.update(is_staff=True)
    staff, outsider = map(client_of, people)
    listing = reverse("admin:memories_conversation_changelist")
    messages = f"{reverse('admin:memories_message_changelist')}?conversation={filled.pk}"

    assert messages in staff.get(reverse("admin:memories_conversation_change", args=[filled.pk])).text
    assert "sesame" in staff.get(messages).text and "Harwich" not in staff.get(messages).text
    assert "sesame" not in outsider.get(messages).text and "A long walk" not in outsider.get(listing).text
    staff.post(listing, {"action": "delete", "_selected_action": filled.pk, "confirmed": "yes"})
    assert agent.texts(status="all") == ["Ilse", FACT]
    assert "A long walk" not in staff.get(listing).text
