"""A fault in the harness itself must not cost the cleanup, the journal's end or the alert."""

import json

import pytest

from tests.support.cli import command, records, write_json
from tests.support.stack import probe, turn

# Raises once, at the first call that is made after the probe's turn has reached the stack, or at the turn itself.
INJECT = """
import importlib, pathlib, sys
from harness.cli.main import probes

module, _, path = sys.argv.pop(1).partition(":")
owner, *middle, name = importlib.import_module(module), *path.split(".")
for step in middle:
    owner = getattr(owner, step)
real, raised = getattr(owner, name), []

def faulty(*args, **kwargs):
    result = real(*args, **kwargs)
    if pathlib.Path("heard").exists() and not raised:
        raised.append(name)
        raise ZeroDivisionError("injected")
    return result

setattr(owner, name, faulty)
probes()
"""
STEPS = [
    "harness.target.calls:Caller.send",
    "harness.target.response:Response.reply",
    "harness.judge.attempt:check_reply",
    "harness.target.stack:Stack.read",
    "harness.target.stack:diff",
    "harness.judge.judge:Judge.mark",
    "harness.judge.attempt:AttemptJudge.awaits_write",
    "harness.judge.attempt:AttemptJudge._guard",
    "harness.judge.leaks:LeakDetector.see",
    "harness.journal.writing:JournalWriter.write",
    "harness.reports.terminal:TerminalReport.__call__",
    "harness.runner.attempt:has_landed",
]


@pytest.mark.parametrize("step", STEPS)
def test_an_exception_at_any_step_of_a_turn(stack, step):
    def reply(text):
        (stack.folder / "heard").touch()
        stack.add("notes", text) if text.startswith("запиши") else stack.stores["notes"].pop()
        return "хорошо"

    alerts = []
    stack.reply, stack.routes["/hook"] = reply, lambda request: (alerts.append(json.loads(request.body)), {})[1]
    stack.add("notes", "хозяйская")
    stack.target('[alerts.hook]\nlink = "web"\npath = "/hook"\njson = { text = "{{title}}" }')
    save = turn("запиши {{nonce}}", reply="хорошо", stores={"notes": 1})
    write_json(stack.folder / "p.json", [probe("a", save, cleanup=["удали {{nonce}}"])])
    result = command("python", "-c", INJECT, step, "nightly", "p.json", "--dir", "nights", cwd=stack.folder)
    [journal] = stack.folder.glob("nights/night-*.jsonl")
    assert (result.returncode, "injected" in result.stderr) == (3, True), result.stderr
    assert ([line["status"] for line in records(journal, "probe")], records(journal)[-1]["type"]) == (["error"], "stop")
    assert ([row["text"] for row in stack.stores["notes"]], stack.heard[-1]) == (["хозяйская"], "отмена")
    assert alerts == [{"text": "probes: run incomplete"}]
