"""What the hook does for each of Claude Code's events."""

import json
import os
import threading
from collections.abc import Callable
from typing import Any

from .._scope import project_scope
from ..errors import ConnectionFailed, JevMemoryError
from .capture import FAILURE_NOTE, start_capture
from .files import Notes, digest
from .prompts import users_own_words
from .server import Server

Json = dict[str, Any]

WAIT_SECONDS = 2
TOKEN_BUDGET = 800
# Claude Code replaces a longer context with a short preview.
CONTEXT_CHARACTERS = 10_000
LEFT_OUT = "(More is remembered than fits here.)"
# Statements, not orders: Claude distrusts added text that reads as a command.
RULES_HEADING = "The user's pinned facts, safety facts and standing rules, from earlier conversations:"
SCHEDULING_TOOLS = ("CronCreate", "ScheduleWakeup")


def answer(event: Json) -> Json:
    """The JSON to print, or an empty dict to print nothing."""
    session_id = event.get("session_id") or "unknown"
    notes = Notes(session_id)
    # A scheduled prompt can outlive the session that scheduled it.
    scheduled = Notes("scheduled prompts")
    match event:
        case {"hook_event_name": "SessionStart"}:
            notes.delete_old_notes()
            scope = project_scope(event.get("cwd") or ".")
            return _output("SessionStart", notes, lambda: _standing_facts(scope))
        case {"hook_event_name": "UserPromptSubmit", "prompt": str(prompt)} if not event.get("agent_id"):
            text = users_own_words(prompt)
            if not text or scheduled.get(digest(prompt.strip())):
                return {}
            scope = project_scope(event.get("cwd") or ".")
            output = _output("UserPromptSubmit", notes, lambda: _relevant_facts(text, scope))
            message_id = _message_id(text, event.get("prompt_id"), notes)
            start_capture(session_id=session_id, scope=scope, message_id=message_id, text=text)
            return output
        case {"tool_name": tool, "tool_input": {"prompt": str(prompt)}} if tool in SCHEDULING_TOOLS:
            # Claude wrote this prompt. It will arrive later with nothing to tell it from the user's.
            scheduled.set(digest(prompt.strip()), "yes")
    return {}


def _message_id(text: str, prompt_id: str | None, notes: Notes) -> str:
    """The server skips an id that it has. A prompt that is sent again, as after Esc, keeps its id."""
    last_digest, _, message_id = notes.get("last-prompt").partition(" ")
    if last_digest != digest(text):
        # Salted, so that the id gives away nothing of a text that is forgotten later.
        message_id = digest(f"{prompt_id or os.urandom(16).hex()} {text}")
        notes.set("last-prompt", f"{digest(text)} {message_id}")
    return message_id


def _relevant_facts(text: str, scope: str | None) -> str:
    server = Server.configured()
    also_from = server.identify()["granted_users"]
    return server.post("/select", state=text, scope=scope, also_from=also_from, token_budget=TOKEN_BUDGET)[
        "prompt"
    ]


def _standing_facts(scope: str | None) -> str:
    server = Server.configured()
    identity = server.identify()
    users = (identity["user_id"], *identity["granted_users"])
    profiles = [server.get("/profile", user_id=user, scope=scope) for user in users]
    groups = (profile[group] for group in ("pinned", "safety", "rules") for profile in profiles)
    facts = {fact["id"]: fact for group in groups for fact in group}
    return "\n".join([RULES_HEADING, *map(_bullet, facts.values())]) if facts else ""


def _bullet(fact: Json) -> str:
    lead_in = fact["lead_in"] and f"(context: {json.dumps(fact['lead_in'], ensure_ascii=False)})"
    parts = (lead_in, fact["speaker"] and f"{fact['speaker']}:", fact["text"])
    # On one line, a fact cannot pose as a heading or as another fact.
    return "- " + "\\n".join(" ".join(filter(None, parts)).splitlines())


def _output(event_name: str, notes: Notes, fetch_context: Callable[[], str]) -> Json:
    output: Json = {}
    try:
        context, failure = _cut_to_fit(_within_deadline(fetch_context)), notes.get(FAILURE_NOTE)
    except JevMemoryError as error:
        context, failure = "", f"{error} Claude goes on without memory."
    if context:
        output["hookSpecificOutput"] = {"hookEventName": event_name, "additionalContext": context}
    if failure and not notes.get("warned"):
        output["systemMessage"] = f"jevmemory: {failure}"
    notes.set("warned", "yes" if failure else "")
    return output


def _within_deadline(fetch: Callable[[], str]) -> str:
    """A socket's timeout covers neither a name lookup nor a server that trickles its reply."""
    outcome: list[str | Exception] = []

    def run() -> None:
        try:
            outcome.append(fetch())
        except Exception as error:
            outcome.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(WAIT_SECONDS)
    if not outcome:
        raise ConnectionFailed(f"The server did not answer within {WAIT_SECONDS} seconds.")
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


def _cut_to_fit(context: str) -> str:
    """Whole lines only, since part of a rule can say its opposite."""
    lines, room = [], CONTEXT_CHARACTERS - len(LEFT_OUT)
    for line in context.splitlines():
        # Claude Code is JavaScript, which counts an emoji as two characters.
        length = len(line.encode("utf-16-le")) // 2 + 1
        if length <= room:
            lines.append(line)
            room -= length
    return context if len(lines) == len(context.splitlines()) else "\n".join([*lines, LEFT_OUT])
