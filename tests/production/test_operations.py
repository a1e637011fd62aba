import json
import logging
import stat
from uuid import uuid4

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from jevmemory_site.home import data_folder
from jevmemory_site.logs import JsonFormatter
from memories.services.base.telemetry import metrics
from memories.services.store import reading
from tests.support.agent import ok, refusal
from tests.support.server import Server, eventually

BEHIND_A_PROXY = """
from django.core.management import call_command
from django.test import Client

call_command("check", "--deploy", "--fail-level", "WARNING")
plain = Client(headers={"host": "memory.example"})
assert plain.get("/healthz").status_code == 200
assert plain.get("/login/")["Location"] == "https://memory.example/login/"
page = plain.get("/login/", headers={"x-forwarded-proto": "https", "x-forwarded-for": "forged, 192.0.2.7"})
assert page.cookies["csrftoken"]["secure"] and page["Strict-Transport-Security"]
assert page.wsgi_request.META["REMOTE_ADDR"] == "192.0.2.7"
"""


def samples(agent):
    families = text_string_to_metric_families(agent.get("/metrics").text)
    return {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}


def test_the_data_folder_is_private(server):
    for path in (server.home, *server.home.iterdir()):
        assert not path.stat().st_mode & 0o077, path


@pytest.mark.parametrize(("holds", "mode"), [("jevmemory.sqlite3", 0o700), ("notes.txt", 0o755)])
def test_a_folder_made_by_hand_is_closed_unless_it_is_shared(tmp_path, monkeypatch, holds, mode):
    tmp_path.chmod(0o755)
    (tmp_path / holds).touch()
    monkeypatch.setenv("JEVMEMORY_HOME", str(tmp_path))

    assert stat.S_IMODE(data_folder().stat().st_mode) == mode


def test_every_commit_waits_for_the_disk(server):
    script = (
        "from django.db import connection as c; print(c.cursor().execute('PRAGMA synchronous').fetchone())"
    )

    assert server.run("shell", "--no-imports", "-c", script).stdout.strip() == "(2,)"  # FULL


def test_one_setting_suits_a_tls_proxy(tmp_path):
    env = {"JEVMEMORY_TLS_PROXY": "1", "JEVMEMORY_ALLOWED_HOSTS": "memory.example"}

    done = Server(tmp_path / "home", env=env).run("shell", "--no-imports", "-c", BEHIND_A_PROXY)

    assert done.returncode == 0, done.stderr
    assert "no issues (0 silenced)" in done.stdout


def test_the_log_has_each_request_by_its_id_and_none_of_its_text(server):
    agent, given = server.agent(server.printed("API key")), uuid4().hex
    agent.remember("Tomasz takes lithium", user_id="lithium")
    agent.get("/memories", user_id="lithium", q="lithium")
    agent.get("/lithium")
    agent.http.post("/memories", content='{"lithium')
    agent.http.request("LITHIUM", "/stats", headers={"X-Request-ID": "takes lithium"})
    agent.http.get("/stats", headers={"Host": "lithium.example"})
    httpx.post(f"{server.url}/login/?lithium", data={"username": "lithium"})
    last = agent.http.get("/conversations/lithium?user_id=lithium", headers={"X-Request-ID": given})

    (line,) = eventually(lambda: [line for line in server.log.splitlines() if given in line])

    assert last.headers["X-Request-ID"] == given
    expected = {"message": "GET /api/v1/conversations/<id>", "status": 404, "space": "default"}
    assert json.loads(line).items() >= expected.items()
    assert "lithium" not in server.log.lower()


def test_an_unexpected_error_keeps_the_shape_and_hides_its_message(agent, monkeypatch, caplog):
    def fail(*_, **__):
        raise KeyError("Tomasz takes lithium")

    monkeypatch.setattr(reading, "profile", fail)
    monkeypatch.setattr(caplog.handler, "formatter", JsonFormatter())
    with caplog.at_level(logging.ERROR):
        response = agent.get("/profile", user_id="ilse")

    assert refusal(response) == (500, "INTERNAL_ERROR")
    logged = json.loads(caplog.text)
    assert logged["request_id"] == response.headers["X-Request-ID"]
    assert logged["errors"][0]["type"] == "builtins.KeyError"
    assert "lithium" not in caplog.text + response.text


def test_the_api_checks_the_host_and_sets_no_cookie(agent):
    response = agent.get("/whoami")

    assert response.headers["X-Content-Type-Options"] == "nosniff" and "Set-Cookie" not in response.headers
    assert refusal(agent.http.get("/whoami", headers={"Host": "other.example"})) == (400, "BAD_REQUEST")


def test_a_mistyped_address_says_where_the_dashboard_is(server):
    response = httpx.get(f"{server.url}/fcts/")
    assert response.status_code == 404 and "dashboard" in response.text


def test_metrics_show_the_keys_own_space(new_agent):
    metrics.flush()
    here, elsewhere = new_agent("here"), new_agent("elsewhere")
    here.store("Keeps bees", pin=True)
    here.get("/memories/unknown")
    metrics.flush()
    here.store("Keeps hens")
    ok(elsewhere.get("/whoami"))
    metrics.flush()

    shown = samples(new_agent("here", read_only=True))

    assert shown["jevmemory_requests_total", "200", "POST /api/v1/memories"] == 2
    assert shown["jevmemory_requests_total", "404", "GET /api/v1/memories/<id>"] == 1
    assert shown["jevmemory_request_seconds_bucket", "+Inf", "POST /api/v1/memories"] == 2
    assert (shown["jevmemory_facts", "active"], shown["jevmemory_pinned_facts",]) == (2, 1)
    assert "whoami" not in str(shown) and samples(elsewhere)["jevmemory_facts", "active"] == 0
    assert refusal(new_agent("here", user_id="ilse").get("/metrics")) == (403, "FORBIDDEN")
