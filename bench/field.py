"""probes_field.json with 200 ms turns, writes that lag up to 0.5 s and `settle = 1`, against the least it could take.

RELEASED may name the folder of an earlier version, installed in its .venv, to run beside this one.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from bench.measure import BIN, once, print_table, scratch
from bench.speed import NO_PLUGINS
from tests.support.cli import ROOT, records

TURN_SECONDS, SETTLE_SECONDS = 0.2, 1
# It checks only which stores moved, and so does less than the probes do.
BY_HAND = """
import json, os, re, socket, time, httpx, pytest

client = httpx.Client(base_url=os.environ["SANDBOX_URL"], trust_env=False, verify=False)
ipc = socket.socket(socket.AF_UNIX)
ipc.connect(os.environ["SANDBOX_SOCKET"])
answers = ipc.makefile()

def rows(store):
    ipc.sendall(json.dumps({"method": store}).encode() + b"\\n")
    return json.loads(answers.readline())["rows"]

def read():
    return {store: rows(store) for store in ("facts", "notes", "reminders", "tasks", "shopping", "acts")}

def say(text):
    return client.post("/api/chat", json={"text": text}).raise_for_status().json()["reply"]

@pytest.mark.parametrize("probe", json.load(open("probes_field.json"))["probes"], ids=lambda probe: probe["id"])
def test_probe(probe):
    say("отмена")
    values = {"nonce": "басисаладам"}
    for turn in [*probe["turns"], *probe.get("cleanup", [])]:
        turn, before = {"say": turn} if isinstance(turn, str) else turn, read()
        reply = say(re.sub("{{(.*?)}}", lambda name: values[name[1]], turn["say"]))
        for answer in turn.get("answers", []):
            reply = say(answer["say"])
        for name, how in turn.get("capture", {}).items():
            values[name] = re.search(how["regex"], reply)[1] if "regex" in how else ""
        time.sleep(1)
        if "stores" in turn:
            assert {store for store, now in read().items() if now != before[store]} == set(turn["stores"])
"""


@contextmanager
def own_stack(project=ROOT, *, remove=True):
    """A folder with the probes and the target of that project, and the environment that names a stack for them."""
    argv = [sys.executable, "-m", "bench.lagging", f"--delay={TURN_SECONDS}", "--poll-every=0", "--exit-with-stdin"]
    with scratch() as folder, subprocess.Popen(argv, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as stack:
        addresses = json.loads(stack.stdout.readline())
        dropped = "settle|poll" if remove else "settle|poll|remove"
        target = re.sub(rf"(?m)^({dropped}) = .*\n", "", (project / "probes/targets/sandbox.toml").read_text())
        (folder / "probes.toml").write_text(re.sub(r"(?m)^\[stores\..*", rf"\g<0>\nsettle = {SETTLE_SECONDS}", target))
        (folder / "probes_field.json").write_text((project / "probes/probes_field.json").read_text())
        yield folder, {"SANDBOX_URL": addresses["url"], "SANDBOX_SOCKET": addresses["socket"]}


def harness(argv, **options):
    """Its time, and the limit: the chat calls' own time and one `settle` a turn."""
    with own_stack(**options) as (folder, env):
        seconds = once([*argv, "j.jsonl"], folder, env=env).seconds
        turns, resets = (records(folder / "j.jsonl", kind) for kind in ("turn", "reset"))
    waits = sum(not (turn.get("cleanup") or turn.get("is_answer")) for turn in turns)
    return seconds, len(turns + resets) * TURN_SECONDS + waits * SETTLE_SECONDS


def by_hand():
    with own_stack() as (folder, env):
        (folder / "test_by_hand.py").write_text(BY_HAND)
        return once([BIN / "pytest", "-q", "test_by_hand.py"], folder, env=env | NO_PLUGINS).seconds, None


def main():
    run = ["probes_field.json", "--out"]
    plugin = [BIN / "pytest", "-q", "probes_field.json", "--probe-target=probes.toml", "--probe-out"]
    # They mostly wait, each on a stack of its own, so they run side by side.
    with ThreadPoolExecutor(5) as threads:
        runs = {
            "`run-probes`, with `remove`": threads.submit(harness, [BIN / "run-probes", *run]),
            "The pytest plugin, with `remove`": threads.submit(harness, plugin),
            "`run-probes`, with spoken cleanups": threads.submit(harness, [BIN / "run-probes", *run], remove=False),
            "pytest + httpx that sleeps after each turn and cleanup": threads.submit(by_hand),
        }
        if released := os.environ.get("RELEASED"):
            argv = [Path(released, ".venv/bin/run-probes"), *run]
            runs["The earlier version"] = threads.submit(harness, argv, project=Path(released))
    results = ((name, *future.result()) for name, future in runs.items())
    rows = [[name, f"{seconds:.1f} s", f"{seconds / limit:.2f}×" if limit else ""] for name, seconds, limit in results]
    print_table(["25 probes", "Time", "Against its limit"], rows)


if __name__ == "__main__":
    main()
