"""The shipped probes against the sandbox, through the real commands."""

import pytest

from harness.sandbox.defects import DEFECTS
from tests.support import cli

FIELD, TOOLS, PUSHES = "probes_field.json", "probes_tools.json", "probes_pushes.json"
# Each defect, and a probe that must fail on it.
CATCHERS = {
    "no-write": (FIELD, "fact-recall"),
    "double-write": (FIELD, "shopping-add"),
    "late-twin": (FIELD, "note-recall"),
    "late-write": (FIELD, "world-questions"),
    "wrong-store": (FIELD, "note-recall"),
    "write-before-confirm": (FIELD, "clear-declined"),
    "wrong-day": (FIELD, "remind-tomorrow"),
    "fires-early": (PUSHES, "remind-fires"),
    "never-fires": (PUSHES, "remind-fires"),
    "fires-deleted": (PUSHES, "remind-called-off"),
    "stale-recall": (FIELD, "fact-recall"),
    "ignore-cancel": (FIELD, "remind-cancelled"),
    "flaky": (FIELD, "remind-next-week"),
    "no-recall": (FIELD, "fact-recall"),
    "no-praxis": (TOOLS, "attention-acknowledged"),
    "english-tools": (TOOLS, "light-on-off"),
    "russian-argv": (TOOLS, "restart-container"),
}


def run(journal, *arguments):
    result = cli.command("run-probes", *arguments, "--out", journal, cwd=journal.parent)
    assert journal.exists(), result.stderr
    return result.returncode, cli.statuses(journal)


def test_all_25_pass_twice_and_leave_the_stores_as_they_were(tmp_path):
    with cli.sandbox(tmp_path / "standing.toml", "--poll-every", "0.05") as target:
        for journal in [tmp_path / "first.jsonl", tmp_path / "second.jsonl"]:
            code, statuses = run(journal, cli.ROOT / "probes" / FIELD, "--target", target)
            assert (code, list(statuses.values())) == (0, ["pass"] * 25)
            [end] = cli.records(journal, "end")
            assert end["after"] == end["before"]
            assert not end.get("left_behind")


def test_without_a_reset_the_parked_question_leaks(tmp_path):
    code, statuses = run(tmp_path / "run.jsonl", FIELD, "--no-reset")
    assert (code, statuses["remind-abandoned"], statuses["small-talk"]) == (3, "pass", "contaminated")


def test_the_tool_probes_pass_with_consent(tmp_path):
    code, statuses = run(tmp_path / "run.jsonl", TOOLS, "--allow-acts")
    assert (code, set(statuses.values())) == (0, {"pass"})


def test_a_reminder_is_heard_and_no_message_is_left_behind(tmp_path):
    code, statuses = run(tmp_path / "run.jsonl", PUSHES)
    [end] = cli.records(tmp_path / "run.jsonl", "end")
    assert (code, set(statuses.values()), "left_behind" in end, end["before"]) == (0, {"pass"}, False, end["after"])


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_shipped_probe_catches_each_defect(tmp_path, defect):
    file, probe = CATCHERS[defect]
    code, statuses = run(tmp_path / "run.jsonl", file, "--allow-acts", "--defect", defect)
    assert (code, statuses[probe]) == (1, "fail")
