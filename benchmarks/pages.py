"""How long each dashboard page takes to render, and how many queries it makes.

python -m benchmarks.pages [--facts 100 10000 100000] [--users 10000]

One user holds all the facts. A twentieth each are evicted, rejected and flagged for review, and there is a
trace for every tenth. Half have a scope, and a fiftieth each are rules and safety facts. The other users
have a conversation each.

Pages are called in this process, through the whole middleware stack, with warm caches.
"""

import argparse
import random
from typing import Any

from django.db.models import CharField, F, Value
from django.db.models.functions import Cast, Concat

from benchmarks.support import median_ms, print_table, seed_facts, serving, use_data_of

USER = "ilse"
REPEATS = 5
TURN = {"state": "Where should we go for dinner?", "user_id": USER, "token_budget": 400}


def add_history(space: str) -> None:
    """Give the seeded facts the mix of statuses, scores, cases and traces that a used store has."""
    from memories.models import Memory, Owner, Review
    from memories.models.activity import Trace

    owner, scores = Owner.objects.get(space__name=space, user_id=USER), random.Random(0)
    facts = Memory.objects.filter(owner=owner).alias(lot=F("position") % 20)
    facts.update(eviction_score=1 - F("durability"))
    gone = facts.filter(lot=1).update(status="evicted", eviction_score=F("durability"))
    gone += facts.filter(lot=2).update(status="rejected", durability=1 - F("durability"))
    facts.filter(lot=3).update(review="Seeded.")
    facts.filter(position=4).update(pinned=True)
    Owner.objects.filter(pk=owner.pk).update(active_count=F("active_count") - gone)
    older, newer = (list(facts.filter(lot=lot).values_list("id", flat=True)) for lot in (3, 5))
    Review.objects.bulk_create(
        Review(
            space=owner.space,
            kind="stale",
            memory_id=old,
            other_id=new,
            score=scores.uniform(0.3, 0.6),
            threshold=0.6,
        )
        for old, new in zip(older, newer, strict=False)
    )
    selected = " ".join(f"{id_}:0.5" for id_ in newer[:20])
    Trace.objects.bulk_create(
        Trace(
            space=owner.space,
            owner=owner,
            state=TURN["state"],
            selected=selected,
            dropped=0,
            prompt_tokens=300,
            ms=2,
        )
        for _ in range(2 * len(older))
    )


def add_users(space: str, count: int) -> None:
    from memories.models import Memory, Owner
    from memories.models.conversations import Conversation

    owner = Owner.objects.get(space__name=space, user_id=USER)
    facts = Memory.objects.filter(owner=owner).alias(lot=F("position") % 50)
    facts.update(kind="fact")
    facts.filter(lot=0).update(kind="rule")
    facts.filter(lot=7).update(kind="safety")
    facts.filter(lot__gte=25).update(scope=Concat(Value("project-"), Cast(F("position") % 50, CharField())))
    others = Owner.objects.bulk_create(Owner(space=owner.space, user_id=f"user{n}") for n in range(count - 1))
    Conversation.objects.bulk_create(
        Conversation(space=owner.space, owner=other, public_id="chat") for other in others
    )


def add_activity(space: str) -> str:
    """A page of actions. Every tenth reached every user, and the last changed every fact."""
    from memories.models import Memory, Owner
    from memories.models.journal import Activity, Effect

    owners, facts = Owner.objects.filter(space__name=space), Memory.objects.filter(space__name=space)
    facts.alias(lot=F("position") % 10).filter(lot=6).update(speaker="Noor", lead_in="And you?")
    for number in range(60):
        activity = Activity.objects.create(space=owners[0].space, actor="operator:mira", summary="Tagged.")
        activity.owners.add(*(owners if number % 10 == 9 else owners[:1]))
    Effect.objects.bulk_create(
        Effect(activity=activity, memory_id=id_, before={"tags": []}, after={"tags": ["old"]})
        for id_ in facts.values_list("id", flat=True)
    )
    return str(activity.pk)


def link_token(space: str) -> str:
    from memories.services.base.access import Access
    from memories.services.base.keys import KeyRequest, authenticate, create_key
    from memories.services.base.personal_links import create_token

    key = create_key(Access.to_space(space), KeyRequest(name="links"))
    return create_token(authenticate(key), user_id=USER).value


def measure(space: str) -> dict[str, str]:
    from django.contrib.auth import get_user_model
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from memories.models import Memory

    client = Client(headers={"Host": "localhost"})
    client.force_login(get_user_model().objects.get(is_superuser=True))
    fact = Memory.objects.filter(space__name=space, status="active").values_list("id", flat=True)[0]
    activity = add_activity(space)

    def cost(path: str, form: dict[str, Any] | None = None) -> str:
        def call(_: object = None) -> None:
            url = f"{path}{'&' if '?' in path else '?'}space={space}"
            assert (client.post(url, form) if form else client.get(url)).status_code == 200, url

        with CaptureQueriesContext(connection) as queries:
            call()
            count = len(queries)
        return f"{median_ms(call, range(REPEATS)):.0f} ms, {count} queries"

    paths = {
        "Overview": "/",
        "Overview, one user": f"/?user={USER}",
        "Users": "/users/",
        "Users, searched": "/users/?q=user9",
        "Users, page 100": "/users/?page=100",
        "One user": f"/users/?user={USER}",
        "Facts": "/facts/",
        "Facts, every status, one user": f"/facts/?status=all&user={USER}",
        "Facts, by durability": f"/facts/?sort=-durability&user={USER}",
        "Facts, every status, by eviction score": "/facts/?sort=eviction&status=all",
        "Facts, page 1,000": "/facts/?page=1000",
        "Facts, pinned": "/facts/?only=pinned",
        "Facts, flagged": "/facts/?only=flagged",
        "Facts, by tag": "/facts/?tag=food",
        "Facts, by kind": "/facts/?kind=fact",
        "Facts, by scope, one user": f"/facts/?scope=project-30&user={USER}",
        "Facts, by speaker": "/facts/?speaker=Noor",
        "Facts, with a lead-in": "/facts/?only=lead-in",
        "Facts, a histogram's bar": "/facts/?status=all&score=durability&low=0.95&high=1",
        "Search, a common word": "/facts/?q=user",
        "Search, a rare word": "/facts/?q=saxophone",
        "Search, no match": "/facts/?q=zzyzx&status=all",
        "Search by meaning": "/facts/?q=music&by=meaning",
        "One fact": f"/facts/{fact}/",
        "Its neighbours": f"/facts/{fact}/neighbours/",
        "Review": "/review/",
        "Review, one user": f"/review/?user={USER}",
        "Traces": "/traces/",
        "Traces, searched": "/traces/?q=zzyzx",
        "Traces, in a period": "/traces/?since=2020-01-01T00:00",
        "Activity": "/activity/",
        "Activity, one user": f"/activity/?user={USER}",
        "One action's facts": f"/activity/{activity}/",
        "Compaction": "/compaction/",
        "Thresholds": "/thresholds/",
        "A threshold's flips": "/thresholds/flips/?score=durability&value=1",
        "Corrections": "/corrections/",
        "Keys": "/keys/",
    }
    own = {"token": link_token(space)}
    return {name: cost(path) for name, path in paths.items()} | {
        "Preview": cost("/preview/fit/", TURN),
        "A person's own page": cost("/me/facts/", own),
        "A person's own page, searched": cost("/me/facts/", own | {"q": "user"}),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, nargs="+", default=[100, 10_000, 100_000])
    parser.add_argument("--users", type=int, default=10_000)
    options = parser.parse_args()
    sizes = options.facts
    with serving() as server:
        use_data_of(server)
        columns = []
        for size in sizes:
            seed_facts(USER, size, f"of-{size}")
            add_history(f"of-{size}")
            add_users(f"of-{size}", options.users)
            columns.append(measure(f"of-{size}"))
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table(["Page", *(f"{size:,} facts" for size in sizes)], rows)


if __name__ == "__main__":
    main()
