"""Faults that users report in other memory products."""

import random
import shutil
import string
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from tests.support.agent import ok, refusal
from tests.support.background import run_due_jobs
from tests.support.models import HUB_ENCODER
from tests.support.server import Server, eventually
from tests.support.storage import stored_anywhere

# Appended to a model, this protobuf field makes another model without another download.
ONNX_DOC_STRING = b"\x32\x05other"


def token(prefix, length, alphabet=string.ascii_letters + string.digits):
    return prefix + "".join(random.Random(prefix).choices(alphabet, k=length))


def test_junk_and_recalled_text_do_not_pile_up(agent):
    agent.remember("Ilse drafts letters in Typst.")
    for _ in range(20):
        prompt = agent.select("How does Ilse draft letters?")["prompt"]
        agent.batch([prompt, *prompt.splitlines()])
    agent.batch(
        [
            "You are Pip, a cheerful assistant who answers briefly.",
            "watchdog tick 4471: nothing to do",
            "Halfway through renaming the invoice columns.",
            "It is now 14:05.",
            "Name: {{first_name}}",
        ]
    )

    assert agent.texts() == ["Ilse drafts letters in Typst."]


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("My router password is {}", "plum-Kettle-58"),
        ("Use {} for the repository", token("ghp_", 36)),
        ("The key is {}", token("sk-proj-", 48)),
        ("{} is our access key", token("AKIA", 16, string.ascii_uppercase)),
        ("Our memory key is {}", token("jvm_", 64, "0123456789abcdef")),
    ],
)
def test_a_secret_is_refused_on_every_path_and_kept_nowhere(agent, template, secret):
    text, memory = template.format(secret), agent.store("Likes tea")

    for options in ({}, {"pin": True}, {"force": True}):
        result = agent.remember(text, **options)
        assert (result["outcome"], result["memory"]) == ("secret", None)
    for options in ({"metadata": {"note": text}}, {"tags": [text]}, {"key": text}):
        assert agent.remember("Likes coffee", force=True, **options)["outcome"] == "secret"
    assert refusal(agent.post(f"/memories/{memory['id']}/replace", text=text)) == (422, "SECRET_REFUSED")
    assert refusal(agent.patch(f"/memories/{memory['id']}", metadata={"a": [text]})) == (
        422,
        "SECRET_REFUSED",
    )
    agent.select(text)
    assert not stored_anywhere(secret)


@pytest.mark.parametrize(
    "text",
    ["I keep passwords in KeePass", f"Our fork is based on commit {token('', 40, '0123456789abcdef')}"],
)
def test_talk_of_secrets_is_not_a_secret(agent, text):
    assert agent.remember(text)["outcome"] == "stored"


def test_no_log_holds_fact_text(server):
    agent = server.agent()
    agent.remember("Tomasz takes lithium")
    agent.post("/memories", user_id="ilse", text=["Tomasz takes lithium"])
    agent.http.post("/memories", content=b'{"text": "Tomasz takes lithium"')
    agent.get("/memories", user_id="ilse", q="Tomasz takes lithium", limit="lithium")
    agent.get("/memories/Tomasz takes lithium")
    assert agent.texts(q="lithium") == ["Tomasz takes lithium"]

    assert "lithium" not in server.log


def test_a_second_role_retires_nothing(agent):
    texts = ["Noor is head chef at Saltmarsh", "Noor runs Saltmarsh's booking account"]
    for text in texts:
        agent.remember(text)
    agent.compact()

    assert agent.texts() == texts


def test_a_contradiction_loses_neither_fact(agent):
    old = agent.remember("I adore liquorice")["memory"]
    agent.remember("I can't stand liquorice any more")

    assert agent.texts() == ["I can't stand liquorice any more"]
    assert ok(agent.post(f"/memories/{old['id']}/restore"))["status"] == "active"


def test_the_new_value_ranks_first(agent):
    old = agent.remember("I work at Fernhill Dairy")["memory"]
    agent.remember("I now work at Oxbow Maps")
    run_due_jobs()

    assert agent.selected("Where do I work?")[0] == "I now work at Oxbow Maps"
    assert agent.memory(old)["status"] == "evicted" or agent.memory(old)["review"]


def test_erasing_takes_all_of_one_user_and_none_of_another(agent):
    agent.batch([f"Quillwort specimen {number} is pressed" for number in range(250)], force=True)
    agent.store("Noor keeps a ferret", user_id="noor")
    agent.select("Quillwort specimen")

    assert refusal(agent.post("/erase", user_id="")) == (422, "INVALID_INPUT")
    assert ok(agent.post("/erase", user_id="ilse"))["facts"] == 250
    assert not stored_anywhere("Quillwort")
    assert agent.selected("Quillwort specimen") == []
    assert agent.texts(user_id="noor") == ["Noor keeps a ferret"]


def test_simultaneous_identical_writes_store_one_row(tmp_path):
    with Server(tmp_path / "home", workers=2) as server, ThreadPoolExecutor(8) as pool:
        agents = [server.agent(server.printed("API key")) for _ in range(8)]
        results = list(pool.map(lambda agent: agent.remember("I am allergic to walnuts."), agents))

        assert sorted(result["outcome"] for result in results) == ["duplicate"] * 7 + ["stored"]
        assert len({result["memory"]["id"] for result in results}) == 1


def test_paraphrases_are_selected_once(agent):
    for text in ("Ochre is my favourite colour", "My favourite colour is ochre", "I write C", "I write C#"):
        agent.remember(text)

    assert sum("chre" in text for text in agent.selected("What is my favourite colour?")) == 1
    assert {"I write C", "I write C#"} <= set(agent.selected("Do I write C or C#?"))


def test_metadata_cannot_move_a_fact(agent):
    memory = agent.store("Likes tea", metadata={"user_id": "noor"})

    assert ok(agent.patch(f"/memories/{memory['id']}", metadata={"user_id": "noor"}))["user_id"] == "ilse"
    assert agent.texts(user_id="noor") == []


@pytest.mark.parametrize(
    ("text", "question"), [("我对芒果过敏", "芒果"), ("Я играю на виолончели", "виолончели")]
)
def test_keywords_work_outside_english(agent, text, question):
    others = ["我住在上海", "我喜欢喝绿茶", "Я живу в Казани", "Моя сестра работает врачом"]
    agent.batch([*others, *(f"Drawer {number} holds maps" for number in range(26))], force=True)

    assert agent.remember(text)["outcome"] == "stored"
    assert agent.selected(question)[0] == text


def test_packing_skips_an_oversized_fact_and_counts_the_wrapping(agent):
    long = agent.store(
        "I drink green tea " + "brewed slowly from loose tea leaves and " * 8 + "never with milk."
    )
    agent.store("I like oolong tea.")
    result = agent.select("What tea do I drink?", token_budget=20)

    assert [memory["text"] for memory in result["memories"]] == ["I like oolong tea."]
    assert [dropped["memory"]["id"] for dropped in result["dropped_for_budget"]] == [long["id"]]
    assert len(result["prompt"].encode()) <= 20 * 4


def test_another_embedding_model_reindexes_with_progress(tmp_path):
    with Server(tmp_path / "home") as server:
        key = server.printed("API key")
        server.agent(key).batch(["My sister lives in Ghent.", "I play the cello."], force=True)

    folder = tmp_path / "other-model"
    folder.mkdir()
    shutil.copy(hf_hub_download(HUB_ENCODER, "tokenizer.json"), folder)
    weights = Path(hf_hub_download(HUB_ENCODER, "onnx/model_quantized.onnx")).read_bytes()
    (folder / "model.onnx").write_bytes(weights + ONNX_DOC_STRING)
    with Server(tmp_path / "home", env={"JEVMEMORY_EMBEDDING_MODEL": str(folder)}) as server:
        eventually(lambda: "2 of 2" in server.log)
        assert "Password" not in server.log
        assert server.agent(key).selected("Which instrument do I play?")[0] == "I play the cello."
