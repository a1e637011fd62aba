"""A million facts over 10,000 users on PostgreSQL: cold against warm, load, and a worker's memory.

    python -m benchmarks.scale [--folder DIR] [--users 10000] [--only cold|load|memory]

With --folder the cluster is kept, and is built again only when the schema or the encoder has changed.
"""

import argparse
import hashlib
import os
import random
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median, quantiles
from typing import Any
from uuid import uuid4

import psycopg

from benchmarks.support import (
    ROOT,
    Caller,
    print_table,
    seed_facts,
    serving,
    timed,
    turns,
    use_data_of,
    worker_megabytes,
)
from tests.support.postgres import Postgres
from tests.support.server import Server

FACTS_PER_USER = 100
DATABASE = "scale"
READ_BY_SELECT = "^memories_(memory|features|catch_up|in_order)"  # tables and indexes
WARM_UP_USERS, COLD_USERS = 20, 200
CONNECTIONS = 8
LOAD_SECONDS = 6
ACTIVE_USERS = 100
WRITE_SHARE = 0.1
TURNS = turns(500)


def prepare(cluster: Postgres, users: int) -> str:
    """Build the database unless it is there, and return a key to it."""
    with tempfile.TemporaryDirectory() as home:
        server = Server(home, env={"DATABASE_URL": cluster.url(DATABASE)})
        use_data_of(server)
        stamp, wanted = cluster.folder / "built", fingerprint(users)
        if not stamp.exists() or stamp.read_text() != wanted:
            with psycopg.connect(cluster.url(), autocommit=True) as admin:
                admin.execute(f"DROP DATABASE IF EXISTS {DATABASE}")
                admin.execute(f"CREATE DATABASE {DATABASE}")
            server.new_key(space="default")
            build(users)
            stamp.write_text(wanted)
        return server.new_key(space="default")


def fingerprint(users: int) -> str:
    from memories.search import features_version
    from memories.services.base.runtime import get_encoder

    schema = b"".join(path.read_bytes() for path in sorted(ROOT.glob("memories/migrations/0*.py")))
    return f"{users} {features_version(get_encoder())} {hashlib.sha256(schema).hexdigest()}"


def build(users: int) -> None:
    """Copy one user's rows for all the others, interleaved as if they had been written side by side."""
    from django.db import connection

    from memories.models import Features, Memory, Owner, Verdict

    seed_facts("user-0", FACTS_PER_USER)
    owner = Owner.objects.get().pk
    copies = f"generate_series(1, {users - 1}) n"
    clone(Owner, f"{copies} ORDER BY n", id="DEFAULT", user_id="'user-' || n")
    fact_id = "lpad(to_hex(m.position * 1000000 + n), 32, '0')::uuid"
    of_each = "JOIN memories_memory m ON m.id = t.{} AND m.owner_id = {}, {} ORDER BY m.position, n"
    links = {"memory_id": fact_id, "owner_id": f"{owner} + n"}
    clone(Memory, of_each.format("id", owner, copies), id=fact_id, **links)
    clone(Features, of_each.format("memory_id", owner, copies), **links)
    clone(Verdict, of_each.format("memory_id", owner, copies), id="DEFAULT", change_id=fact_id, **links)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
    connection.close()


def clone(model: Any, joined: str, **changed: str) -> None:
    from django.db import connection

    table, fields = model._meta.db_table, model._meta.concrete_fields
    values = {field.column: changed.get(field.column, f't."{field.column}"') for field in fields}
    values = {f'"{column}"': value for column, value in values.items() if value != "DEFAULT"}
    source = f"{table} t {joined}" if joined.startswith("JOIN") else f"{table} t, {joined}"
    with connection.cursor() as cursor:
        # The copies are consistent by construction, and checking a million foreign keys takes minutes.
        cursor.execute("SET session_replication_role = replica")
        cursor.execute(
            f"INSERT INTO {table} ({', '.join(values)}) SELECT {', '.join(values.values())} FROM {source}"
        )


def select(caller: Caller, user: int, turn: int = 0) -> None:
    state = TURNS[(user + turn) % len(TURNS)]
    assert caller.post("/select", user_id=f"user-{user}", state=state, token_budget=400)["scores"]


def cold_and_warm(cluster: Postgres, key: str, users: int) -> None:
    """The same users twice, each time on a new server. The first pass leaves their rows in memory."""
    chosen, rows = random.sample(range(users), WARM_UP_USERS + COLD_USERS), []
    drop_caches(cluster)
    for place in ("on disk", "in memory"):
        with serving(DATABASE_URL=cluster.url(DATABASE)) as server:
            caller = Caller(server, key)
            timed(partial(select, caller), chosen[:WARM_UP_USERS])
            selects = [timed(partial(select, caller, user), [0, 1, 2]) for user in chosen[WARM_UP_USERS:]]
        cold, warm = median(times[0] for times in selects), median(times[2] for times in selects)
        rows.append([place, f"{cold:.1f} ms", f"{warm:.1f} ms", f"{cold / warm:.1f}×"])
    print_table(["The user's rows are", "First select", "Later select", "Ratio"], rows)


def drop_caches(cluster: Postgres) -> None:
    """Empty PostgreSQL's buffers, and take its files out of the kernel's cache. Linux only."""
    cluster.stop()
    for path in cluster.folder.glob("base/*/*"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    cluster.start()


def fill_caches(cluster: Postgres) -> None:
    with psycopg.connect(cluster.url(DATABASE), autocommit=True) as database:
        database.execute("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
        database.execute("SELECT pg_prewarm(oid) FROM pg_class WHERE relname ~ %s", [READ_BY_SELECT])


def load(cluster: Postgres, key: str, users: int) -> None:
    fill_caches(cluster)
    rows = []
    for workers in (1, 2):
        with serving(workers, DATABASE_URL=cluster.url(DATABASE)) as server:
            loads = {
                f"selects by {ACTIVE_USERS} users": (ACTIVE_USERS, 0.0),
                f"selects by all {users:,} users": (users, 0.0),
                f"{ACTIVE_USERS} users, {WRITE_SHARE:.0%} gated writes": (ACTIVE_USERS, WRITE_SHARE),
            }
            hammer(partial(Caller, server, key), ACTIVE_USERS, WRITE_SHARE)
            for name, mix in loads.items():
                times = hammer(partial(Caller, server, key), *mix)
                cuts = quantiles(times, n=100)
                rows.append(
                    [workers, name, len(times) // LOAD_SECONDS, f"{cuts[49]:.0f} ms", f"{cuts[98]:.0f} ms"]
                )
    print_table(["Workers", "Load", "Requests a second", "Median", "p99"], rows)


def hammer(connect: Callable[[], Caller], users: int, write_share: float) -> list[float]:
    """Each connection sends its next request as soon as the last is answered."""
    end = time.monotonic() + LOAD_SECONDS

    def request(caller: Caller, _: bool) -> None:
        user = random.randrange(users)
        if random.random() < write_share:
            text = f"{random.choice(TURNS)} ({uuid4().hex[:6]})"
            caller.post("/memories", user_id=f"user-{user}", text=text)
        else:
            select(caller, user, random.randrange(len(TURNS)))

    def connection(_: int) -> list[float]:
        return timed(partial(request, connect()), iter(lambda: time.monotonic() < end, False))

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return [ms for times in pool.map(connection, range(CONNECTIONS)) for ms in times]


def memory(cluster: Postgres, key: str, users: int) -> None:
    fill_caches(cluster)
    rows = []
    with serving(DATABASE_URL=cluster.url(DATABASE)) as server:
        caller = Caller(server, key)
        for user in range(users):
            select(caller, user)
            if user + 1 in (1, users // 10, users // 4, users // 2, users):
                rows.append([f"{user + 1:,}", f"{worker_megabytes(server):.0f} MB"])
    print_table(["Users served", "Worker's peak memory"], rows)


PARTS = {"cold": cold_and_warm, "load": load, "memory": memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folder", type=Path, help="keep the cluster here")
    parser.add_argument("--users", type=int, default=10_000)
    parser.add_argument("--only", choices=PARTS, nargs="*", default=list(PARTS))
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Postgres(options.folder or scratch, shared_buffers="2GB", max_wal_size="8GB") as cluster,
    ):
        key = prepare(cluster, options.users)
        print(f"{options.users * FACTS_PER_USER:,} facts over {options.users:,} users\n")
        for part in options.only:
            PARTS[part](cluster, key, options.users)


if __name__ == "__main__":
    main()
