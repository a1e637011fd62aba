import json

from memories import services
from memories.judges.base import Relation
from memories.models import Memory, Review
from memories.services.gates.neighbours import act_on
from memories.services.store.change import changing
from memories.services.store.grounds import Grounds

HTMX = {"HX-Request": "true"}


def store(access, text, user_id="ilse", **options):
    return services.remember(access, text, user_id=user_id, force=True, **options).memory


def now(fact):
    return Memory.objects.get(id=fact.id)


def post(client, url, **fields):
    return client.post(url, fields, headers=HTMX)


def toast(response):
    assert response.status_code < 300, response.content
    return json.loads(response["HX-Trigger"])["toast"]


def act(client, do, *facts, url="/facts/act/", **fields):
    return post(client, url, do=do, ids=[fact.id for fact in facts], **fields)


def undo(client, response):
    return post(client, toast(response)["undo"])


def start_run(client, **fields):
    return post(client, "/compaction/start/", user_id="ilse", **fields)["HX-Redirect"].partition("?")[0]


def listed(client, **query):
    return [fact.text for fact in client.get("/facts/", query).context["listing"].page.items]


def doubt(access, old, new, supersedes=0.45, restates=0.0):
    """Two facts, and what the gates do when a judge gives these scores to the pair."""
    facts = store(access, old), store(access, new)
    with changing(access, ["ilse"]) as change:
        older, newer = change.by_id(fact.id for fact in facts).values()
        act_on(change, older, newer, Relation(supersedes, restates), cause=newer.digest, judge="test")
    return facts


def scored(access, text, durability):
    """A fact as the write gate leaves it when a judge gives it this score."""
    fact = store(access, text)
    with changing(access, ["ilse"]) as change:
        (memory,) = change.by_id([fact.id]).values()
        change.assign(memory, durability=durability, status="active" if durability >= 0.6 else "rejected")
        if 0.3 <= durability < 0.6:
            change.queue(
                memory, Review.Kind.BORDERLINE, Grounds("Narrowly rejected.", durability, 0.6, "test")
            )
    return fact
