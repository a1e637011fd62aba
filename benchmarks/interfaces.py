"""Each feature through each interface, at several sizes of one user's store. Run it on an idle machine.

Cells are median milliseconds. Stores are seeded as already compacted, and `compact` is timed with nothing new
to judge. A command's time includes starting its process.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx
import orjson
from anyio.from_thread import start_blocking_portal
from jevmemory_client import JevMemory
from mcp import Client, StdioServerParameters

from benchmarks.support import (
    Caller,
    median_ms,
    new_facts,
    print_table,
    seed_facts,
    serving,
    turns,
    use_data_of,
)
from tests.client.mcp_server import COMMAND
from tests.support.server import Server

USER = "ilse"
BUDGET = 800
WORD = "saxophone"
IMPORTED_FACTS = 100
REPEATS = 5
COMPACT, EXPORT, IMPORT = SLOW_FEATURES = ("Compact", "Export", f"Import {IMPORTED_FACTS} facts")

Features = dict[str, Callable[[], Any]]


class Bench:
    """One seeded space, with a supply of fresh inputs."""

    def __init__(self, server: Server, size: int) -> None:
        from memories.models import Memory, Space
        from memories.services.gates.evict.survey import compaction_stamp

        self.server, self.space = server, f"of-{size}"
        seed_facts(USER, size, self.space)
        facts = Memory.objects.filter(space__name=self.space)
        facts.update(compacted_by=compaction_stamp(Space.objects.get(name=self.space)), eviction_score=0)
        self.key = server.new_key(user=USER, space=self.space)
        self._unpinned = (
            facts.active().filter(pinned=False).order_by("created_at").values_list("id", flat=True)
        )
        self.turns, self._new_facts = iter(turns(1_000)), iter(new_facts())

    def choose_ids(self) -> None:
        self.ids = map(str, list(self._unpinned[:REPEATS]))

    def fact(self) -> str:
        return next(self._new_facts)

    def file(self) -> bytes:
        return b"\n".join(
            orjson.dumps({"text": self.fact(), "user_id": "other"}) for _ in range(IMPORTED_FACTS)
        )


def api(bench: Bench, stack: ExitStack) -> Features:
    caller = Caller(bench.server, bench.key)
    whole_space = {"Authorization": f"Bearer {bench.server.new_key(space=bench.space)}"}
    http = stack.enter_context(
        httpx.Client(base_url=f"{bench.server.url}/api/v1", headers=whole_space, timeout=600)
    )
    return {
        "Select": lambda: caller.post("/select", state=next(bench.turns), token_budget=BUDGET),
        "Remember": lambda: caller.post("/memories", text=bench.fact()),
        "List": lambda: caller.call("GET", "/memories"),
        "Search by words": lambda: caller.call("GET", f"/memories?q={WORD}"),
        "Pin": lambda: caller.call("PATCH", f"/memories/{next(bench.ids)}", {"pinned": True}),
        "Forget": lambda: caller.call("DELETE", f"/memories/{next(bench.ids)}"),
        "Append": lambda: caller.post("/conversations/a/messages", messages=[_message(bench)]),
        "Context": lambda: caller.post("/conversations/a/context", input=next(bench.turns)),
        COMPACT: lambda: caller.post("/compact"),
        EXPORT: lambda: http.get("/export").raise_for_status(),
        IMPORT: lambda: http.post("/import?force=true", content=bench.file()).raise_for_status(),
    }


def _message(bench: Bench) -> dict[str, str]:
    return {"role": "user", "content": next(bench.turns)}


def client(bench: Bench, stack: ExitStack) -> Features:
    memory = stack.enter_context(JevMemory(bench.server.url, bench.key))
    return {
        "Select": lambda: memory.select(next(bench.turns), token_budget=BUDGET),
        "Remember": lambda: memory.remember(bench.fact()),
        "List": lambda: next(iter(memory.list())),
        "Search by words": lambda: next(iter(memory.list(q=WORD)), None),
        "Pin": lambda: memory.set_pinned(next(bench.ids), True),
        "Forget": lambda: memory.forget(next(bench.ids)),
        "Append": lambda: memory.append("b", [_message(bench)]),
        "Context": lambda: memory.context("b", input=next(bench.turns)),
        COMPACT: memory.compact,
    }


def mcp(bench: Bench, stack: ExitStack) -> Features:
    env = bench.server.env | {"JEVMEMORY_URL": bench.server.url, "JEVMEMORY_API_KEY": bench.key}
    portal = stack.enter_context(start_blocking_portal())
    host = stack.enter_context(
        portal.wrap_async_context_manager(Client(StdioServerParameters(command=COMMAND, env=env)))
    )

    def tool(name: str, **arguments: Any) -> None:
        result = portal.call(host.call_tool, name, arguments)
        assert not result.is_error, result

    return {
        "Select": lambda: tool("search_memory", query=next(bench.turns), token_budget=BUDGET),
        "Remember": lambda: tool("add_memory", text=bench.fact()),
        "List": lambda: tool("list_memories"),
        "Pin": lambda: tool("pin_memory", id=next(bench.ids)),
        "Forget": lambda: tool("forget_memory", id=next(bench.ids)),
    }


def logged_in(bench: Bench, stack: ExitStack, **query: str) -> Callable[..., None]:
    """Gets a page or, given a form, posts it, without following the redirect."""
    http = stack.enter_context(httpx.Client(base_url=bench.server.url, timeout=600))

    def visit(path: str, **form: Any) -> None:
        url = httpx.URL(path).copy_merge_params(query)
        token = {"X-CSRFToken": http.cookies.get("csrftoken") or ""}
        response = http.post(url, data=form, headers=token) if form else http.get(url)
        assert response.status_code < 400, (path, response.status_code)

    visit("/login/")
    visit("/login/", username=bench.server.printed("Username"), password=bench.server.printed("Password"))
    return visit


def pages(bench: Bench, stack: ExitStack) -> Features:
    visit = logged_in(bench, stack, space=bench.space)
    return {
        "Select": lambda: visit("/preview/fit/", state=next(bench.turns), user_id=USER, token_budget=BUDGET),
        "Remember": lambda: visit("/facts/add/", text=bench.fact(), user_id=USER),
        "List": lambda: visit("/facts/"),
        "Search by words": lambda: visit(f"/facts/?q={WORD}"),
        "Pin": lambda: visit("/facts/act/", do="pin", ids=next(bench.ids)),
        "Forget": lambda: visit("/facts/act/", do="forget", ids=next(bench.ids)),
        EXPORT: lambda: visit("/transfer/export/"),
    }


def admin(bench: Bench, stack: ExitStack) -> Features:
    visit, facts = logged_in(bench, stack, space=bench.space), "/admin/memories/memory/"
    return {
        "List": lambda: visit(facts),
        "Search by words": lambda: visit(f"{facts}?q={WORD}"),
        "Pin": lambda: visit(facts, action="pin", _selected_action=next(bench.ids)),
        "Forget": lambda: visit(facts, action="forget", _selected_action=next(bench.ids), confirmed=1),
    }


def shell(bench: Bench, stack: ExitStack) -> Features:
    def run(*arguments: str) -> None:
        bench.server.run(*arguments, "--space", bench.space, check=True)

    def import_file() -> None:
        path = Path(bench.server.home, "facts.jsonl")
        path.write_bytes(bench.file())
        run("import", str(path), "--force")

    return {
        "Select": lambda: run("select", next(bench.turns), "--user", USER),
        "Remember": lambda: run("remember", bench.fact(), "--user", USER),
        COMPACT: lambda: run("compact", "--user", USER),
        EXPORT: lambda: run("export"),
        IMPORT: import_file,
    }


INTERFACES = {"API": api, "Client": client, "MCP": mcp, "Pages": pages, "Admin": admin, "CLI": shell}


def measure(bench: Bench) -> Iterator[tuple[str, str, float]]:
    for interface, features_of in INTERFACES.items():
        with ExitStack() as stack:
            for feature, call in features_of(bench, stack).items():
                bench.choose_ids()
                repeats = 1 if feature in SLOW_FEATURES or features_of is shell else REPEATS
                if feature == COMPACT:
                    call()  # the facts just added are the model's work, whatever the interface
                yield feature, interface, median_ms(lambda _, call=call: call(), range(repeats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, nargs="+", default=[100, 10_000, 100_000])
    sizes = parser.parse_args().facts
    cells: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    with serving() as server:
        use_data_of(server)
        for size in sizes:
            for feature, interface, ms in measure(Bench(server, size)):
                cells[feature][interface].append(f"{ms:,.0f}")
    rows = [[feature, *(" / ".join(row[name]) for name in INTERFACES)] for feature, row in cells.items()]
    print_table([" / ".join(f"{size:,}" for size in sizes) + " facts", *INTERFACES], rows)


if __name__ == "__main__":
    main()
