"""Signals, a full disk, a closed pipe, and two runs at once."""

import os
import resource
import signal
import subprocess

import pytest

from harness.results.run import read_run
from tests.support.cli import command, records, started, until, write_json
from tests.support.stack import probe, turn

HELLO = turn("привет", reply="хорошо")
STUCK = [probe("done", HELLO), probe("stuck", HELLO, "зависни", "да", cleanup=["убери"]), probe("never", "никогда")]


def stuck_run(stack, **options):
    stack.reply = lambda text: (text == "зависни" and stack.over.wait(), "хорошо")[1]
    stack.target(timeout=100)
    write_json(stack.folder / "p.json", STUCK)
    return started("run-probes", "p.json", "--out", "j.jsonl", cwd=stack.folder, **options)


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_keeps_the_finished_turns_cleans_up_and_resets(stack, number, code):
    with stuck_run(stack) as run:
        until(lambda: "зависни" in stack.heard)
        run.send_signal(number)
        assert run.wait(30) == code
    assert stack.heard[-4:] == ["зависни", "отмена", "убери", "отмена"]
    journal = read_run(stack.folder / "j.jsonl")
    assert [(c.verdict.id, c.verdict.status) for c in journal.each_attempt()] == [("done", "pass"), ("stuck", "error")]
    assert [line.reply for line in journal.attempts["stuck"][0].conversation.turns] == ["хорошо", None]
    assert not records(journal.journal.path, "end")


def test_a_first_signal_lets_a_cleanup_finish_and_a_second_does_not(stack):
    stack.reply = lambda text: (text == "убери" and stack.over.wait(), "хорошо")[1]
    stack.target(timeout=100)
    write_json(stack.folder / "p.json", [probe("a", HELLO, cleanup=["убери"])])
    with started("run-probes", "p.json", "--out", "j.jsonl", cwd=stack.folder) as run:
        until(lambda: "убери" in stack.heard)
        run.send_signal(signal.SIGINT)
        with pytest.raises(subprocess.TimeoutExpired):
            run.wait(1.5)
        run.send_signal(signal.SIGINT)
        assert run.wait(30) == 130
    assert stack.heard[-2:] == ["убери", "отмена"]


def test_ctrl_c_on_the_sandbox_still_reaches_it_for_the_last_reset(tmp_path):
    write_json(tmp_path / "p.json", [probe("a", "напомни полить цветы в 18:00", turn("привет", wait=100))])
    with started("run-probes", "p.json", "--out", "j.jsonl", cwd=tmp_path, start_new_session=True) as run:
        until(lambda: (tmp_path / "j.jsonl").exists() and records(tmp_path / "j.jsonl", "turn"))
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait(30) == 130
    assert records(tmp_path / "j.jsonl", "reset")[-1]["reply"] == "Отменила."


def test_kill_9_leaves_a_readable_journal_and_no_lock(stack):
    with stuck_run(stack) as run:
        until(lambda: "зависни" in stack.heard)
        run.kill()
    journal = read_run(stack.folder / "j.jsonl")
    assert not journal.is_closed
    assert [c.state for c in journal.each_attempt()] == ["pass", "error"]
    again = stack.run(STUCK, "--rerun", "j.jsonl")
    assert again.probes["stuck"]["reason"].startswith("held back")
    assert stack.turns[-2:] == ["зависни", "никогда"]


def test_a_second_run_on_one_conversation_sends_nothing_and_names_the_holder(stack):
    with stuck_run(stack) as run:
        until(lambda: "зависни" in stack.heard)
        heard = list(stack.heard)
        stack.target(name="other.toml", url=f"http://localhost:{stack.port}/")
        second = stack.run([probe("b", HELLO)], "--target", "other.toml", env={"TMPDIR": str(stack.folder)})
        assert (second.returncode, stack.heard, second.journal.exists()) == (3, heard, False)
        assert f"pid {run.pid}" in second.stderr
        stack.later(1, stack.over.set)
        assert stack.run([probe("b", turn("потом", reply="хорошо"))], "--wait-lock", 60).returncode == 0
    assert stack.turns[-2:] == ["никогда", "потом"]


def test_a_full_disk_stops_the_run_and_every_finished_line_reads_back(stack):
    stack.target()
    write_json(stack.folder / "p.json", [probe(f"p{n}", HELLO, cleanup=["убери"]) for n in range(20)])

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    with started("run-probes", "p.json", "--out", "j.jsonl", cwd=stack.folder, preexec_fn=fill_the_disk) as run:
        assert "j.jsonl: cannot be written" in run.stderr.read()
        assert run.wait() == 3
    journal = read_run(stack.folder / "j.jsonl")
    assert not journal.is_closed
    assert next(journal.each_attempt()).state == "pass"
    assert stack.turns.count("привет") == stack.turns.count("убери") < 20
    assert stack.heard[-1] == "отмена"


def test_closed_pipes_do_not_stop_a_run(stack):
    stack.target()
    write_json(stack.folder / "p.json", [probe(f"p{n}", HELLO) for n in range(5)])
    reader, writer = os.pipe()
    os.close(reader)
    with started("run-probes", "p.json", cwd=stack.folder, stdout=writer, stderr=subprocess.STDOUT) as run:
        os.close(writer)
        assert run.wait(60) == 0
    [journal] = (stack.folder / "out").iterdir()
    assert records(journal)[-1]["totals"] == {"pass": 5}


def test_the_journal_is_private_goes_to_a_pipe_and_is_never_overwritten(stack):
    stack.target()
    write_json(stack.folder / "p.json", [probe("a", HELLO)])
    piped = command("run-probes", "p.json", cwd=stack.folder)
    [journal] = (stack.folder / "out").iterdir()
    assert piped.stdout == journal.read_text()
    assert "привет" in piped.stdout
    assert journal.stat().st_mode & 0o777 == 0o600
    again = command("run-probes", "p.json", "--out", journal, cwd=stack.folder)
    assert (again.returncode, journal.read_text(), stack.turns) == (2, piped.stdout, ["привет"])


def test_a_journal_that_the_shell_redirects_is_private_too(stack):
    stack.target()
    write_json(stack.folder / "p.json", [probe("a", HELLO)])
    copy = stack.folder / "raw.jsonl"
    with copy.open("w") as file:
        copy.chmod(0o644)
        with started("run-probes", "p.json", cwd=stack.folder, stdout=file) as run:
            assert run.wait(60) == 0
    assert (copy.stat().st_mode & 0o777, records(copy)[-1]["type"]) == (0o600, "end")
