"""Invented chats that show what the gates do. What is kept of them, and how, is the models' own verdict."""

from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from memories.services.base.access import Access
from memories.services.base.inputs import Candidate
from memories.services.conversations.history.appending import append
from memories.services.conversations.inputs import AppendRequest, NewMessage
from memories.services.gates import retrieve, write

AGENT, USER = "assistant", "user"


class Chat(NamedTuple):
    user_id: str
    title: str
    days_ago: int
    said: list[tuple[str, str]]  # by the agent, the user, or a speaker with a name
    scope: str | None = None


# Oldest first.
CHATS = [
    Chat(
        "sample-noor",
        "Dinners for the week",
        40,
        [
            (USER, "Hi! Can you plan five dinners? I'm vegetarian, and I live in Lisbon."),
            (AGENT, "Happily. Do you have any allergies?"),
            (USER, "Yes, peanuts."),
            (AGENT, "Noted. Monday: a bean stew with two cups of stock and a pound of greens."),
            (USER, "Always give me measurements in metric units."),
            (AGENT, "That is 480 ml of stock and 450 g of greens. What is your favourite cuisine?"),
            (USER, "Georgian, especially khachapuri."),
            (AGENT, "Then Friday is khachapuri with a tomato salad."),
            (USER, "Thanks, that's perfect!"),
        ],
    ),
    Chat(
        "sample-teo",
        "Setting up the billing service",
        30,
        [
            (USER, "This service is written in Go. We use Jenkins for continuous integration."),
            (AGENT, "I have added a Jenkinsfile. Shall I deploy it?"),
            (USER, "No. Never deploy to production on a Friday."),
            (AGENT, "Understood. The tests pass, apart from one that timed out."),
            (USER, "ok, run it again"),
        ],
        scope="billing",
    ),
    Chat(
        "sample-teo",
        "A chart for the website",
        21,
        [
            (USER, "The site is written in TypeScript. Add a chart of weekly sign-ups."),
            (AGENT, "Done: growth is green and decline is red."),
            (USER, "I am colour-blind. Never use red and green in charts."),
        ],
        scope="website",
    ),
    Chat(
        "sample-noor",
        "A trip to a conference",
        18,
        [
            (USER, "I work as a backend engineer at a shipping company. Find me a flight to Oslo."),
            (AGENT, "Which seat do you usually prefer on flights?"),
            (USER, "The aisle."),
            (AGENT, "Booked. It lands at 14:10, so you have the afternoon free."),
            (USER, "Good, I need a present. My daughter Lina loves astronomy."),
        ],
    ),
    Chat(
        "sample-flat",
        "Who cooks on Sunday?",
        9,
        [
            ("Amara", "I can cook this week. I'm vegan, so no cheese on mine."),
            ("Jonas", "Fine by me. I'm allergic to shellfish."),
            (AGENT, "A mushroom risotto would suit you both. Shall I order the shopping for Saturday?"),
            ("Amara", "Make it Friday. I work at the hospital every Saturday."),
            ("Jonas", "sounds good"),
        ],
    ),
    Chat(
        "sample-teo",
        "A failing build",
        4,
        [
            (USER, "The build is red again right now."),
            (AGENT, "Shall I look at the Jenkins log?"),
            (USER, "We switched from Jenkins to GitHub Actions."),
        ],
        scope="billing",
    ),
    Chat(
        "sample-noor",
        "A running route",
        2,
        [
            (USER, "I run three mornings a week. Suggest a new route?"),
            (AGENT, "Try the riverside from Cais do Sodré to Belém."),
            (USER, "I no longer live in Lisbon, I moved to Rotterdam."),
            (AGENT, "Then try the loop around the Kralingse Plas."),
            (USER, "Maybe tomorrow, I'm a bit tired today."),
        ],
    ),
]
# What an application would store itself, from its settings page.
SETTINGS = [
    Candidate(user_id="sample-noor", text="My name is Noor Haddad.", key="name", pin=True),
    Candidate(user_id="sample-noor", text="My budget for hotels is 180 euros a night.", key="hotel-budget"),
]
TURNS = [
    ("sample-teo", "Set up CI for the new service"),
    ("sample-flat", "What shall we cook tonight?"),
    ("sample-noor", "Book me a flight and a hotel for the conference"),
    ("sample-noor", "Where should we go for dinner tonight?"),
]


def load_samples(access: Access) -> int:
    """Return how many facts the write gate stored."""
    stored = sum(result.stored for result in write.remember_many(access, SETTINGS).results)
    for number, chat in enumerate(CHATS, 1):
        captured = append(access, f"sample-{number}", _request(chat)).captured
        stored += sum(capture.outcome == "stored" for capture in captured)
    for user_id, turn in TURNS:
        retrieve.select(access, turn, user_id=user_id, token_budget=120)
    return stored


def _request(chat: Chat) -> AppendRequest:
    began = timezone.now() - timedelta(days=chat.days_ago)
    messages = [
        NewMessage(
            id=str(at),  # so that loading them twice adds nothing
            role="assistant" if who == AGENT else "user",
            name=None if who in (AGENT, USER) else who,
            content=text,
            timestamp=began + timedelta(minutes=at),
        )
        for at, (who, text) in enumerate(chat.said)
    ]
    return AppendRequest(
        user_id=chat.user_id, title=chat.title, scope=chat.scope, messages=messages, capture=True
    )
