import json

from playwright.sync_api import expect

from memories.models import Job
from tests.support.background import run_due_jobs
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
    expect(tab.get_by_role("alert")).to_contain_text("Choose a file or paste a list.")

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


def test_the_page_says_what_is_so(tab, agent):
    tab.goto("/transfer/")
    outcome, press_import = (
        tab.locator("#outcome"),
        tab.get_by_role("button", name="Import", exact=True).click,
    )
    tab.get_by_label("Or paste a list").fill("I am allergic to hazelnuts.")
    press_import()
    expect(outcome).to_contain_text("Give a user")
    tab.locator("form.card [name=user_id]").fill(" ilse ")
    press_import()
    expect(outcome).to_contain_text("Finished importing 1 record", timeout=30_000)
    assert agent.texts() == ["I am allergic to hazelnuts."]

    tab.get_by_label("Or paste a list").fill('[{"text": "Cut')
    press_import()
    expect(outcome).to_contain_text("Nothing was imported. The file is not valid JSON")
    expect(outcome).not_to_contain_text("Finished")

    tab.reload()
    tab.get_by_role("button", name="Undo this import").click()
    tab.locator("#confirm [value=yes]").click()
    expect(outcome).to_contain_text("This import was undone")
    assert agent.texts() == []

    Job.objects.filter(handler="import").update(state="running", result=None, done=0)
    tab.reload()
    expect(outcome).to_contain_text("0 of 1 records")
    Job.objects.filter(handler="import").update(due_at="2020-01-01T00:00Z")
    run_due_jobs()
    expect(outcome).to_contain_text("The server stopped during the import. Send the file again")


def test_a_viewer_can_export_but_not_import(access, agent, client):
    agent.store("Owns a globe")
    viewer = client_of(member(access.space, "viewer"))
    assert viewer.post("/transfer/imports/", {"pasted": "Owns a map", "user_id": "ilse"}).status_code == 403
    assert b"Owns a globe" in b"".join(viewer.get("/transfer/export/").streaming_content)
    assert client.get("/transfer/export/").status_code == 302
