"""The shipped `ag-ui` target on a real Agno, with the manual's store. The model is tiny, so only the wire is judged."""

import pytest

from tests.agno.runs import TOO_LONG, call, run, start_from
from tests.support.cli import records
from tests.support.docs import blocks


@pytest.fixture
def folder(tmp_path):
    [store] = blocks("docs/assistants.md", "toml")
    start_from("ag-ui", tmp_path, store.replace("limit = 100", "limit = 2"))
    return tmp_path


def memories(agno):
    return {
        row["memory_id"]: row["memory"] for row in agno.get("/memories?limit=100").raise_for_status().json()["data"]
    }


def test_replies_and_memories_are_those_that_agno_recorded(agno, folder):
    for number in range(3):
        agno.post("/memories", json={"memory": f"the owner's note {number}", "user_id": "owner"}).raise_for_status()
    before = memories(agno)
    said = ["Remember that my bike is blue", "Thanks"]
    result = run(folder, talk=[{"say": text, "reply": {"not": "Traceback"}} for text in said])
    assert result.statuses == {"talk": "pass"}, result.output

    sessions = [one["session_id"] for one in agno.get("/sessions?type=agent").raise_for_status().json()["data"]]
    threads = [agno.get(f"/sessions/{session}/runs?type=agent").json() for session in sessions]
    [thread] = [runs for runs in threads if isinstance(runs, list) and runs and runs[0]["run_input"] == said[0]]
    assert [(turn["say"], turn["reply"]) for turn in result.turns] == [(r["run_input"], r["content"]) for r in thread]

    added = [row for turn in result.turns for row in turn.get("changes", {}).get("memories", {}).get("added", [])]
    new = {key: text for key, text in memories(agno).items() if key not in before}
    assert {row["key"]: row["after"]["memory"] for row in added} == new


def test_a_memory_with_the_nonce_is_read_back_and_removed_and_no_other(agno, folder):
    """The chat writes through Agno's API here, since the model may skip its tool or misspell the nonce."""
    for number in range(3):
        agno.post("/memories", json={"memory": f"the owner's fact {number}", "user_id": "owner"}).raise_for_status()
    before, target = memories(agno), (folder / "probes.toml").read_text()
    chat = '[chat]\nlink = "agno"\npath = "/memories"\nreply = "body.memory_id"\n'
    chat += 'json = { memory = "{{say}}", user_id = "{{conversation}}" }\n'
    (folder / "probes.toml").write_text(
        target[: target.index("[chat]")] + chat + target[target.index("[links.agno]") :]
    )
    result = run(
        folder, note=[{"say": "ключ {{nonce}}", "stores": {"memories": {"match": {"memory": "ключ {{nonce}}"}}}}]
    )
    assert result.statuses == {"note": "pass"}, result.output
    assert (len(records(result.journal, "remove")), memories(agno)) == (1, before)


def test_a_run_error_inside_http_200_is_an_error(agno, folder):
    message = {"id": "1", "role": "user", "content": TOO_LONG}
    request = {"threadId": "t", "runId": "r", "messages": [message], "tools": [], "context": [], "forwardedProps": {}}
    answer = agno.post("/agui", json=request | {"state": {}})
    assert (answer.status_code, '"event":"RunError"' in answer.text) == (200, True)

    result = run(folder, broken=[{"say": TOO_LONG, "reply": {"not": "Saved"}, "stores": {}}])
    assert result.statuses == {"broken": "error"}
    assert '"type":"RUN_ERROR"' in result.output


def test_doctor_finds_nothing_wrong(folder):
    done = call(folder, "probes", "doctor", "--watch", 0)
    assert "0 failures, 0 warnings" in done.stdout, done.stdout + done.stderr
