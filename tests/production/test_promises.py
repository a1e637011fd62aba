"""The five promises, checked against a simple model after every step of random sequences of calls."""

from dataclasses import dataclass
from itertools import count
from uuid import uuid4

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from memories.models import Verdict
from tests.production import EXAMPLES
from tests.support.agent import ok, refusal
from tests.support.storage import stored_anywhere

USERS = ("ilse", "noor")
users = st.sampled_from(USERS)
subjects = st.sampled_from(["The roster", "Her passport", "Chatter"])
endings = st.sampled_from(["", "  ", "\t", " é\r\n", " 芒果", ' "\\%_'])
picks = st.integers(0, 100)
# Shared by all sequences, so that finding a text anywhere in the database is proof of a leak.
versions = count(10_000)
with_facts = precondition(lambda machine: machine.facts)


def subject_of(text):
    return text.partition(" is at version ")[0]


def supersedes(old, new):
    return 0.95 if subject_of(old) == subject_of(new) and old < new else 0.02


@dataclass
class Known:
    id: str
    user: str
    text: str
    key: str | None
    status: str = "active"
    pinned: bool = False
    edited_into: str | None = None


class Promises(RuleBasedStateMachine):
    def __init__(self, new_agent, jev):
        super().__init__()
        space = uuid4().hex
        self.agent, self.jev, self.facts = new_agent(space), jev, {}
        self.strangers = [new_agent(uuid4().hex), new_agent(space, user_id="tomasz")]
        jev.requests.clear()

    def pick(self, number):
        return list(self.facts.values())[number % len(self.facts)]

    def of(self, user, status="active"):
        return [fact for fact in self.facts.values() if fact.user == user and status in (fact.status, "all")]

    def holder(self, user, key):
        return next((fact for fact in self.of(user) if key and fact.key == key), None)

    def displace(self, fact):
        if fact:
            fact.status, fact.pinned = "evicted", False

    def accept_evictions(self, memories, user):
        """The judge may evict only an unpinned fact of this user that another on its subject outdates."""
        for fact in (self.facts[memory["id"]] for memory in memories):
            assert fact.user == user and not fact.pinned
            assert any(supersedes(fact.text, other.text) > 0.5 for other in self.of(user, "all"))
            fact.status = "evicted"

    @rule(user=users, subject=subjects, ending=endings, key=st.sampled_from([None, None, "desk"]), how=picks)
    def remember(self, user, subject, ending, key, how):
        text, holder = f"{subject} is at version {next(versions)}{ending}", self.holder(user, key)
        pin, force = how % 4 == 1, how % 4 == 2
        response = self.agent.post("/memories", user_id=user, text=text, key=key, pin=pin, force=force)
        if holder and holder.pinned and not pin:
            assert refusal(response) == (409, "CONFLICT")
            return
        result = ok(response)
        status = "active" if pin or force or holder or result["durability"] >= 0.6 else "rejected"
        id_ = result["memory"]["id"]
        self.facts[id_] = Known(id_, user, text, key, status, pin)
        self.displace(holder)
        self.accept_evictions([m for m in result["superseded"] if not holder or m["id"] != holder.id], user)

    @rule(user=users, pin=st.booleans())
    def offer_a_secret(self, user, pin):
        password = f"plum-Kettle-{next(versions)}"
        result = self.agent.remember(f"My router password is {password}", user_id=user, pin=pin)
        assert result["outcome"] == "secret" and not stored_anywhere(password)

    @with_facts
    @rule(number=picks, pinned=st.booleans())
    def set_pin(self, number, pinned):
        fact = self.pick(number)
        response = self.agent.patch(f"/memories/{fact.id}", pinned=pinned)
        if pinned and fact.status != "active":
            assert refusal(response) == (409, "CONFLICT")
        else:
            fact.pinned = ok(response)["pinned"]
            assert fact.pinned == pinned

    @with_facts
    @rule(number=picks, ending=endings)
    def edit(self, number, ending):
        fact = self.pick(number)
        text = f"{subject_of(fact.text)} is at version {next(versions)}{ending}"
        response = self.agent.post(f"/memories/{fact.id}/replace", text=text)
        if fact.status != "active":
            assert refusal(response) == (409, "CONFLICT")
            return
        fact.edited_into = id_ = ok(response)["id"]
        self.facts[id_] = Known(id_, fact.user, text, fact.key, pinned=fact.pinned)
        self.displace(fact)

    @with_facts
    @rule(number=picks)
    def restore(self, number):
        fact = self.pick(number)
        holder = self.holder(fact.user, fact.key) if fact.status != "active" else None
        response = self.agent.post(f"/memories/{fact.id}/restore")
        if holder and holder.pinned:
            assert refusal(response) == (409, "CONFLICT")
            return
        ok(response)
        fact.status, fact.edited_into = "active", None
        self.displace(holder)

    @rule(user=users, dry_run=st.booleans())
    def compact(self, user, dry_run):
        self.jev.requests.clear()
        evicted = self.agent.compact(user_id=user, dry_run=dry_run)["evicted"]
        judged = {fact for request in self.jev.requests for fact in request.facts}
        assert not judged & {fact.text for fact in self.of(user) if fact.pinned}
        self.accept_evictions([] if dry_run else evicted, user)

    @with_facts
    @rule(number=picks)
    def forget(self, number):
        gone = [self.pick(number)]
        ok(self.agent.delete(f"/memories/{gone[0].id}"))
        for version in gone:
            gone += [fact for fact in self.facts.values() if fact.edited_into == version.id]
        self.check_gone(gone)

    @precondition(lambda machine: len(machine.facts) > 4)
    @rule(user=users)
    def erase(self, user):
        assert ok(self.agent.post("/erase", user_id=user))["facts"] == len(self.of(user, "all"))
        self.check_gone(self.of(user, "all"))

    def check_gone(self, facts):
        for fact in facts:
            del self.facts[fact.id]
            assert not stored_anywhere(fact.text[: len(subject_of(fact.text)) + len(" is at version 10000")])

    @invariant()
    def verbatim_and_reversible(self):
        for user in USERS:
            listed = ok(self.agent.get("/memories", user_id=user, status="all", limit=200))["items"]
            assert {m["id"]: (m["text"], m["status"], m["pinned"]) for m in listed} == {
                fact.id: (fact.text, fact.status, fact.pinned) for fact in self.of(user, "all")
            }

    @invariant()
    def explained(self):
        outcomes = {"stored": "active", "restored": "active", "evicted": "evicted", "rejected": "rejected"}
        verdicts = Verdict.objects.filter(memory__in=self.facts, action__in=outcomes).order_by("pk")
        latest = {str(verdict.memory_id): verdict for verdict in verdicts}
        for fact in self.facts.values():
            verdict = latest[fact.id]
            assert outcomes[verdict.action] == fact.status and verdict.reason and verdict.actor
            if verdict.judge:
                assert (verdict.score < verdict.threshold) == (verdict.action == "rejected")

    @invariant()
    def private(self):
        for stranger in self.strangers:
            assert not any(ok(stranger.get("/stats"))["facts"].values())
            for id_ in list(self.facts)[-1:]:
                assert refusal(stranger.get(f"/memories/{id_}")) == (404, "NOT_FOUND")

    @invariant()
    def pins_are_absolute(self):
        for user in USERS:
            selection = self.agent.select("Which version?", user_id=user, token_budget=0, exhaustive=True)
            assert {m["id"] for m in selection["memories"]} == {f.id for f in self.of(user) if f.pinned}
            assert selection["scores"].keys() == {fact.id for fact in self.of(user)}


def test_the_promises_hold_whatever_the_order_of_calls(new_agent, jev):
    jev.durability = lambda fact: 0.1 if subject_of(fact) == "Chatter" else 0.9
    jev.supersedes = supersedes

    # Shrinking a failure would take many minutes.
    search = settings(max_examples=EXAMPLES, stateful_step_count=25, phases=[Phase.generate])

    run_state_machine_as_test(lambda: Promises(new_agent, jev), settings=search)
