"""Steps that wait for what the assistant does by itself."""

import pytest

from tests.support.cli import command, records
from tests.support.stack import probe, turn

OWN = {"match": {"text": {"contains": "{{nonce}}"}}}
FIRES = {"within": 3, "not_before": 1, "stores": {"tasks": OWN, "notes": "any"}}


def fires_after(stack, *seconds):
    def reply(text):
        stack.add("notes", text)
        for delay in seconds:
            stack.later(delay, stack.add, "tasks", text) if delay else stack.add("tasks", text)
        return "напомню"

    stack.reply = reply


@pytest.mark.parametrize(
    ("seconds", "failed"),
    [([1.3], []), ([0], ["not_before"]), ([], ["stores.tasks"]), ([4], ["within"]), ([1.3, 1.8], ["stores.tasks"])],
)
def test_a_change_must_come_once_and_in_time(stack, seconds, failed):
    fires_after(stack, *seconds)
    stack.target(settle=2)
    result = stack.run([probe("a", "напомни {{nonce}}", FIRES)])
    step = records(result.journal, "turn")[1]
    assert [check["name"] for check in step["checks"] if not check["ok"]] == failed
    assert (result.statuses, stack.turns[1:], "lag" in step) == (["fail" if failed else "pass"], [], False)
    assert ("(wait up to 3 s)" in result.stderr) == bool(failed)
    again = command("probes", "rescore", result.journal, "probes_test.json", "--out", "new.jsonl", cwd=stack.folder)
    assert (again.returncode, records(stack.folder / "new.jsonl")[1:]) == (
        result.returncode,
        records(result.journal)[1:],
    )
    assert (
        command("probes", "report", result.journal, "--html", "-", cwd=stack.folder).stdout.count("waits up to 3 s")
        == 1
    )


@pytest.mark.parametrize(
    ("step", "status"),
    [({"within": 0.5}, "error"), ({"within": 9, "not_before": 1.5}, "error"), ({"within": 9}, "pass")],
)
def test_a_change_that_came_while_nothing_was_reading_is_not_timed(stack, step, status):
    fires_after(stack, 1)
    assert stack.run([probe("a", turn("напомни {{nonce}}", wait=2), step | {"stores": FIRES["stores"]})]).statuses == [
        status
    ]


def test_a_step_answers_for_the_bare_turn_before_it(stack):
    fires_after(stack, 0)
    reason = stack.run([probe("a", "напомни {{nonce}}", {"within": 1, "stores": {"tasks": 1}})]).probes["a"]["reason"]
    assert reason.startswith("turn 2: stores.notes: expected no change")


@pytest.mark.parametrize(("seconds", "status"), [([0.8], "fail"), ([], "pass")])
def test_a_step_that_expects_nothing_watches_to_the_end(stack, seconds, status):
    fires_after(stack, *seconds)
    assert stack.run(
        [probe("a", "напомни", {"within": 2, "stores": {"notes": 1}}, {"within": 2, "stores": {}})]
    ).statuses == [status]


@pytest.mark.parametrize(
    ("turns", "said"),
    [
        ([FIRES], "cannot come first"),
        (["раз", {"stores": {}}], 'for a waiting step "within" and "stores"'),
        (["раз", {"within": 5}], 'needs "within" and "stores"'),
        (["раз", {"not_before": 5, "stores": {"notes": 1}}], 'needs "within" and "stores"'),
        (["раз", turn("два", within=5, stores={})], "a waiting step says nothing"),
        (["раз", FIRES | {"reply": "да"}], "a waiting step says nothing"),
        (["раз", FIRES | {"stores": {}}], "needs a change to wait for"),
    ],
)
def test_a_bad_step_is_refused(stack, turns, said):
    result = stack.run([probe("a", *turns)])
    assert (result.returncode, stack.heard, said in result.stderr) == (2, [], True), result.stderr


@pytest.mark.parametrize(("seconds", "status"), [(1.3, "pass"), (0, "fail")])
def test_the_fixture_waits(stack, seconds, status):
    fires_after(stack, seconds)
    stack.target()
    source = """
def test_fires(assistant):
    assert assistant.wait(5, {"tasks": 1, "notes": "any"}, not_before=1, after="напомни")["tasks"].added
"""
    (stack.folder / "test_own.py").write_text(source)
    command("pytest", "--probe-target=probes.toml", "--probe-out=j.jsonl", cwd=stack.folder)
    assert [line["status"] for line in records(stack.folder / "j.jsonl", "probe")] == [status]
