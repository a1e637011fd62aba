"""A forced import's speed against the encoder's own, and the memory that an export needs.

Works in a temporary data folder. The import is timed from the file's bytes to the last commit. After each
batch its clock stops while the encoder alone reads a sample of the same texts, so that both see the same
machine. Export memory is the peak of Python's allocations, for a tenth of the facts and for all of them.
"""

import argparse
import io
import json
import os
import tempfile
import time
import tracemalloc

import django
from django.core.management import call_command

from benchmarks.support import fact_texts

SAMPLE_PER_BATCH = 100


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=100_000)
    parser.add_argument(
        "--formats", nargs="*", default=["jsonl", "jev-memory", "csv"], help="exports to measure"
    )
    arguments = parser.parse_args()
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
