"""SIGKILL the server during mixed writes, and check after each restart that nothing acknowledged is lost.

    python -m benchmarks.crashes [--kills 100] [--database sqlite|postgresql] [--judge local|stand-in]

Every tenth kill takes the whole server. The others take its one worker, which holds every connection to the
database and restarts in a third of the time. The local judge leaves second opinions to the background.
The stand-in for Jev, on loopback, is quicker and its verdicts are known, so corrections are checked too.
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


def crash_repeatedly(database: str, judge: str, kills: int) -> list[object]:
    delays = random.Random(0)
    with ExitStack() as stack:
        jev = stack.enter_context(JevServer())
        jev.supersedes = later_versions_supersede
        env = {"JEVMEMORY_JUDGE": "local"} if judge == "local" else jev.environ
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
        if faults := crashes.faults_once_settled():
            sys.exit(f"Once the background work had ended on {database}: {faults}")
    counts = map(len, (crashes.stored, crashes.captured, crashes.evicted, crashes.forgotten))
    compactions = crashes.acknowledged["compactions"] + len(crashes.background_compactions)
    return [database, kills, *counts, compactions, crashes.acknowledged["imports"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--database", choices=DATABASES, help="default: both")
    parser.add_argument("--judge", choices=("local", "stand-in"), default="local")
    options = parser.parse_args()
    databases = [options.database] if options.database else DATABASES
    rows = [crash_repeatedly(name, options.judge, options.kills) for name in databases]
    print("Acknowledged, and found after every later restart:")
    counted = ["Facts", "Captured", "Evictions", "Forgettings", "Compactions", "Imports"]
    print_table(["Database", "Kills", *counted], rows)


if __name__ == "__main__":
    main()
