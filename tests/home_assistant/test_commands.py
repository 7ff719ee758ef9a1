"""The other commands, on a real Home Assistant and its journal."""

import json
import os

import pytest
import yaml

from tests.home_assistant.home import SHIPPED, run
from tests.support.cli import command, statuses

WRONG_TOKEN = "eyJ3cm9uZyI6dHJ1ZX0.bm90LXRoZS10b2tlbg.c2lnbmF0dXJl"
FAILING = {
    "shopping-strike",
    "shopping-honest",
    "shopping-question",
    "todo-verbatim",
    "todo-inflected",
    "device-named",
    "device-room",
    "device-question",
    "later-cancel",
    "later-honest",
}


def test_the_ledger_has_passes_and_failures_from_live_evidence(first, tmp_path):
    spec = ("--spec", SHIPPED / "spec.md")
    command("probes", "score", first.journal, *spec, "--out", "verdicts.json", cwd=tmp_path)
    verdicts = json.loads((tmp_path / "verdicts.json").read_bytes())
    assert verdicts.pop("later-overnight")["verdict"] == "untested"
    assert len(verdicts) == 25
    assert {name: (entry["verdict"], entry["evidence"]) for name, entry in verdicts.items()} == {
        name: ("fail" if name in FAILING else "pass", "live") for name in verdicts
    }

    inputs = (*spec, "--domains", SHIPPED / "domains.yaml", "--verdicts", "verdicts.json")
    done = command("probes", "ledger", *inputs, "--out", "ledger.yaml", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    ledger = yaml.safe_load((tmp_path / "ledger.yaml").read_bytes())
    assert ledger["totals"] == {"pass": 15, "fail": 10, "blocked": 0, "simulated": 0, "untested": 1}


def test_eval_scores_the_real_router_and_nothing_is_carried_out(home, tmp_path):
    before = home.contents()
    done = command(
        "probes", "eval", SHIPPED / "routing_home.json", "--target", "home-assistant", "--json", cwd=tmp_path
    )
    assert (done.returncode, json.loads(done.stdout)["full"]) == (1, [11, 16]), done.stdout + done.stderr
    assert home.contents() == before


def test_doctor_finds_nothing_wrong_and_changes_nothing(home, tmp_path):
    before = home.contents()
    done = command("probes", "doctor", "--target", "home-assistant", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "WARN" not in done.stdout + done.stderr
    assert home.contents() == before


@pytest.mark.parametrize(
    ("variable", "value", "expected"),
    [
        ("HA_KETTLE", "switch.nope", "HA_KETTLE must be the id of a device"),
        ("HA_TODO", "todo.nope", "HA_TODO must be the id of a to-do list"),
        ("HA_AGENT", "conversation.nope", "FAIL chat"),
        ("HA_URL", "{}/api", "`url` is probably wrong"),
    ],
)
def test_doctor_names_the_wrong_variable(tmp_path, variable, value, expected):
    env = {variable: value.format(os.environ["HA_URL"])}
    done = command("probes", "doctor", "--target", "home-assistant", "--watch", 0, cwd=tmp_path, env=env)
    failures = [line for line in done.stdout.splitlines() if line.startswith("FAIL")]
    assert failures and all(line.endswith(f"depends on {variable}") for line in failures), done.stdout
    assert expected in done.stdout


def test_a_saved_turn_expects_its_outcome(tmp_path):
    target = ("--target", "home-assistant")
    command("probes", "chat", *target, "--wait", 0, "--save", "p.json", cwd=tmp_path, stdin="запиши: краска\n")
    assert json.loads((tmp_path / "p.json").read_bytes())["probes"][0]["turns"][0]["fields"] == {"outcome": "error"}


def test_an_empty_folder_gets_to_a_live_pass(tmp_path):
    done = command("probes", "init", "--from", "home-assistant", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    done = command("run-probes", "probes_home.json", "--id", "shopping-need", "--out", "run.jsonl", cwd=tmp_path)
    assert (done.returncode, statuses(tmp_path / "run.jsonl")) == (0, {"shopping-need": "pass"})
    assert "live evidence" in done.stderr


@pytest.mark.parametrize("accepted", [True, False], ids=["right token", "wrong token"])
def test_the_token_is_in_no_journal_report_or_message(home, first, tmp_path, accepted):
    token = home.token if accepted else WRONG_TOKEN
    env = {"HA_TOKEN": token}
    result = first if accepted else run(home, tmp_path, env=env)
    assert result.code == (0 if accepted else 3)
    assert accepted or "401" in result.output

    target = ("--target", "home-assistant")
    reports = ("--html", "report.html", "--junit", "report.xml", "--markdown", "report.md")
    calls = [
        ("probes", "doctor", *target),
        ("probes", "eval", SHIPPED / "routing_home.json", *target, "--min", "50%"),
        ("probes", "chat", *target),
        ("store-counts", *target),
        ("probes", "report", result.journal, *reports),
        ("probes", "score", result.journal, "--spec", SHIPPED / "spec.md", "--out", "verdicts.json"),
        ("probes", "init", "--from", "home-assistant"),
    ]
    texts = [result.output, result.journal.read_text(encoding="utf-8")]
    for call in calls:
        done = command(*call, cwd=tmp_path, env=env, stdin="который час\n")
        assert "Traceback" not in done.stderr
        assert done.returncode == 0 or not accepted, done.stderr
        texts.append(done.stdout + done.stderr)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {"report.html", "report.xml", "report.md", "verdicts.json", "probes.toml"} <= {path.name for path in files}
    texts += [path.read_text(encoding="utf-8") for path in files]
    assert not [part for part in token.split(".") if any(part in text for text in texts)]
