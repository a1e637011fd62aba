"""A forced import's speed against the encoder's own, an export's memory, and an import of years of chats.

Works in a temporary data folder. The import is timed from the file's bytes to the last commit. After each
batch its clock stops while the encoder alone reads a sample of the same texts, so that both see the same
machine. Export memory is the peak of Python's allocations, for a tenth of the facts and for all of them.

The chats go to a running server as a ChatGPT export, and are timed from the upload to the report. Meanwhile
another user asks for a prompt twice a second. One user's message in five states a fact of its own, the others
hold nothing durable, and a reply has eight sentences.
"""

import argparse
import io
import json
import os
import tempfile
import time
import tracemalloc
from itertools import cycle
from statistics import median

import django
from django.core.management import call_command

from benchmarks.support import CASES, Caller, fact_texts, serving, turns, worker_megabytes
from training.corpus import read_jsonl

SAMPLE_PER_BATCH = 100
MESSAGES_PER_CHAT = 20
SENTENCES_PER_REPLY = 8
FIRST_CHAT = 1_700_000_000


def time_import(space: str, count: int) -> None:
    from memories.services import Access, transfer
    from memories.services.base.runtime import get_encoder

    texts = fact_texts(count)
    data = "\n".join(json.dumps({"text": text}) for text in texts).encode()
    encoder, options = get_encoder(), transfer.ImportOptions(user_id="ilse", force=True)
    encoded, encoding = 0, 0.0

    def encode_sample(done: int, total: int) -> None:
        nonlocal encoded, encoding
        start = time.perf_counter()
        for text in texts[max(0, done - SAMPLE_PER_BATCH) : done]:
            encoder.encode(text)
            encoded += 1
        encoding += time.perf_counter() - start

    start = time.perf_counter()
    document = transfer.read_file(io.BytesIO(data), "facts.jsonl", options)
    report = transfer.import_document(Access.to_space(space), document, options, encode_sample)
    rate, own_rate = report.stored / (time.perf_counter() - start - encoding), encoded / encoding
    print(f"import {report.stored:,} facts: {rate:,.0f}/s; encoder {own_rate:,.0f}/s; {rate / own_rate:.0%}")


def measure_export(space: str, form: str) -> None:
    from memories.services import Access, transfer

    def exported_bytes() -> int:
        return sum(map(len, transfer.export(Access.to_space(space), format=form).chunks))

    start = time.perf_counter()
    size = exported_bytes()
    seconds = time.perf_counter() - start
    tracemalloc.start()
    exported_bytes()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"export {space} as {form}: {size / 1e6:.1f} MB in {seconds:.2f} s, peak memory {peak / 1e6:.1f} MB"
    )


def chatgpt_export(count: int) -> list[dict]:
    facts, said = iter(fact_texts(count)), iter(turns(count * SENTENCES_PER_REPLY))
    idle = cycle(case["text"] for case in read_jsonl(CASES / "durability-dev.jsonl") if not case["durable"])
    chats = []
    for first in range(0, count, MESSAGES_PER_CHAT):
        nodes, parent = {}, None
        for number in range(first, min(count, first + MESSAGES_PER_CHAT)):
            if number % 2:
                role, text = "assistant", " ".join(next(said) for _ in range(SENTENCES_PER_REPLY))
            else:
                role, text = "user", next(idle if number % 10 else facts)
            message = {
                "author": {"role": role},
                "create_time": FIRST_CHAT + 3_600 * number,
                "content": {"content_type": "text", "parts": [text]},
            }
            nodes[f"m{number}"], parent = {"parent": parent, "message": message}, f"m{number}"
        chats.append({"id": f"c{first}", "mapping": nodes, "current_node": parent})
    return chats


def time_chat_import(count: int) -> None:
    chats, waits = chatgpt_export(count), []
    question = {"user_id": "noor", "state": "What should I cook tonight?"}
    with serving() as server:
        caller = Caller(server)
        caller.call("POST", "/memories", {"user_id": "noor", "text": "I am allergic to hazelnuts."})
        start = time.perf_counter()
        status = caller.call("POST", "/import?user_id=ilse&background=true", chats)
        while status["state"] == "running":
            time.sleep(0.5)
            asked = time.perf_counter()
            caller.call("POST", "/select", question)
            waits.append(1_000 * (time.perf_counter() - asked))
            status = caller.call("GET", f"/imports/{status['id']}")
        seconds, peak = time.perf_counter() - start, worker_megabytes(server)
    if (report := status["report"]) is None:
        raise SystemExit(status["error"])
    print(
        f"import {report['messages']:,} messages: {seconds:.0f} s, worker's peak {peak:.0f} MB; "
        f"{report['captured']:,} facts captured, {report['superseded']:,} superseded; "
        f"select meanwhile: median {median(waits):.0f} ms, slowest {max(waits):.0f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=100_000, help="0 for none")
    parser.add_argument("--messages", type=int, default=10_000, help="in the chat export; 0 for none")
    parser.add_argument(
        "--formats", nargs="*", default=["jsonl", "jev-memory", "csv"], help="exports to measure"
    )
    arguments = parser.parse_args()
    if arguments.messages:
        time_chat_import(arguments.messages)
    if not arguments.facts:
        return
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(
            JEVMEMORY_HOME=home, DATABASE_URL="", DJANGO_SETTINGS_MODULE="jevmemory_site.settings"
        )
        django.setup()
        call_command("migrate", verbosity=0)
        for space, count in (("tenth", arguments.facts // 10), ("all", arguments.facts)):
            time_import(space, count)
            for form in arguments.formats:
                measure_export(space, form)


if __name__ == "__main__":
    main()
