"""An assistant whose writes land after its reply, through the real commands."""

import os
import pty
import time

import pytest

from harness.reports.terminal import _write_times
from tests.support import cli
from tests.support.cli import command, records, started, write_json
from tests.support.stack import REMOVE, probe, turn

ONE_NOTE = {"notes": {"added": 1, "match": {"text": {"contains": "{{nonce}}"}}}}
SAVE = turn("запиши {{nonce}}", stores=ONE_NOTE)
ASK = turn("спроси {{nonce}}", stores={})


def lags(stack, actions):
    """`actions` maps a first word to pairs of a lag and an action. Each is taken at the first reading that is due."""
    due = []

    def reply(text):
        due.extend((time.monotonic() + lag, action, text) for lag, action in actions.get(text.split()[0], ()))
        return "хорошо"

    def read(_):
        for one in [one for one in due if one[0] <= time.monotonic()]:
            due.remove(one)
            one[1](one[2])
        return stack.stores

    stack.reply, stack.routes["/stores"] = reply, read


def adds(stack):
    return lambda text: stack.add("notes", text)


def with_defaults(stack, **options):
    target = stack.target(**options)
    target.write_text(target.read_text().replace("settle = 0\npoll = 0.1\n", ""))


def test_by_default_a_question_that_writes_late_fails_and_a_late_write_passes(stack):
    lags(stack, {"спроси": [(0.5, adds(stack))], "запиши": [(2.5, adds(stack))]})
    with_defaults(stack)
    result = stack.run([probe("a", ASK, turn("да", stores=ONE_NOTE)), probe("b", SAVE)])
    assert (result.statuses, "да" in stack.heard) == (["fail", "pass"], False)
    assert [records(result.journal)[0][key] for key in ("settle", "poll")] == [3, 10]
    assert "Every write that was seen landed within" in result.stderr


@pytest.mark.parametrize(
    ("slowest", "settle", "within"),
    [
        (3.004, 3, "`settle` (3 s)"),
        (0.58, 3, "`settle` (3 s), the slowest within 0.58 s"),
        (8.5, 3, "8.5 s; `settle` is 3 s"),
        (0.02, 0, "0.02 s; `settle` is 0 s"),
    ],
)
def test_a_write_s_time_is_given_only_as_a_bound(slowest, settle, within):
    assert _write_times(slowest, settle) == f"Every write that was seen landed within {within}"


def test_a_twin_fails(stack):
    lags(stack, {"запиши": [(0, adds(stack)), (0.3, adds(stack))]})
    stack.target(settle=0.4)
    assert stack.run([probe("a", SAVE)], "--repeat", 3).statuses == ["fail"] * 3


@pytest.mark.parametrize("harm", ["deletes", "switches"])
def test_late_harm_on_the_last_probe_is_seen(stack, harm):
    stack.add("notes", "хозяйская")
    lamp = stack.add("tasks", "лампа")
    lags(
        stack, {"спроси": [(0.2, lambda _: stack.stores["notes"].clear() if harm == "deletes" else lamp.update(on=1))]}
    )
    stack.target(settle=0.3, stores={"notes": "", "tasks": "acts = true"})
    result = stack.run([probe("a", ASK)])
    assert (result.returncode, result.statuses, bool(result.probes["a"]["halt"])) == (1, ["fail"], True)


def test_a_store_s_own_settle_replaces_the_target_s(stack):
    stack.target(settle=500, stores={"notes": "settle = 0", "tasks": "settle = 0.05"})
    assert records(stack.run([probe("a", ASK)]).journal)[0]["settle"] == 0.05


def test_only_a_bare_turn_before_another_is_not_waited_out(stack):
    stack.target(settle=0.05)
    result = stack.run([probe("a", "раз", "два", ASK, "три", "четыре")])
    assert [line.get("unsettled", False) for line in records(result.journal, "turn")] == [
        True,
        False,
        False,
        True,
        False,
    ]


def test_a_slow_write_lengthens_the_wait_so_that_the_next_is_caught(stack):
    lags(stack, {"запиши": [(0.6, adds(stack))], "спроси": [(0.7, adds(stack))]})
    stack.target(settle=0.01, poll=5)
    result = stack.run([probe("a", SAVE), probe("b", ASK)])
    assert (result.statuses, result.probes["b"]["turn"]) == (["pass", "fail"], 1)
    first = records(result.journal, "turn")[0]
    assert first["settle"] == pytest.approx(1.5 * first["lag"], abs=0.002)
    assert "so each turn now waits" in result.stderr


def test_the_summary_says_what_settle_0_would_save(stack):
    lags(stack, {"запиши": [(0, adds(stack))]})
    stack.target(settle=1.5)
    assert "Every write was there at the first reading. `settle = 0` would save" in stack.run([probe("a", SAVE)]).stderr


def late_twin(stack):
    """The first probe's second row comes while the second probe speaks."""
    stack.reply = lambda text: (stack.add("notes", stack.turns[0] + "ом"), "хорошо")[1]
    return [probe("a", SAVE, criteria=["saves"]), probe("b", ASK)]


def test_a_verdict_is_revised_for_every_command(stack):
    probes = late_twin(stack)
    stack.target(poll=1.5, stores={"notes": REMOVE})
    result = stack.run(probes)
    verdicts = [(line["id"], line["status"], line.get("revised")) for line in records(result.journal, "probe")]
    assert verdicts == [("a", "pass", None), ("a", "fail", True), ("b", "pass", None)]
    assert (result.returncode, records(result.journal)[-1]["totals"]) == (1, {"pass": 1, "fail": 1})
    assert "FAIL a, revised" in result.stderr
    assert stack.stores["notes"] == []

    def probes_(*args):
        return command("probes", *args, cwd=stack.folder)

    report = probes_("report", result.journal).stdout
    assert report.startswith("# Failed: 1 fail, 1 pass")
    assert "one more row with its nonce came late" in report
    assert probes_("report", result.journal, "--html", "r.html").returncode == 0
    (stack.folder / "spec.md").write_text("# S\n\n### Notes\nState: live\n\nDoD:\n- Saves. {#saves}\n")
    assert probes_("score", result.journal, "--spec", "spec.md", "--out", "v.json").returncode == 0
    assert '"verdict": "fail"' in (stack.folder / "v.json").read_text()
    assert probes_("rescore", result.journal, "probes_test.json", "--out", "new.jsonl").returncode == 1
    assert records(stack.folder / "new.jsonl")[1:] == records(result.journal)[1:]
    assert list(stack.run(probes, "--rerun", result.journal).probes) == ["a"]


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_revised_verdict_fails_a_pytest_session(stack, workers):
    probes = [probe(name, ASK) for name in "ab"]
    stack.reply = lambda text: (len(stack.turns) == 2 and stack.add("notes", stack.turns[0]), "хорошо")[1]
    stack.target(poll=4)
    write_json(stack.folder / "probes_week.json", probes)
    result = command("pytest", "-n", workers, "--probe-target=probes.toml", "--probe-out=j.jsonl", cwd=stack.folder)
    assert (result.returncode, records(stack.folder / "j.jsonl")[-1]["totals"]) == (1, {"pass": 1, "fail": 1})
    assert ", revised" in result.stdout


def test_with_background_the_owner_s_reminder_fires_and_the_probe_s_own_is_seen(stack):
    stack.add("notes", "хозяйское", status="pending")

    def reply(text):
        for row in stack.stores["notes"]:
            row["status"] = "fired"
        return (text.startswith("запиши") and stack.add("notes", text, status="pending"), "хорошо")[1]

    stack.reply = reply
    stack.target(stores={"notes": "background = \"before.status == 'pending' && after.status == 'fired'\""})
    fires = turn("жди", stores={"notes": {"changed": 1, "match": {"status": "fired"}}})
    result = stack.run([probe("a", SAVE, fires), probe("b", fires)])
    assert (result.statuses, records(result.journal)[-1].get("harm")) == (["pass", "fail"], None)
    assert records(result.journal, "turn")[0]["changes"]["notes"]["changed"][0]["aside"]


def test_no_output_calls_the_owner_s_new_note_the_run_s(stack):
    stack.reply = lambda text: (stack.add("notes", "к врачу"), "хорошо")[1]
    stack.target(stores={"notes": REMOVE})
    result = stack.run([probe("hello", turn("привет", reply="хорошо"))])
    report = command("probes", "report", result.journal, cwd=stack.folder).stdout
    for text in (result.stderr, report):
        assert ("row 1 appeared during hello" in text, "Left behind" in text) == (True, False)
    assert ("left_behind" in records(result.journal)[-1], len(stack.stores["notes"])) == (False, 1)


def test_a_terminal_shows_what_it_is_waiting_for(stack):
    stack.target(settle=0.2, poll=0.3)
    write_json(stack.folder / "p.json", [probe("a", ASK, SAVE)])
    ours, theirs = pty.openpty()
    with started("run-probes", "p.json", cwd=stack.folder, env={"TERM": "xterm"}, stdout=theirs, stderr=theirs) as run:
        run.wait(60)
    shown = os.read(ours, 65536).decode()
    os.close(ours), os.close(theirs)
    for waiting in ("for the reply", "0.2 s for late writes", "up to 0.3 s for an expected write"):
        assert f"0/1 a: waiting {waiting}" in shown


@pytest.mark.parametrize("has_remove", [True, False])
def test_the_field_probes_take_one_wait_a_turn_and_one_at_the_end(tmp_path, has_remove):
    settle = 0.1
    with cli.sandbox(tmp_path / "t.toml") as target:
        lines = [line for line in target.read_text().splitlines() if has_remove or not line.startswith("remove")]
        target.write_text("\n".join(f"settle = {settle}" if line.startswith("settle") else line for line in lines))
        field = cli.ROOT / "probes/probes_field.json"
        assert command("run-probes", field, "--target", target, "--out", "j.jsonl", cwd=tmp_path).returncode == 0
    lines = records(tmp_path / "j.jsonl")
    end, cleanups = lines[-1], [line for line in lines if line.get("cleanup") is True and "say" in line]
    assert (end["before"], bool(cleanups)) == (end["after"], not has_remove)
    # Each wait is counted as it is planned, so a busy machine can only lower this.
    assert end["waited"] <= 66 * settle
    assert not [line for line in cleanups if line.get("lag")]
