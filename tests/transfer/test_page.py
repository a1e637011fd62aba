import json

from playwright.sync_api import expect

from tests.support.browser import assert_accessible, client_of, member
from tests.transfer.samples import sample

MARKUP = "<img src=x onerror=alert(1)> is my favourite tag"


def test_preview_import_and_export(tab, agent):
    table = (
        sample("facts.csv")
        + f"{MARKUP},,,,\nMy router password is plum-Kettle-58,,,,\nBad,,maybe,,\n".encode()
    )
    tab.goto("/transfer/?user=ilse")
    tab.get_by_role("button", name="Preview").click()
    expect(tab.get_by_role("alert")).to_contain_text("Choose a file")

    tab.locator("[type=file]").set_input_files({"name": "facts.csv", "mimeType": "text/csv", "buffer": table})
    tab.get_by_label("Skip the judge").check()
    tab.get_by_role("button", name="Preview").click()
    outcome = tab.locator("#outcome")
    expect(outcome).to_contain_text("Nothing was stored", timeout=30_000)
    expect(outcome).to_contain_text(MARKUP)
    expect(outcome).to_contain_text("neither true nor false")
    expect(outcome).not_to_contain_text("plum-Kettle")
    assert agent.texts() == []
    assert_accessible(tab)

    tab.get_by_role("button", name="Import", exact=True).click()
    expect(outcome).to_contain_text("Finished importing 6 records", timeout=30_000)
    assert len(agent.texts()) == 3

    with tab.expect_download() as report:
        tab.get_by_role("link", name="Download the full report").click()
    assert len(json.loads(report.value.path().read_text())["report"]["skipped"]) == 2
    with tab.expect_download() as export:
        tab.get_by_role("link", name="Download jev-memory").click()
    assert {fact["text"] for fact in json.loads(export.value.path().read_text())} == set(agent.texts())


def test_a_viewer_can_export_but_not_import(access, agent, client):
    agent.store("Owns a globe")
    viewer = client_of(member(access.space, "viewer"))
    assert viewer.post("/transfer/imports/", {"pasted": "Owns a map", "user_id": "ilse"}).status_code == 403
    assert b"Owns a globe" in b"".join(viewer.get("/transfer/export/").streaming_content)
    assert client.get("/transfer/export/").status_code == 302
