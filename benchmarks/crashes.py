"""SIGKILL the server during mixed writes, and check after each restart that nothing acknowledged is lost.

    python -m benchmarks.crashes [--kills 100] [--database sqlite|postgresql]

Every tenth kill takes the whole server. The others take its one worker, which holds every connection to the
database and restarts in a third of the time. The judge is a stand-in on loopback.
"""

import argparse
import random
import sys
import tempfile
from contextlib import ExitStack

from benchmarks.support import print_table, serving
from tests.support.crashing import Crashes, later_versions_supersede
from tests.support.jev_server import JevServer
from tests.support.postgres import Postgres

DATABASES = ("sqlite", "postgresql")


def crash_repeatedly(database: str, kills: int) -> list[object]:
    delays = random.Random(0)
    with ExitStack() as stack:
        jev = stack.enter_context(JevServer())
        jev.supersedes = later_versions_supersede
        env = jev.environ
        if database == "postgresql":
            cluster = stack.enter_context(Postgres(stack.enter_context(tempfile.TemporaryDirectory())))
            env["DATABASE_URL"] = cluster.new_database()
        crashes = Crashes(stack.enter_context(serving(**env)))
        for kill in range(1, kills + 1):
            crashes.crash(delays.uniform(0, 0.4), whole_server=kill % 10 == 0)
            jev.requests.clear()
            if faults := crashes.faults():
                sys.exit(f"After kill {kill} on {database}: {faults}")
            print(f"{database}: kill {kill} lost nothing", file=sys.stderr)
    counts = (len(crashes.stored), len(crashes.evicted), len(crashes.forgotten))
    return [database, kills, *counts, crashes.acknowledged["compactions"], crashes.acknowledged["imports"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--database", choices=DATABASES, help="default: both")
    options = parser.parse_args()
    rows = [crash_repeatedly(name, options.kills) for name in DATABASES if options.database in (None, name)]
    print("Acknowledged, and found after every later restart:")
    print_table(["Database", "Kills", "Facts", "Evictions", "Forgettings", "Compactions", "Imports"], rows)


if __name__ == "__main__":
    main()
