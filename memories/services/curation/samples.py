"""Invented facts that show what the gates do. Nothing is forced: the verdicts are the judge's own."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from memories.services.base.access import Access
from memories.services.base.inputs import Candidate
from memories.services.gates import retrieve, write

# What each user said, oldest first, with any options.
SAID: dict[str, list[tuple[str, dict[str, Any]]]] = {
    "sample-noor": [
        ("I am severely allergic to peanuts.", {"pin": True, "tags": ["health"]}),
        ("My name is Noor Haddad.", {"key": "name"}),
        ("I live in Lisbon.", {"tags": ["home"]}),
        ("I work as a backend engineer at a shipping company.", {"tags": ["work"]}),
        ("Thanks, that's perfect!", {}),
        ("I am vegetarian.", {"tags": ["food"]}),
        ("My favourite cuisine is Georgian, especially khachapuri.", {"tags": ["food"]}),
        ("I prefer aisle seats on long flights.", {"tags": ["travel"]}),
        ("Can you make that a bit shorter?", {}),
        ("My daughter Lina is seven and loves astronomy.", {"tags": ["family"]}),
        ("I drive a 2016 Skoda Octavia.", {}),
        ("I run three mornings a week, usually by the river.", {"tags": ["health"]}),
        ("I drink two espressos every morning.", {"tags": ["food"]}),
        ("I'm a bit tired today.", {}),
        ("Always give me measurements in metric units.", {}),
        ("I don't eat meat.", {"tags": ["food"]}),
        ("I might try pottery at some point.", {}),
        ("My budget for hotels is 140 euros a night.", {"key": "hotel-budget", "tags": ["travel"]}),
        ("I no longer live in Lisbon, I moved to Rotterdam.", {"tags": ["home"]}),
        ("I have been learning Dutch since the move.", {}),
        ("I've been cutting down on coffee lately.", {"tags": ["food"]}),
        ("I mostly get around by bike these days.", {}),
        ("My budget for hotels is 180 euros a night.", {"key": "hotel-budget", "tags": ["travel"]}),
        ("I'm waiting for a parcel this afternoon.", {}),
    ],
    "sample-teo": [
        ("Never deploy to production on a Friday.", {"pin": True, "tags": ["work"]}),
        ("I use Neovim as my editor.", {"tags": ["tools"]}),
        ("Our team's services are written in Go.", {"tags": ["work"]}),
        ("We use Jenkins for continuous integration.", {"tags": ["tools"]}),
        ("ok, run it again", {}),
        ("I prefer small pull requests with one reviewer.", {"tags": ["work"]}),
        ("I am colour-blind, so avoid red and green in charts.", {}),
        ("The build is red again right now.", {}),
        ("We switched from Jenkins to GitHub Actions.", {"tags": ["tools"]}),
        ("I work from Valparaíso, in Chile's time zone.", {}),
    ],
}
TURNS = [
    ("sample-teo", "Set up CI for the new service"),
    ("sample-noor", "Book me a flight and a hotel for the conference"),
    ("sample-noor", "What is a good birthday present for my daughter?"),
    ("sample-noor", "Where should we go for dinner tonight?"),
]


def load_samples(access: Access) -> int:
    """Return how many facts the write gate stored."""
    now = timezone.now()
    candidates = [
        Candidate(
            user_id=user_id, text=text, source="sample", occurred_at=now - timedelta(days=age), **options
        )
        for user_id, said in SAID.items()
        for age, (text, options) in zip(range(len(said), 0, -1), said, strict=True)
    ]
    results = write.remember_many(access, candidates).results
    for user_id, turn in TURNS:
        retrieve.select(access, turn, user_id=user_id, token_budget=120)
    return sum(result.stored for result in results)
