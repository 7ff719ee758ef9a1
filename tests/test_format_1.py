"""What the first release wrote opens in every command. The files in format_1/ are its own output."""

import json
import shutil

import pytest

from harness.probe.definition import read_probes
from tests.support import cli
from tests.support.cli import ROOT, records, statuses


@pytest.fixture
def old(tmp_path):
    shutil.copytree(ROOT / "tests/format_1", tmp_path, dirs_exist_ok=True)
    [night] = tmp_path.glob("nights/*.jsonl")
    # A night that is dated after this machine's clock would be passed over.
    night.write_text(night.read_text().replace('"started":"2027', '"started":"2020', 1))
    return night


def probes(old, *args):
    result = cli.command("probes", *args, cwd=old.parents[1])
    assert "Traceback" not in result.stderr, result.stderr
    return result


def test_an_unchanged_probe_keeps_its_hashes(old):
    hashes = [
        (probe.definition_hash(), probe.script_hash()) for probe in read_probes(old.parents[1] / "probes_old.json")
    ]
    assert [(entry["hash"], entry["script"]) for entry in records(old)[0]["probes"]] == hashes


def test_reports_and_comparisons(old):
    report = probes(old, "report", old, "--markdown", "-", "--html", "r.html", "--junit", "r.xml").stdout
    assert report.startswith("# Failed: 1 fail, 1 known, 1 pass")
    assert report.count("expected 1 row added where day") == 1
    assert probes(old, "compare", old, old).stdout.endswith("Nothing moved.\n")
    assert json.loads(probes(old, "eval", "--journal", "eval.jsonl", "--json").stdout)["journal"] == "eval.jsonl"


def test_rescore_gives_its_own_verdicts(old):
    assert probes(old, "rescore", old, "probes_old.json", "--out", "new.jsonl").returncode == 1
    new = old.parents[1] / "new.jsonl"
    # A failed match now goes on to name the column.
    reasons = [line["reason"].partition(": day is ")[0] for line in records(new, "probe")]
    assert reasons == [line["reason"] for line in records(old, "probe")]
    assert statuses(new) == statuses(old)


def test_its_verdicts_are_read_and_are_scored_the_same_again(tmp_path):
    shutil.copytree(ROOT / "tests/format_1", tmp_path, dirs_exist_ok=True)
    [night] = tmp_path.glob("nights/*.jsonl")
    files = ("--spec", "spec.md", "--verdicts", "nights/verdicts.json", "--out", "nights/ledger.yaml")
    assert probes(night, "ledger", *files, "--check").returncode == 0
    assert probes(night, "ledger", *files, "--html", "l.html").returncode == 0
    assert "про чай" in (tmp_path / "l.html").read_text()
    assert probes(night, "score", night, "--spec", "spec.md", "--out", "nights/verdicts.json").returncode == 0
    assert (tmp_path / "nights/verdicts.json").read_text() == (ROOT / "tests/format_1/nights/verdicts.json").read_text()


def test_its_nightly_folder_goes_on_and_its_rows_can_be_cleaned_up(old):
    with cli.sandbox(old.parents[1] / "t.toml") as target:
        target.write_text(target.read_text().replace('evidence = "scripted"', 'name = "old"\nevidence = "live"'))
        ledger = ("--spec", "spec.md", "--domains", "domains.yaml")
        night = probes(old, "nightly", "probes_old.json", "--target", target, "--dir", "nights", *ledger)
        assert (night.returncode, "day: fail → pass" in night.stderr) == (0, True), night.stderr
        assert probes(old, "cleanup", old, "--target", target).returncode == 0
        rerun = probes(old, "run", "probes_old.json", "--target", target, "--rerun", old, "--out", "again.jsonl")
    assert (rerun.returncode, list(statuses(old.parents[1] / "again.jsonl"))) == (0, ["day", "known"])
