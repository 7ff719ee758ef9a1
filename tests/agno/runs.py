"""Runs on a shipped target, with time enough for a model on a busy machine."""

import os
from types import SimpleNamespace

from tests.support.cli import command, records, statuses, write_json

SECONDS = 900
# Longer than the server's context.
TOO_LONG = "word " * 5000


def start_from(name, folder, more=""):
    assert command("probes", "init", "--from", name, cwd=folder).returncode == 0
    edit(folder, "timeout = 120", f"timeout = {SECONDS}", more)


def edit(folder, old, new, more=""):
    text = (folder / "probes.toml").read_text()
    assert old in text
    (folder / "probes.toml").write_text(text.replace(old, new) + more)


def call(folder, *args, env=None):
    agent = {"AGUI_URL": f"{os.environ['AGNO_URL']}/agui", "AGUI_TOKEN": os.environ["AGNO_TOKEN"]}
    return command(*args, cwd=folder, env=agent | (env or {}), timeout=2 * SECONDS)


def run(folder, env=None, **turns):
    probes = write_json(folder / "probes.json", [{"id": name, "turns": said} for name, said in turns.items()])
    journal = folder / f"{'-'.join(turns)}.jsonl"
    done = call(folder, "run-probes", probes, "--out", journal, env=env)
    output = done.stdout + done.stderr
    assert os.environ["AGNO_TOKEN"] not in output + journal.read_text()
    return SimpleNamespace(statuses=statuses(journal), turns=records(journal, "turn"), journal=journal, output=output)
