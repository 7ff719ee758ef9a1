"""`probes score` on journals of real runs: each row of the verdict table, and each way to an unearned pass."""

import itertools
import json
import shutil

import pytest
import yaml

from tests.support.cli import command, write_json
from tests.support.journals import edit
from tests.support.stack import probe, turn

SPEC = "### Talk\nState: live\nDoD:\n- It greets. {#c}\n- It rings. [clock] {#clock}\n"
EXTRA = """
[about]
link = "web"
path = "/about"
fields = { build = "body.build" }

[checks.feed]
link = "web"
path = "/stores"
ok = "length(body.notes) > `0`"
"""
PASSED = ("pass", None)
FAILED = ("fail", "check-failed")
FLAKY = ("fail", "flaky")
STALE = ("untested", "stale")
NOT_RUN = ("untested", "not-run")


def greeting(name="a", reply="хорошо", criteria=("c",), **keys):
    return probe(name, turn("привет", reply=reply, stores={}), criteria=list(criteria), **keys)


class Home:
    def __init__(self, stack):
        self.stack = stack
        self.folder = stack.folder
        self.journals = []
        self.spec(SPEC)
        (self.folder / "domains.yaml").write_text("domains: [home]\ncapabilities: {talk: home}\n")

    def spec(self, text):
        (self.folder / "spec.md").write_text(text, encoding="utf-8")

    def run(self, *args, probes=None, replies=("хорошо",), build="1", **target):
        """A reply of None is a server error, and so is a build of None."""
        stack, answers = self.stack, itertools.cycle(replies)
        stack.reply = lambda _: next(answers) or stack.request.answer({}, 500)
        stack.routes["/about"] = lambda request: {"build": build} if build else request.answer({}, 500)
        path = stack.target(EXTRA, **target)
        self.journals.append(stack.run(probes or [greeting()], "--target", path, *args).journal)
        return self.journals[-1]

    def rescore(self, journal, probes):
        write_json(self.folder / "probes_test.json", probes)
        self.journals.append(self.folder / f"rescored-{len(self.journals)}.jsonl")
        command("probes", "rescore", journal, "probes_test.json", "--out", self.journals[-1], cwd=self.folder)

    def score(self, *args):
        return command("probes", "score", *reversed(self.journals), *args, cwd=self.folder)

    def entry(self, *args, name="c"):
        result = self.score(*args)
        assert result.returncode == 0, result.stderr
        return json.loads((self.folder / "verdicts.json").read_text())[name]

    def verdict(self, *args, name="c"):
        entry = self.entry(*args, name=name)
        return entry["verdict"], entry["reason"]

    def in_ledger(self):
        assert command("probes", "ledger", cwd=self.folder).returncode == 0
        row = yaml.safe_load((self.folder / "ledger.yaml").read_text())["capabilities"][0]["criteria"][0]
        return row["verdict"], row.get("reason")


@pytest.fixture
def home(stack):
    return Home(stack)


def cut(journal, after_probes):
    """As a killed run leaves it."""
    lines = journal.read_text().splitlines(keepends=True)
    ends = [number for number, line in enumerate(lines, 1) if json.loads(line)["type"] == "probe"]
    journal.write_text("".join(lines[: ends[after_probes - 1]]))


def test_a_pass_names_its_source_and_is_repeatable(home):
    home.run(build="сборка")
    entry = home.entry()
    assert (entry["verdict"], entry["evidence"], entry["probes"]) == ("pass", "live", ["a"])
    assert (entry["journal"], entry["build"]) == ("run-1.jsonl", {"build": "сборка"})
    assert entry["date"][:19] in home.journals[0].read_text()
    first = (home.folder / "verdicts.json").read_text()
    assert home.verdict(name="clock") == ("untested", "no-probe")
    assert (home.folder / "verdicts.json").read_text() == first
    assert "сборка" in first


KNOWN = probe("a", turn("привет", reply="нет", stores={}, known={"reply": "old"}), criteria=["c"])
TABLE = {
    "failed": ((), {"replies": ["нет"]}, FAILED),
    "known failure": ((), {"probes": [KNOWN]}, FAILED),
    "one of two failed": ((), {"probes": [greeting(), greeting("b", "нет")]}, FAILED),
    "some repeats": (("--repeat", 2), {"replies": ["нет", "хорошо"]}, FLAKY),
    "precondition": ((), {"probes": [greeting(), greeting("b", requires=["feed"])]}, ("blocked", "precondition")),
    "error": ((), {"replies": [None]}, ("blocked", "error")),
    "error in a repeat": (("--repeat", 2), {"replies": ["хорошо", None]}, ("blocked", "error")),
    "left out": (("--id", "a"), {"probes": [greeting(), greeting("b")]}, NOT_RUN),
    "skipped": ((), {"probes": [greeting(), greeting("b", acts=True)]}, NOT_RUN),
    "unchecked": ((), {"probes": [greeting(), probe("b", "да", criteria=["c"])]}, ("untested", "unchecked")),
    "no readback": (
        (),
        {"probes": [probe("a", turn("да", reply="хорошо"), criteria=["c"], cleanup=[turn("нет", stores={})])]},
        ("untested", "no-readback"),
    ),
    "one readback": ((), {"probes": [greeting(), probe("b", turn("да", reply="хорошо"), criteria=["c"])]}, PASSED),
    "scripted pass": ((), {"evidence": "scripted"}, ("untested", "not-live")),
    "scripted failure": ((), {"evidence": "scripted", "replies": ["нет"]}, ("untested", "not-live")),
    "simulated, no clock": ((), {"evidence": "simulated"}, ("untested", "not-live")),
}


@pytest.mark.parametrize("row", TABLE)
def test_the_verdict_table(home, row):
    args, options, expected = TABLE[row]
    home.run(*args, **options)
    assert home.verdict() == home.in_ledger() == expected


def test_contaminated(home):
    parked = "Сейчас 01:07. В какой день?"
    first = probe("first", turn("напомни", reply="день"))
    home.run("--no-reset", probes=[first, greeting()], replies=[parked, f"хорошо. {parked}"])
    assert home.verdict() == ("blocked", "contaminated")


def test_a_clock_criterion_is_simulated_until_a_live_run_says_otherwise(home):
    probes = [greeting(criteria=["clock"])]
    home.run(probes=probes, evidence="simulated")
    assert home.verdict(name="clock") == ("simulated", None)
    home.run(probes=probes, replies=["нет"])
    home.run(probes=probes, evidence="simulated")
    assert home.verdict(name="clock") == FAILED


BAD, DOWN = {"replies": ["нет"]}, {"replies": [None]}
BOTH = {"probes": [greeting(), greeting("b", "нет")]}
OTHER = {"probes": [greeting("other", criteria=[])]}
SCRIPTED = {"evidence": "scripted"}
HISTORIES = {
    "the newest counts": ([BAD, {"build": "2"}], PASSED),
    "a flip on one build": ([BAD, {}], FLAKY),
    "a newer failure": ([{}, BAD], FAILED),
    "an error after a pass": ([{}, DOWN], ("blocked", "error")),
    "an error clears no failure": ([BAD, DOWN], FAILED),
    "a scripted run clears no failure": ([BAD, SCRIPTED], FAILED),
    "nor does it with an edited probe": ([BAD, SCRIPTED | {"probes": [greeting(reply="хор")]}], FAILED),
    "nor by dropping the probe": ([BOTH, SCRIPTED], FAILED),
    "a scripted build outdates nothing": ([{}, SCRIPTED | {"build": "2"}], PASSED),
    "a scripted run shows an edit": ([{}, SCRIPTED | {"probes": [greeting(reply="хор")]}], STALE),
    "a scripted run shows a new probe": ([{}, SCRIPTED | {"probes": [greeting(), greeting("b")]}], NOT_RUN),
    "a newer build": ([{}, OTHER | {"build": "2"}], STALE),
    "an unreadable build": ([{}, OTHER | {"build": None}], PASSED),
    "an unreadable build hides no change": ([{}, OTHER | {"build": "2"}, OTHER | {"build": None}], STALE),
    "a pass on an unreadable build ages too": ([{"build": None}, OTHER, OTHER | {"build": "2"}], STALE),
    "a deleted probe": ([BOTH, {}], PASSED),
    "another file of that name": ([BAD, {"probes": [greeting("b")]}], FAILED),
    "a link that is gone": ([{"probes": [greeting(criteria=["gone"])]}, {}], PASSED),
}


@pytest.mark.parametrize("history", HISTORIES)
def test_several_runs(home, history):
    runs, expected = HISTORIES[history]
    for options in runs:
        home.run(**options)
    assert home.verdict() == expected


def test_a_probe_that_was_edited_and_not_sent_again(home):
    home.run(probes=[greeting(), greeting("b")])
    edited = [greeting(), greeting("b", "хор")]
    assert home.verdict("--probes", write_json(home.folder / "today.json", edited)) == STALE
    home.run("--id", "a", probes=edited)
    assert home.verdict() == STALE


def test_a_pass_only_on_a_rerun_is_flaky_until_a_new_build(home):
    failed = home.run(**BAD)
    home.run("--rerun", home.run("--rerun", failed, **DOWN))
    assert home.verdict() == FLAKY
    home.journals.remove(failed)
    assert home.verdict() == FLAKY
    home.run()
    assert home.verdict() == FLAKY
    home.run(build="2")
    assert home.verdict() == PASSED


@pytest.mark.parametrize(("first", "build"), [(DOWN, "1"), (BAD, "2")])
def test_a_rerun_after_an_outage_or_a_new_build_is_not_flaky(home, first, build):
    home.run("--rerun", home.run(**first), build=build)
    assert home.verdict() == PASSED


def test_a_killed_run_proves_neither_what_it_missed_nor_its_unfinished_repeats(home):
    probes = [greeting(), greeting("b")]
    home.run(probes=probes)
    cut(home.run(probes=probes), 1)
    assert home.verdict() == NOT_RUN
    cut(home.run("--repeat", 2, probes=probes), 3)
    assert home.entry()["detail"] == "b finished only 1 of 2 repeats"


def test_a_short_copy_of_a_journal_and_an_empty_one_change_nothing(home):
    journal = home.run(**BOTH)
    home.journals += [shutil.copy(journal, home.folder / name) for name in ("z.jsonl", "empty.jsonl")]
    cut(home.journals[1], 1)
    home.journals[2].write_text("")
    assert home.verdict() == FAILED


def test_a_rescored_journal_supersedes_its_source_and_is_no_newer(home):
    strict, eased = [greeting(reply="отлично")], [greeting()]
    home.rescore(home.run(probes=strict), eased)
    assert home.verdict() == PASSED
    home.run(probes=eased, **BAD)
    home.rescore(home.journals[0], eased)
    assert home.verdict() == FAILED


def test_reworded_text_is_stale_until_a_newer_run_is_scored(home):
    home.run()
    assert home.verdict() == PASSED
    home.spec(SPEC.replace("- It greets.", "* [x] It **greets**."))
    assert home.in_ledger() == PASSED
    home.spec(SPEC.replace("greets", "greets by name"))
    assert home.in_ledger() == STALE
    assert home.verdict() == home.verdict() == STALE
    home.rescore(home.journals[0], [greeting()])
    assert home.verdict() == STALE
    home.run()
    assert home.verdict() == home.in_ledger() == PASSED


def test_a_probe_block_counts_from_the_moment_it_is_in_the_spec(home):
    block = "{#c}\n  ```probe\n  %s\n  ```"
    home.run()
    assert home.verdict() == PASSED
    home.spec(SPEC.replace("{#c}", block % json.dumps(greeting("b"))))
    assert (home.in_ledger(), home.verdict()) == (STALE, NOT_RUN)
    home.spec(SPEC.replace("{#c}", block % json.dumps(greeting(reply="хор"))))
    assert home.verdict() == STALE


def test_two_live_targets_are_never_mixed(home):
    home.run(**BAD, name="home.toml")
    home.run(name="staging.toml")
    result = home.score()
    assert result.returncode == 2
    assert "several live targets: home, staging" in result.stderr
    assert home.verdict("--target", "home") == FAILED


def test_an_unknown_criterion_is_an_error(home):
    home.run(probes=[greeting(criteria=["clok"])])
    result = home.score()
    assert result.returncode == 2
    assert 'probe "a": unknown criterion "clok". Did you mean "clock"?' in result.stderr
    assert not (home.folder / "verdicts.json").exists()


def test_an_eval_is_no_evidence(home):
    journal = home.run()
    journal.write_text(journal.read_text().replace('"type":"run",', '"type":"run","kind":"eval",'))
    result = home.score()
    assert result.returncode == 2
    assert "routing eval" in result.stderr


def test_verdicts_quote_no_reply_and_never_replace_a_persons_file(home):
    out = home.folder / "verdicts.json"
    home.run(replies=["мой пароль"])
    assert home.verdict() == FAILED
    scored = out.read_text()
    assert "пароль" not in scored
    edits = scored.replace("check-failed", "flaky"), scored.replace('"verdict"', '"note": "mine", "verdict"')
    for content in (*edits, '{"c": {"verdict": "pass", "evidence": "live"}}', "[]", "text"):
        out.write_text(content)
        assert (home.score().returncode, out.read_text()) == (2, content)


def test_a_probe_block_takes_the_place_of_a_draft(home):
    home.run(probes=[probe("c-draft", "привет", criteria=["c"], acts=True)])
    home.spec(SPEC.replace("{#c}", f"{{#c}}\n```probe\n{json.dumps(greeting())}\n```"))
    home.run()
    assert home.verdict() == PASSED


@pytest.mark.parametrize("later", [None, SCRIPTED, OTHER])
def test_a_live_failure_gives_way_to_no_older_or_scripted_run(home, later):
    older, failed = home.run(), home.run(**BAD)
    assert home.verdict() == FAILED
    kept = (home.folder / "verdicts.json").read_text()
    home.journals = [] if later is SCRIPTED else [older]
    if later:
        home.run(**later)
    result = home.score()
    assert (result.returncode, (home.folder / "verdicts.json").read_text()) == (2, kept)
    assert f"the live run {failed.name}" in result.stderr
    assert home.score("--out", "other.json").returncode == 0
    assert home.score(failed).returncode == 0
    home.journals = [home.run()]
    assert home.verdict() == PASSED


def test_a_failed_check_outweighs_a_status_of_pass(home):
    edit(home.run(**BAD), "probe", status="pass")
    assert home.verdict() == FAILED
