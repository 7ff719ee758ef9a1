"""`probes ledger` as the checker, the worked example, and the nightly rebuild."""

import json
import re
import shutil

import pytest
import yaml

from harness.base.errors import UsageError
from harness.ledger.rebuild import rebuild, vet
from tests.support.cli import ROOT, command, write_json
from tests.support.docs import shell
from tests.support.stack import probe, turn
from tests.test_spec import DOMAINS, SPEC, ledger

PASS = {"verdict": "pass", "evidence": "live"}


def checked(name, *criteria, reply="хорошо"):
    return probe(name, turn("привет", reply=reply, stores={}), criteria=list(criteria))


@pytest.mark.parametrize(
    ("domains", "message"),
    [
        (DOMAINS.replace("  notes: [memory]\n", ""), 'spec.md:11: capability "notes" has no domain'),
        (DOMAINS.replace("[memory]", ""), 'domains.yaml:4: capability "notes" has no domain'),
        (DOMAINS.replace("дом]", "дом, no]"), 'domains.yaml:3: capability "напоминания" has 3 domains'),
        (DOMAINS.replace("[memory]", "memroy"), 'domains.yaml:4: unknown domain "memroy". Did you mean "memory"?'),
        (DOMAINS + "  timers: [memory]\n", 'domains.yaml:5: unknown capability "timers"'),
        (DOMAINS + "  Notes: [дом]\n", 'domains.yaml:5: duplicate key "Notes"'),
        (DOMAINS + "reason: [x]\n", 'domains.yaml:5: unknown key "reason"'),
        (DOMAINS.replace("  notes", "\tnotes"), "domains.yaml:4: not valid YAML"),
    ],
)
def test_faulty_domains_are_refused(tmp_path, domains, message):
    result = ledger(tmp_path, domains=domains)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("name", "entry", "message"),
    [
        ("dya", PASS, 'unknown criterion "dya". Did you mean "day"?'),
        ("day", {"verdict": "passed"}, '"day": unknown verdict "passed"'),
        ("day", {"verdict": "blocked", "reason": "tired"}, '"day": unknown `blocked` reason "tired"'),
        ("day", PASS | {"reason": "flaky"}, '"day": `pass` takes no reason'),
        ("day", PASS | {"evidence": "scripted"}, '"day": `pass` needs live evidence, and has scripted'),
        ("day", {"verdict": "pass"}, '"day": `pass` needs live evidence, and has none'),
        ("day", {"verdict": "simulated", "evidence": "simulated"}, '"day": `simulated` is only for a [clock]'),
        ("day", "pass", '"day": expected an object'),
    ],
)
def test_a_faulty_verdict_is_refused(tmp_path, name, entry, message):
    write_json(tmp_path / "verdicts.json", {"note": PASS, name: entry})
    result = ledger(tmp_path)
    assert result.returncode == 2
    assert f"verdicts.json:6: {message}" in result.stderr


def test_every_fault_comes_at_once_and_the_old_ledger_stays(tmp_path):
    old = ledger(tmp_path).text
    write_json(tmp_path / "verdicts.json", {"gone": PASS, "day": {"verdict": "ok"}})
    result = ledger(tmp_path, SPEC.replace("State: planned", ""), domains=DOMAINS + "  timers: [memory]\n")
    places = re.findall(r"^\S+:\d+", result.stderr, re.MULTILINE)
    assert places == ["spec.md:11", "domains.yaml:5", "verdicts.json:2", "verdicts.json:6"]
    assert (tmp_path / "ledger.yaml").read_text() == old


def test_totals_claims_and_the_owners_own_reasons(tmp_path):
    verdicts = {"day": PASS, "note": {"verdict": "blocked", "reason": "no-speaker"}}
    write_json(tmp_path / "verdicts.json", verdicts | {"fires": {"verdict": "simulated", "evidence": "simulated"}})
    result = ledger(tmp_path, domains=DOMAINS + "reasons: [no-speaker]\n")
    assert result.data["totals"] == {"pass": 1, "fail": 0, "blocked": 1, "simulated": 1, "untested": 1}
    assert result.data["claimed_live_unproven"] == ["напоминания"]
    assert re.search(r"^дом +1 +0 +0 +1 +1$", result.stdout, re.MULTILINE)
    assert "Напоминания (напоминания): 1 pass, 1 simulated, 1 untested" in result.stdout
    assert "not scored from a journal: day, fires, note" in result.stdout


def test_both_headlines_count_declared_verdicts_and_a_build_reads_as_text(tmp_path):
    measured = PASS | {"journal": "run.jsonl", "build": {"commit": "abc", "model": "м"}}
    write_json(tmp_path / "verdicts.json", {"day": measured, "note": {"verdict": "blocked"}})
    headline = ledger(tmp_path, SPEC, "--html", "l.html").stdout.splitlines()[0]
    page = (tmp_path / "l.html").read_text()
    for text in (headline, re.search('id="totals".*', page)[0]):
        assert "Declared by hand, not measured: 2 (1 pass, 1 blocked)." in text
    assert "commit: abc; model: м" in page


def test_check_writes_nothing_and_fails_on_an_old_ledger(tmp_path):
    missing = ledger(tmp_path, SPEC, "--check")
    assert (missing.returncode, "ledger.yaml: is missing" in missing.stderr) == (1, True)
    written = ledger(tmp_path).text
    assert ledger(tmp_path, SPEC, "--check").returncode == 0
    result = ledger(tmp_path, SPEC + "- One more.\n", "--check")
    assert (result.returncode, (tmp_path / "ledger.yaml").read_text()) == (1, written)
    assert "out of date" in result.stderr


@pytest.mark.parametrize("option", ["--out", "--html"])
def test_an_unrelated_file_is_not_replaced(tmp_path, option):
    assert ledger(tmp_path, SPEC, option, "domains.yaml").returncode == 2
    assert (tmp_path / "domains.yaml").read_text() == DOMAINS


def test_the_worked_example_is_current_and_shows_no_pass(tmp_path):
    shutil.copytree(ROOT / "probes", tmp_path / "probes")
    files = ["probes_field.json", "probes_tools.json"]
    for step in (
        ("derive", "--probes", *files),
        ("run", *files, "probes_dod.json", "--allow-acts", "--out", "run.jsonl"),
        ("score", "run.jsonl"),
        ("ledger",),
    ):
        result = command("probes", *step, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert (tmp_path / "probes/probes_dod.json").read_bytes() == (ROOT / "probes/probes_dod.json").read_bytes()
    written = yaml.safe_load((tmp_path / "ledger.yaml").read_text())
    rows = [row for capability in written["capabilities"] for row in capability["criteria"]]
    assert {row["verdict"] for row in rows} == {"untested"}
    assert {row["reason"] for row in rows} == {"not-live", "no-probe", "unchecked"}
    assert {row["implementation"] for row in rows if row["reason"] == "not-live"} == {"pass"}


def test_the_make_target_runs_twice(tmp_path):
    recipe = re.search(r"(?m)^ledger:.*\n((?:\t.*\n)+)", (ROOT / "Makefile").read_text())[1].replace("$(BIN)/", "")
    shutil.copytree(ROOT / "probes", tmp_path / "probes")
    result = shell(recipe * 2, tmp_path)
    assert result.returncode == 0, result.stderr


def test_a_rebuild_gives_the_commands_files_and_outlives_old_journals(stack, tmp_path):
    ledger(tmp_path)
    spec, domains, folder = tmp_path / "spec.md", tmp_path / "domains.yaml", tmp_path / "night"
    tonight = [checked("a", "day"), checked("b", "note", reply="нет")]
    retired = stack.run([checked("old", "removed")]).journal
    journal = stack.run(tonight).journal
    assert "FAIL note: b failed: reply" in rebuild([journal], spec, domains, folder)
    command("probes", "score", journal, "--out", "day/verdicts.json", cwd=tmp_path)
    command("probes", "ledger", "--verdicts", "day/verdicts.json", "--html", "ledger.html", cwd=tmp_path)
    for name in ("day/verdicts.json", "ledger.yaml", "ledger.html"):
        assert (tmp_path / name).read_bytes() == (folder / name.removeprefix("day/")).read_bytes()

    stack.target(name="renamed.toml")
    renamed = stack.run([checked("a", "day")], "--target", "renamed.toml").journal
    assert any('unknown criterion "removed"' in line for line in rebuild([retired, journal], spec, domains, folder))
    assert "Left out: the runs on probes, another target." in rebuild([journal, renamed], spec, domains, folder)
    assert json.loads((folder / "verdicts.json").read_text())["day"]["target"] == "renamed"


def test_vetting_refuses_what_a_rebuild_would(tmp_path):
    ledger(tmp_path)
    inputs = tmp_path / "spec.md", tmp_path / "domains.yaml"
    vet(*inputs, {"a": ["day"]}, tmp_path)
    write_json(tmp_path / "verdicts.json", {"day": PASS})
    with pytest.raises(UsageError, match=r'(?s)probe "a": unknown criterion "dya".*did not write this file'):
        vet(*inputs, {"a": ["dya"]}, tmp_path)
