"""The shipped target and probes, on a real OpenVoiceOS."""

import json

import pytest

from tests.support.cli import ROOT, command, records, statuses, write_json

PROBES = {probe["id"]: probe for probe in json.loads((ROOT / "probes/ovos/probes_alerts.json").read_bytes())["probes"]}
DEFECTS = {
    "remind-name",
    "remind-imperative",
    "remind-cancel-other",
    "remind-negated",
    "remind-question",
    "ask-cancel",
    "ask-new-request",
}


@pytest.fixture
def folder(tmp_path):
    assert command("probes", "init", "--from", "ovos", cwd=tmp_path).returncode == 0
    return tmp_path


def run(folder, *args):
    done = command("run-probes", *args, "--out", "run.jsonl", cwd=folder, timeout=600)
    return done.returncode, statuses(folder / "run.jsonl"), done.stdout + done.stderr


def test_each_probe_passes_or_fails_in_its_known_way_and_leaves_nothing(bus, folder):
    code, found, output = run(folder, "probes_alerts.json")
    assert (code, found) == (0, {name: "fail" if name in DEFECTS else "pass" for name in PROBES}), output
    assert {probe["id"] for probe in records(folder / "run.jsonl", "probe") if probe.get("known")} == DEFECTS
    assert bus.alerts() == []

    command("probes", "score", "run.jsonl", "--spec", "probes/spec.md", "--out", "verdicts.json", cwd=folder)
    verdicts = json.loads((folder / "verdicts.json").read_bytes())
    assert {name for name, entry in verdicts.items() if entry["verdict"] != "pass"} == DEFECTS
    inputs = ("--spec", "probes/spec.md", "--domains", "probes/domains.yaml", "--verdicts", "verdicts.json")
    assert command("probes", "ledger", *inputs, "--out", "ledger.yaml", cwd=folder).returncode == 0


def test_a_reminder_that_comes_sooner_than_the_probe_allows_fails(bus, folder):
    said, waited = PROBES["remind-heard"]["turns"]
    early = {"id": "early", "turns": [said, waited | {"not_before": 50, "within": 60}]}
    code, found, output = run(folder, write_json(folder / "early.json", [early]))
    assert (code, found) == (1, {"early": "fail"}), output
    checks = [check for turn in records(folder / "run.jsonl", "turn") for check in turn["checks"]]
    assert [check["name"] for check in checks if not check["ok"]] == ["not_before"]
    assert bus.alerts() == []


def test_the_household_s_reminder_stays_and_nothing_is_cancelled_by_voice(bus, folder):
    bus.say("создать напоминание хлеб завтра в 6:30")
    before = bus.alerts()
    _, found, output = run(folder, "probes_alerts.json", "-k", "remind-cancel*", "-k", "remind-tomorrow")
    assert found == {"remind-tomorrow": "pass", "remind-cancel": "blocked", "remind-cancel-other": "blocked"}, output
    assert (len(before), bus.alerts()) == (1, before)


def test_doctor_finds_nothing_wrong_and_changes_nothing(bus, folder):
    bus.say("создать напоминание хлеб завтра в 6:30")
    before = bus.alerts()
    done = command("probes", "doctor", cwd=folder)
    warnings = [line.partition(":")[0] for line in done.stdout.splitlines() if line.startswith("WARN")]
    assert (done.returncode, warnings, bus.alerts()) == (0, ["WARN checks.nothing-pending"], before), done.stdout
    assert "хлеб" not in done.stdout


def test_doctor_suggests_how_to_read_the_bus(folder):
    (folder / "probes.toml").write_text("""
evidence = "live"
links.bus.url = "${OVOS_URL}"
[chat]
link = "bus"
json = { type = "recognizer_loop:utterance", data = { utterances = ["{{say}}"], lang = "ru-RU" }, context = {} }
quiet = 5
reply = "body.reply"
""")
    printed = command("probes", "doctor", cwd=folder).stdout
    assert """until = "body.type == 'ovos.utterance.handled'\"""" in printed
    assert """reply = "messages[?body.type == 'speak'].body.data.utterance\"""" in printed
