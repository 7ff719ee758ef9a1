"""A command that is started with `<&-`, `>&-` or `2>&-` does its job and gives its own exit code."""

import os
import pty
import shutil
from pathlib import Path

import pytest

from harness.cli.main import COMMANDS
from tests.support.cli import command, records, started, until, write_json
from tests.support.stack import probe, turn

JOBS = {
    "run-probes good.json": 0,
    "run-probes bad.json": 1,
    "run-probes absent.json": 2,
    "store-counts": 0,
    "probes": 2,
    "probes --version": 0,
    "probes run good.json": 0,
    "probes rescore run.jsonl good.json": 0,
    "probes cleanup run.jsonl --target sandbox": 0,
    "probes doctor --target sandbox": 0,
    "probes init --from llama-server": 0,
    "probes chat --target sandbox": 0,
    "probes lint good.json": 0,
    "probes vary good.json --out varied.json": 0,
    "probes schema target": 0,
    "probes compare run.jsonl run.jsonl": 0,
    "probes report run.jsonl": 0,
    "probes nightly bad.json --target sandbox": 1,
    "probes schedule good.json --target sandbox": 0,
    "probes derive --spec spec.md --out derived.json": 0,
    "probes score run.jsonl --spec spec.md --out verdicts.json": 0,
    "probes ledger --spec spec.md --domains domains.yaml --verdicts scored.json --out ledger.yaml": 0,
    "probes eval routing.json --min 10%": 0,
    "probes sandbox --exit-with-stdin": 0,
    "python -m harness.sandbox --exit-with-stdin": 0,
}


def closing(*descriptors):
    return lambda: [os.close(descriptor) for descriptor in descriptors]


def test_every_command_has_a_job_here():
    assert set(COMMANDS) <= {word for job in JOBS for word in job.split()}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name, reply in (("good", {"not": "ошибка"}), ("bad", "этого не будет")):
        write_json(folder / f"{name}.json", [probe(name, turn("привет", reply=reply), criteria=["greets"])])
    (folder / "spec.md").write_text("### Talk\nState: live\n\nDoD:\n- It greets. {#greets}\n")
    (folder / "domains.yaml").write_text("domains: [home]\ncapabilities: {talk: [home]}")
    command("run-probes", "good.json", "--out", "run.jsonl", cwd=folder)
    command("probes", "score", "run.jsonl", "--spec", "spec.md", "--out", "scored.json", cwd=folder)
    return folder


@pytest.mark.parametrize("closed", [(0, 1), (2,)], ids=["stdin-stdout", "stderr"])
@pytest.mark.parametrize("job", JOBS)
def test_the_exit_code_is_the_command_s_own(inputs, tmp_path, job, closed):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    with started(*job.split(), cwd=tmp_path, preexec_fn=closing(*closed)) as run:
        printed, complaints = run.communicate(timeout=120)
    assert (run.returncode, "Traceback" in printed + complaints) == (JOBS[job], False), printed + complaints


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="descriptors are read from /proc")
@pytest.mark.parametrize("closed", [(0,), (1,), (2,), (0, 2), (0, 1, 2)], ids=str)
def test_no_journal_or_socket_takes_a_standard_descriptor(stack, closed):
    stack.target()
    stack.reply = lambda text: (stack.over.wait(), "хорошо")[1]
    write_json(stack.folder / "p.json", [probe("a", turn("привет", reply="хорошо"))])
    with started("run-probes", "p.json", cwd=stack.folder, preexec_fn=closing(*closed)) as run:
        until(lambda: stack.turns)
        held = {str(Path(f"/proc/{run.pid}/fd/{descriptor}").readlink()) for descriptor in closed}
        stack.over.set()
        assert (held, run.wait(60)) == ({os.devnull}, 0)
    [journal] = (stack.folder / "out").iterdir()
    assert [end["totals"] for end in records(journal, "end")] == [{"pass": 1}]


def test_a_terminal_that_goes_away_does_not_stop_a_run(stack):
    stack.target()
    stack.reply = lambda text: (stack.over.wait(), "хорошо")[1]
    write_json(stack.folder / "p.json", [probe(name, turn(name, reply="хорошо")) for name in ("a", "b")])
    window, terminal = pty.openpty()
    with started("run-probes", "p.json", cwd=stack.folder, env={"TERM": "xterm"}, stderr=terminal) as run:
        until(lambda: stack.turns)
        os.close(terminal)
        os.close(window)
        stack.over.set()
        assert (run.wait(60), stack.turns) == (0, ["a", "b"])
