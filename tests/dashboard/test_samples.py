from memories.models import Memory
from memories.models.conversations import Message
from tests.dashboard.support import post
from tests.support.background import run_due_jobs


def test_the_sample_chats_show_lead_ins_speakers_kinds_scopes_and_a_change(operator):
    post(operator, "/samples/")
    run_due_jobs()

    facts = Memory.objects.active()
    assert facts.exclude(lead_in="").exists()
    assert set(facts.values_list("speaker", flat=True)) == {"", "Amara", "Jonas"}
    assert set(facts.values_list("kind", flat=True)) >= {"fact", "rule", "safety"}
    assert set(facts.values_list("scope", flat=True)) == {"", "billing", "website"}
    assert Memory.objects.filter(status="evicted", superseded_by__isnull=False).exists()

    before = Memory.objects.count(), Message.objects.count()
    post(operator, "/samples/")
    assert (Memory.objects.count(), Message.objects.count()) == before
