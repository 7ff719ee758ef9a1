"""Judging a recorded run again, with nothing sent."""

import pytest

from tests.support.cli import ROOT, command, records, statuses, write_json
from tests.support.stack import probe, turn

HELLO = turn("привет {{nonce}} {{now:%H:%M:%S}}", reply="хорошо")
WRONG = HELLO | {"reply": "плохо"}


def rescore(stack, run, probes):
    heard = list(stack.heard)
    write_json(stack.folder / "edited.json", probes)
    result = command("probes", "rescore", run.journal, "edited.json", "--out", "new.jsonl", cwd=stack.folder)
    assert stack.heard == heard
    result.probes = {record["id"]: record for record in records(stack.folder / "new.jsonl", "probe")}
    return result


def test_edited_expectations_give_new_results_in_a_journal_that_keeps_its_date(stack):
    stack.reply = lambda text: (stack.add("notes", text), "хорошо")[1]
    run = stack.run(
        [probe("fixed", WRONG), probe("stricter", HELLO), probe("rows", HELLO["say"]), probe("whole", HELLO)]
    )
    matched = {"notes": {"match": {"text": {"contains": "{{nonce}}"}}}}
    edited = [
        probe("fixed", HELLO),
        probe("stricter", HELLO | {"stores": {}}),
        probe("rows", turn(HELLO["say"], stores=matched)),
        probe("whole", HELLO, stores={"notes": 2}),
    ]
    result = rescore(stack, run, edited)
    assert [record["status"] for record in result.probes.values()] == ["pass", "fail", "pass", "fail"]
    assert result.returncode == 1
    old, new = records(run.journal)[0], records(stack.folder / "new.jsonl")[0]
    assert (new["started"], new["rescore_of"]["journal"]) == (old["started"], run.journal.name)


@pytest.mark.parametrize(
    ("before", "after", "why"),
    [
        (probe("a", HELLO), probe("a", HELLO | {"say": "здравствуй"}), "its utterances changed"),
        (probe("a", HELLO), probe("a", HELLO, "ещё"), "its utterances changed"),
        (probe("a", HELLO), probe("a", HELLO | {"wait": 5}), "its utterances changed"),
        (probe("a", WRONG, HELLO), probe("a", HELLO, HELLO), "turn 2 was never sent"),
        (probe("a", HELLO, cleanup=["раз"]), probe("a", HELLO, cleanup=["два"]), "its utterances changed"),
        (probe("b", HELLO), probe("a", HELLO), "it is not in the journal"),
        (probe("a", HELLO, "да"), probe("a", HELLO | {"stores": {}}, "да"), "the run did not wait for late writes"),
        (
            probe("a", HELLO | {"capture": {"x": {"regex": "х"}}}, "{{x}}"),
            probe("a", HELLO | {"capture": {"x": {"regex": "ш"}}}, "{{x}}"),
            "its utterances changed",
        ),
    ],
)
def test_what_the_journal_cannot_show_needs_a_new_run(stack, before, after, why):
    stack.target(stores={"notes": "settle = 0.01"})
    result = rescore(stack, stack.run([before]), [after])
    assert result.returncode == 3
    assert result.probes["a"]["reason"].startswith(f"needs a new run: {why}")


def test_a_masked_reply_cannot_turn_a_failure_into_a_pass(stack):
    stack.reply = lambda text: "токен hunter2xyz"
    stack.target(link='headers = { A = "${WHO}" }')
    probes = [probe("a", turn("раз", reply={"not": {"regex": "hunter\\d"}}))]
    run = stack.run(probes, env={"WHO": "hunter2xyz"})
    assert run.statuses == ["fail"]
    assert rescore(stack, run, probes).probes["a"]["status"] == "fail"
    (stack.folder / "new.jsonl").unlink()
    edited = [probe("a", turn("раз", reply={"not": {"regex": "hunter[0-9]"}}))]
    assert "hides a secret" in rescore(stack, run, edited).probes["a"]["reason"]


def test_an_error_stays_an_error(stack):
    stack.reply = lambda text: stack.request.hang_up()
    result = rescore(stack, stack.run([probe("a", HELLO)]), [probe("a", turn(HELLO["say"], stores={}))])
    assert result.probes["a"]["status"] == "error"


@pytest.mark.parametrize("defect", ["no-write", "double-write", "wrong-day", "ignore-cancel", "flaky"])
def test_unedited_files_give_the_run_s_own_results(tmp_path, defect):
    field = ROOT / "probes/probes_field.json"
    run = command("run-probes", field, "--defect", defect, "-k", "remind", "--out", "old.jsonl", cwd=tmp_path)
    again = command("probes", "rescore", "old.jsonl", field, "--out", "new.jsonl", cwd=tmp_path)
    assert again.returncode == run.returncode != 0
    assert statuses(tmp_path / "new.jsonl") == statuses(tmp_path / "old.jsonl")
    assert records(tmp_path / "new.jsonl")[1:] == records(tmp_path / "old.jsonl")[1:]
