"""The default path on whole chats: capture and its background work, with no key, `compact` or operator."""

import argparse
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import django
from django.core.management import call_command

from benchmarks.support import CASES, print_table
from training.corpus import read_jsonl

COLUMNS = [
    "Facts kept",
    "Idle chats leave nothing",
    "Borrowed left out",
    "Outdated evicted",
    "True evicted",
    "Review",
]
XPERSONA_DIALOGUES = 60
_PLAIN_QUESTION = re.compile(r"[^.!?,。！？，、]+[?？]")


def own_cases(name: str, by: str, *, explain: bool) -> None:
    from memories.formats.cases import ChatCase
    from memories.services.curation import chat_evaluation as chats

    access, reports = _access(), defaultdict(chats.ChatReport)
    for row in read_jsonl(CASES / f"{name}.jsonl"):
        case = ChatCase.model_validate(row)
        with chats.passing_user(access) as user_id:
            chats.capture_and_settle(access, user_id, case.messages)
            report = chats.score_chat(access, user_id, case)
            *wanted, true_evicted, _ = vars(report).values()
            if explain and (true_evicted.count or any(share.count < share.total for share in wanted)):
                print(
                    row["kind"],
                    [m["content"] for m in case.messages],
                    *map(_shown, chats.stored_facts(access, user_id)),
                    sep="\n    ",
                )
        for group in (row[by], "all"):
            reports[group] += report
    rows = sorted(reports.items(), key=lambda item: item[0] == "all")
    print_table(
        [name, *COLUMNS], ([group, *(s if s.total else "" for s in vars(r).values())] for group, r in rows)
    )


def _shown(fact: Any) -> str:
    scores = " ".join(f"{score or 0:.2f}" for score in (fact.durability, fact.eviction_score))
    successor = f" <- {fact.superseded_by.full_text}" if fact.superseded_by else ""
    return f"{fact.status} {scores} [{fact.lead_in}] {fact.text}{successor}"


def memora(path: Path, *, explain: bool) -> None:
    """Each persona's month goes into one store, in order. A taste is known by its item's name."""
    from memories.models import Review
    from memories.services.curation import chat_evaluation as chats
    from memories.services.curation.chat_evaluation import Share

    access, personas = _access(), defaultdict(list)
    for row in read_jsonl(path):
        personas[row["persona"]].append(row)
    tastes, outdated, idle, still_true, review = [], [], [], [], Share()
    for rows in personas.values():
        with chats.passing_user(access) as user_id:
            standing: dict[str, list[Any]] = {}  # for each item, the facts that last stated the taste
            for row in sorted(rows, key=lambda row: (row["date"], row["id"])):
                known = {fact.id for fact in chats.stored_facts(access, user_id)}
                messages = [{"role": m["role"], "content": m["content"]} for m in row["messages"]]
                chats.capture_and_settle(access, user_id, messages)
                facts = {fact.id: fact for fact in chats.stored_facts(access, user_id)}
                new = [fact for id_, fact in facts.items() if id_ not in known]
                if row["type"] == "no_memory":
                    idle.append(len(new))
                if row["type"] != "preference":
                    continue
                item = row["details"]["item"]
                old = standing.pop(row["details"].get("old_item", item), None)
                if old and row["operation"] != "add":
                    outdated.append(not any(facts[fact.id].is_active for fact in old))
                    if explain and not outdated[-1]:
                        print(
                            "MISSED",
                            *(_shown(facts[f.id]) for f in old),
                            "BY",
                            *map(_shown, new),
                            sep="\n    ",
                        )
                if row["operation"] != "delete":
                    standing[item] = [fact for fact in new if _names(item, fact.full_text)]
                    if any(_names(item, m["content"]) for m in messages if m["role"] == "user"):
                        tastes.append(bool(standing[item]))
            for stated in filter(None, standing.values()):
                still_true.append(not any(facts[fact.id].is_active for fact in stated))
                if explain and still_true[-1]:
                    print("LOST", *(_shown(facts[fact.id]) for fact in stated), sep="\n    ")
            review += Share(Review.objects.open().count(), len(facts))
    print_table(
        ["Memora", ""],
        [
            ["Tastes kept", Share.of(tastes)],
            ["Facts left by an idle chat", f"{sum(idle) / len(idle):.2f} ({sum(idle)} in {len(idle)})"],
            ["Outdated tastes evicted", Share.of(outdated)],
            ["Tastes still held at the end, yet evicted", Share.of(still_true)],
            ["Open review cases, for each captured fact", review],
        ],
    )


def _names(item: str, text: str) -> bool:
    """Allows for a plural in either."""
    return item.lower()[: max(4, len(item) - 1)] in text.lower()


def xpersona(path: Path) -> None:
    from memories.services.curation.chat_evaluation import Share

    dialogues = defaultdict(list)
    for row in read_jsonl(path):
        dialogues[row["lang"]].append(row)
    rows = []
    for language, own in sorted(dialogues.items()):
        facts = {text for row in own[:XPERSONA_DIALOGUES] for text in row["persona"]}
        said = {text.strip() for row in own for exchange in row["dialogue"] for text in exchange}
        questions = filter(_PLAIN_QUESTION.fullmatch, sorted(said))
        rows.append([language, Share.of(_are_kept(sorted(facts))), Share.of(_are_kept(list(questions)))])
    print_table(["XPersona", "Persona facts kept", "Plain questions kept"], rows)


def _are_kept(texts: list[str]) -> Iterator[bool]:
    from memories.formats.cases import ChatCase
    from memories.services.curation.chat_evaluation import evaluate_chat

    for text in texts:
        report = evaluate_chat(_access(), ChatCase(messages=[{"role": "user", "content": text}]))
        yield not report.idle_chats_leaving_nothing.count


def _access() -> Any:
    from memories.models import Space
    from memories.services.base.access import Access

    return Access(Space.objects.get_or_create(name="default")[0], "benchmark")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["test", "dev", "none"], default="test")
    parser.add_argument("--memora", type=Path, help="JSON Lines of Memora's chats")
    parser.add_argument("--xpersona", type=Path, help="JSON Lines of {lang, persona, dialogue}")
    parser.add_argument("--explain", action="store_true", help="print each error")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"JEVMEMORY_HOME": home, "DJANGO_SETTINGS_MODULE": "jevmemory_site.settings"}
        django.setup()
        call_command("migrate", verbosity=0)
        if options.split != "none":
            own_cases(f"chats-{options.split}", "kind", explain=options.explain)
            own_cases(f"chats-languages-{options.split}", "language", explain=options.explain)
        if options.memora:
            memora(options.memora, explain=options.explain)
        if options.xpersona:
            xpersona(options.xpersona)


if __name__ == "__main__":
    main()
