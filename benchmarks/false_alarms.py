"""How often masking changes ordinary code, line by line: this repository's, and some installed packages'.

    python -m benchmarks.false_alarms [--show] [PACKAGE ...]

None of this code holds a live credential, so every changed line counts as a false alarm, even one that gives
an example of a password. Every line is screened by its form. A sample of excerpts is also given to the
reader, as if a user had pasted each one.
"""

import argparse
import random
from importlib.util import find_spec
from pathlib import Path

from memories.judges.local.stated_secrets import stated_secrets
from memories.screening import mask_secrets

OWN = ("memories", "jevmemory_site", "jevmemory_client")
INSTALLED = ("django", "httpx", "pydantic", "redis", "psycopg", "huggingface_hub")
EXCERPT_LINES = 8


def lines_of(package: str) -> list[str]:
    folder = Path(find_spec(package).submodule_search_locations[0])
    files = sorted(folder.rglob("*.py"))
    return [line for file in files for line in file.read_text(errors="replace").splitlines() if line.strip()]


def excerpts_of(lines: list[str], count: int) -> list[str]:
    starts = random.Random(0).sample(range(len(lines)), min(count, len(lines)))
    return ["\n".join(lines[start : start + EXCERPT_LINES]) for start in starts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("packages", nargs="*", default=[*OWN, *INSTALLED])
    parser.add_argument("--excerpts", type=int, default=300, help="How many of each package.")
    parser.add_argument("--show", action="store_true", help="Print each changed line.")
    options = parser.parse_args()
    print("| Package | Lines | Changed | Excerpts read | Changed |\n|---|---|---|---|---|")
    for package in options.packages:
        lines = lines_of(package)
        changed = [masked.strip() for masked, count in map(mask_secrets, lines) if count]
        excerpts = excerpts_of(lines, options.excerpts)
        misread = [text[slice(*spans[0])] for text in excerpts if (spans := stated_secrets(text))]
        print(f"| {package} | {len(lines):,} | {len(changed):,} | {len(excerpts):,} | {len(misread):,} |")
        if options.show:
            print(*(f"    {line[:160]}\n" for line in dict.fromkeys(changed + misread)), sep="", end="")


if __name__ == "__main__":
    main()
