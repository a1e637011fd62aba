import io
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from django.core.management import CommandError, call_command

from memories.services.base.mem0 import Mem0
from tests.transfer.samples import FIXTURES


def run(*arguments):
    output = io.StringIO()
    call_command(*map(str, arguments), stdout=output, stderr=output)
    return output.getvalue()


class Platform(BaseHTTPRequestHandler):
    """Mem0's listing and search, with `next` links that lead elsewhere."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        url = urlsplit(self.path)
        self.server.calls.append((url.path, body))
        page = int(parse_qs(url.query).get("page", ["1"])[0])
        more = f"{self.server.url}/elsewhere/?page={page + 1}" if page < 3 else None
        reply = {
            "next": more,
            "results": [{"id": str(page), "memory": f"Owns map {page}", "user_id": "noor"}],
        }
        if not body.get("latest_only") and url.path.endswith("/search/"):
            reply["results"].append({"id": "0", "memory": "Owns no maps", "user_id": "noor"})
        is_known = self.headers["Authorization"] == "Token test-key"
        status = self.server.statuses.get(page, 200)
        self.send_response((status.pop(0) if isinstance(status, list) else status) if is_known else 401)
        self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def mem0(configure):
    with HTTPServer(("127.0.0.1", 0), Platform) as server:
        server.url, server.calls, server.statuses = f"http://127.0.0.1:{server.server_port}", [], {}
        server.retry_after = "0"
        configure(MEM0_API_KEY="test-key", JEVMEMORY_MEM0_URL=server.url)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_import_shows_progress_and_each_skipped_row(agent):
    output = run("import", FIXTURES / "conventions.md", "--user", "ilse", "--force")
    assert "6 of 6 records (100%)" in output
    assert "Skipped line 11 (unreadable): It is a block of code." in output
    assert "Facts stored: 4, skipped: 2" in output
    assert len(agent.texts()) == 4


def test_dry_run(agent):
    assert "nothing was changed" in run("import", FIXTURES / "facts.csv", "--dry-run")
    assert agent.texts() == []


def test_a_folder_of_topic_files(agent, tmp_path):
    (tmp_path / "a.md").write_text("---\ntype: user\n---\nWrites Go.")
    (tmp_path / "b.MD").write_text("- Uses vim")
    (tmp_path / "c.png").write_bytes(b"\x89PNG")
    run("import", tmp_path, "--user", "ilse", "--force")
    assert sorted(agent.texts()) == ["Uses vim", "Writes Go."]


def test_errors_are_one_line(access, tmp_path):
    with pytest.raises(CommandError, match="Cannot read"):
        run("import", tmp_path / "missing.json", "--user", "ilse")
    with pytest.raises(CommandError, match="Cannot write"):
        run("export", tmp_path / "missing" / "out.jsonl")


def test_export_to_a_file_and_to_standard_output(agent, mover, tmp_path, capsysbinary):
    agent.store("Runs a café")
    run("export", tmp_path / "out.csv", "--format", "csv", "--user", "ilse")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [mover.export(format="csv")]
    run("export")
    assert capsysbinary.readouterr().out == mover.export()


def test_mem0_is_fetched_page_by_page_from_its_own_address(agent, mem0):
    run("import", "--mem0", "--user", "noor", "--force")
    assert sorted(agent.texts(user_id="noor")) == ["Owns map 1", "Owns map 2", "Owns map 3"]
    assert mem0.calls == [("/v3/memories/", {"filters": {"user_id": "noor"}, "show_expired": True})] * 3


def test_a_failed_page_or_key_imports_nothing(mover, mem0, configure):
    mem0.statuses[2] = 500
    with pytest.raises(CommandError, match="status 500"):
        run("import", "--mem0")
    configure(MEM0_API_KEY="another")
    with pytest.raises(CommandError, match="refused the key"):
        run("import", "--mem0")
    assert mover.records() == []


def test_a_page_that_meets_mem0s_rate_limit_is_asked_for_again(agent, mem0):
    mem0.statuses[2] = [429, 503, 200]
    run("import", "--mem0", "--force")
    assert sorted(agent.texts(user_id="noor")) == ["Owns map 1", "Owns map 2", "Owns map 3"]
    assert len(mem0.calls) == 5


def test_an_import_does_not_wait_out_a_spent_quota(access, mem0):
    mem0.statuses[1], mem0.retry_after = 429, "86400"
    with pytest.raises(CommandError, match="status 429"):
        run("import", "--mem0")
    assert len(mem0.calls) == 1


@pytest.mark.parametrize("field", ["run_id", "session_id", "sessionId"])
def test_a_mem0_listing_keeps_a_fact_for_each_run(agent, mover, field):
    budgets = {"lisbon": "My trip budget is 2000 euros.", "oslo": "My trip budget is 3500 euros."}
    listing = [{"memory": text, "user_id": "ilse", field: trip} for trip, text in budgets.items()]
    mover.imported(json.dumps({"results": listing}), force=True)
    assert {fact["scope"]: fact["text"] for fact in mover.records() if fact["status"] == "active"} == budgets


def test_mem0_search_returns_only_the_users_own_current_memories(mem0):
    client = Mem0.from_environment()
    assert [result["memory"] for result in client.search("maps", "noor", 5)] == ["Owns map 1"]
    assert mem0.calls == [
        (
            "/v3/memories/search/",
            {"query": "maps", "filters": {"user_id": "noor"}, "top_k": 5, "latest_only": True},
        )
    ]
    assert client.search("maps", "ilse", 5) == client.search("maps", "*", 5) == []
