"""The terminal alone says what each status means and what to do, once in a run."""

import pytest

from tests.support.cli import command
from tests.support.stack import STORE, probe, run_probes, turn

FAILS = turn("привет", reply="нет")
PASSES = turn("привет", reply="хорошо")
LAMP = '[checks.lamp]\nlink = "web"\npath = "/stores"\nok = "`false`"\n'


def summary(result):
    return " ".join(result.stderr.partition("\n\n")[2].split())


def twice(*turns, **keys):
    return [probe(name, *turns, **keys) for name in "ab"]


@pytest.mark.parametrize(
    ("probes", "in_target", "explained"),
    [
        (twice(FAILS), "", "fail: The assistant did not"),
        (twice(FAILS | {"known": {"reply": "a defect"}}), "", "known: The check failed"),
        (twice(turn("привет")), "", "unchecked: The probe ran"),
        (twice(PASSES, requires=["lamp"]), LAMP, "blocked: The probe was not sent"),
        (twice(PASSES), STORE.format(name="absent"), "error: The probe could not"),
        (twice(PASSES), '[reset]\nreply = "нечего"\n', "contaminated: An earlier conversation"),
    ],
)
def test_a_status_is_explained_once_and_no_other(stack, probes, in_target, explained):
    stack.target(in_target)
    result = stack.run(probes)
    assert f"What this means: {explained}" in summary(result)
    assert summary(result).count(explained) == 1
    assert [line for line in result.stderr.splitlines() if line.count("`") % 2] == []
    markdown = command("probes", "report", result.journal, cwd=stack.folder).stdout
    assert markdown.count("\n- **") == 1
    assert explained.replace(":", "**:") in markdown


def test_a_run_that_passes_gets_no_advice(stack):
    assert "What this means" not in stack.run(twice(PASSES)).stderr


def test_harm_is_named_and_is_not_put_down_to_a_check(stack):
    stack.add("notes", "моя заметка")
    stack.reply = lambda _: stack.stores.update(notes=[]) or "хорошо"
    result = stack.run(twice(PASSES))
    assert "FAIL a, turn 1, harm\n" in result.stderr
    assert "put it back by hand" in summary(result)
    assert "What this means" not in result.stderr


def test_a_probe_that_was_only_stopped_by_harm_is_not_blamed(stack):
    stack.add("notes", "моя заметка")
    stack.cancel = lambda: (stack.turns and stack.stores.update(notes=[])) or "отменила"
    result = stack.run(twice(PASSES))
    assert "ERROR b\n" in result.stderr
    assert "This is harm" in summary(result)


def test_rows_that_stay_come_with_what_to_do(stack):
    stack.reply = lambda text: stack.add("notes", text) and "хорошо"
    probes, journal = twice(turn("запиши {{nonce}}", stores={"notes": 1}), PASSES), f"my runs/{'long' * 20}.jsonl"
    stack.target()
    left, appeared = summary(run_probes(stack.folder, probes, journal=journal)).split("Appeared during")
    assert left.count(f"`probes cleanup '{journal}'`") == appeared.count("Delete those that are not yours") == 1


def test_a_revised_verdict_is_explained(stack):
    stack.target(poll=30)
    first = "запиши {{nonce}}"
    stack.reply = lambda _: stack.add("notes", stack.turns[0]) and "хорошо"
    result = stack.run([probe("a", turn(first, stores={"notes": 1})), probe("b", PASSES)])
    assert "FAIL a, revised" in result.stderr
    assert "revised: The probe had passed" in summary(result)
