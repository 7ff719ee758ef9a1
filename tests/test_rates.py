"""Rates in place of coin tosses: --min-pass, flaky probes over many runs, and rewordings."""

import json
from itertools import cycle
from xml.etree import ElementTree

import pytest

from harness.journal.conversations import Conversation
from harness.journal.records import ProbeRecord
from harness.results.outcome import AttemptResult, Attempts, Outcome
from harness.results.standing import standing_after
from tests.support.cli import command, records, write_json
from tests.support.stack import probe, turn

ONE = probe("one", turn("раз", reply="хорошо", stores={}), criteria=["one"])
SPEC = "### Talk\nState: live\n\nDoD:\n- One. {#one}\n"
STATUSES = {"+": "pass", "-": "fail", "e": "error", "h": "fail"}


def outcome(signs, repeat=1, min_pass=0):
    verdicts = (
        ProbeRecord("one", STATUSES[sign], "", "sent", {}, attempt=number, halt="harm" * (sign == "h"))
        for number, sign in enumerate(signs, 1)
    )
    return Outcome.of(
        "one", Attempts(tuple(AttemptResult.of(Conversation([], one), None) for one in verdicts)), repeat, min_pass
    )


def answer(stack, signs):
    replies = cycle(signs)
    stack.reply = lambda _: "хорошо" if next(replies) == "+" else "плохо"


def verdict(stack, *journals):
    (stack.folder / "spec.md").write_text(SPEC)
    (stack.folder / "verdicts.json").unlink(missing_ok=True)
    assert command("probes", "score", *journals, cwd=stack.folder).returncode == 0
    entry = json.loads((stack.folder / "verdicts.json").read_text())["one"]
    return entry.get("reason") or entry["verdict"]


@pytest.mark.parametrize(
    ("signs", "repeat", "min_pass", "state"),
    [
        ("++-", 3, 2, "pass"),
        ("++e", 3, 2, "pass"),
        ("+--", 3, 2, "flaky"),
        ("+ee", 3, 2, "error"),
        ("++h", 3, 2, "flaky"),
        ("++-", 3, 0, "flaky"),
        # The third only confirms.
        ("+-+", 2, 2, "flaky"),
    ],
)
def test_enough_passes_excuse_all_but_harm(signs, repeat, min_pass, state):
    assert outcome(signs, repeat, min_pass).state == state


@pytest.mark.parametrize(
    ("build", "runs", "states"),
    [
        ("1", "+ --- --- +", "pass fail fail flaky"),
        ("1", "-++ + --- + --- ---", "flaky flaky flaky flaky flaky fail"),
        ("1", "-++ + + + + + + + ---", "flaky flaky flaky flaky flaky flaky flaky pass fail"),
        ("1", "- + - - - - -", "fail flaky flaky flaky flaky flaky fail"),
        ("1", "--- new +", "fail pass"),
        ("1", "-++ new ---", "flaky fail"),
        ("1", "-++ edit +", "flaky pass"),
        (None, "+ --- + --- + ---", "pass fail pass fail flaky flaky"),
        (None, "--- + + + + + + + --- +", "fail pass pass pass pass pass pass pass fail pass"),
        (None, "-++ + --- ---", "flaky flaky flaky fail"),
    ],
)
def test_when_a_probe_is_flaky_and_when_it_settles(build, runs, states):
    standing, digest, seen = None, "a", []
    for run in runs.split():
        if run in ("new", "edit"):
            build, digest = ("2", digest) if run == "new" else (build, "b")
            continue
        parts = {(): "target"} | ({("version",): build} if build else {})
        standing = standing_after(standing, outcome(run), digest, parts)
        seen.append(standing.state)
    assert seen == states.split()


def test_min_pass_holds_in_the_exit_code_and_every_report_but_not_in_the_ledger(stack):
    runs = []
    for signs in ("++++", "+-++", "+--+"):
        answer(stack, signs)
        runs.append(stack.run([ONE], "--repeat", 4, "--min-pass", 3, "--quiet"))
    perfect, excused, bad = runs
    assert [run.returncode for run in runs] == [0, 0, 1]
    assert records(excused.journal, "run")[0]["min_pass"] == 3
    assert "3/4 one\n" in excused.stderr
    assert "3 pass, 1 fail, 1 probe excused by --min-pass 3" in excused.stderr

    def report(kind):
        return command("probes", "report", excused.journal, kind, "-", cwd=stack.folder).stdout

    assert report("--markdown").startswith("# Passed: 1 pass")
    assert "pass (3/4 passed)" in report("--markdown")
    assert '<b>one</b> <span class="tag">3/4 passed' in report("--html")
    [case] = ElementTree.fromstring(report("--junit")).iter("testcase")
    assert [(part.tag, part.text.splitlines()[0]) for part in case] == [("system-out", "pass (3/4 passed)")]

    fewer = command("probes", "compare", perfect.journal, excused.journal, cwd=stack.folder)
    assert (fewer.returncode, "pass (4/4 passed) → pass (3/4 passed)" in fewer.stdout) == (0, True)
    assert command("probes", "compare", excused.journal, bad.journal, cwd=stack.folder).returncode == 1
    assert command("probes", "rescore", excused.journal, "probes_test.json", cwd=stack.folder).returncode == 0
    assert "Nothing to send again" in stack.run([ONE], "--rerun", excused.journal).stderr
    assert (verdict(stack, perfect.journal), verdict(stack, excused.journal)) == ("pass", "flaky")


def test_min_pass_excuses_no_harm_and_cannot_exceed_the_repeats(stack):
    stack.add("notes", "хозяйская")
    stack.reply = lambda _: (len(stack.turns) == 3 and stack.stores.update(notes=[]), "хорошо")[1]
    assert stack.run([ONE], "--repeat", 3, "--min-pass", 2).returncode == 1
    refused = stack.run([ONE], "--min-pass", 2)
    assert (refused.returncode, "needs --repeat 2" in refused.stderr, len(stack.turns)) == (2, True, 3)


def test_a_rescored_run_is_no_second_measurement(stack):
    answer(stack, "-+")
    mixed = stack.run([ONE], "--repeat", 2).journal
    answer(stack, "-")
    failed = stack.run([ONE], "--repeat", 3).journal
    command("probes", "rescore", failed, "probes_test.json", "--out", "again.jsonl", cwd=stack.folder)
    assert verdict(stack, mixed, failed, "again.jsonl") == "flaky"
    assert verdict(stack, mixed, failed, stack.run([ONE], "--repeat", 3).journal) == "check-failed"


@pytest.fixture
def night(stack):
    """Runs a night. Gives the first lines of its alerts, and how many turns it sent."""
    alerts = []
    stack.routes["/hook"] = lambda request: (alerts.append(json.loads(request.body)["message"]), {})[1]
    stack.routes["/about"] = lambda _: {"version": "1"}
    stack.target(
        '[alerts.hook]\nlink = "web"\npath = "/hook"\njson = { message = "{{message}}" }\n'
        '[about]\nlink = "web"\npath = "/about"\nfields = { version = "body.version" }\n'
    )
    write_json(stack.folder / "p.json", [ONE])

    def run(signs, *args, files=("p.json",)):
        if signs:
            answer(stack, signs)
        alerts.clear()
        stack.heard.clear()
        run.result = command("probes", "nightly", *files, "--dir", "nights", *args, cwd=stack.folder)
        assert "Traceback" not in run.result.stderr, run.result.stderr
        return "; ".join(alert.splitlines()[0] for alert in alerts), len(stack.turns)

    return run


def test_a_flaky_probe_alerts_once_and_again_when_it_fails_for_good(stack, night):
    # So few nights are kept that the rule holds only if those that it rests on are spared.
    def aged_night(signs):
        for path in stack.folder.glob("nights/*.jsonl"):
            header, rest = path.read_text().split("\n", 1)
            run = json.loads(header)
            path.write_text(json.dumps(run | {"started": "2020" + run["started"][4:]}) + "\n" + rest)
        return night(signs, "--keep-days", 1)

    assert [aged_night(signs) for signs in ("+", "-++", "+")] == [
        ("", 1),
        ("Newly failing: one (flaky, 1 of 3)", 3),
        ("", 1),
    ]
    assert verdict(stack, "nights") == "flaky"
    assert [aged_night("-") for _ in range(3)] == [("", 3), ("Newly failing: one (fails 3 of 3)", 3), ("", 1)]
    assert verdict(stack, "nights") == "check-failed"
    assert night("+") == ("Now flaky: one", 1)
    stack.routes["/about"] = lambda _: {"version": "2"}
    assert night("+") == ("Fixed: one", 1)
    assert verdict(stack, "nights") == "pass"


def test_a_night_heeds_min_pass(night):
    assert (night("+-+", "--repeat", 3, "--min-pass", 2), night.result.returncode) == (("", 3), 0)
    assert night("+--", "--repeat", 3, "--min-pass", 2) == ("Newly failing: one (flaky, 2 of 3)", 3)


def test_a_probe_that_acts_is_not_sent_again(stack, night):
    write_json(stack.folder / "p.json", [ONE | {"acts": True}])
    assert night("-", "--allow-acts") == ("Newly failing: one (not sent again)", 1)


def test_nothing_is_sent_again_after_harm(stack, night):
    stack.add("notes", "хозяйская")
    stack.reply = lambda _: (stack.stores.update(notes=[]), "хорошо")[1]
    assert night("") == ("Stopped for harm: one", 1)


def test_an_unknown_outcome_ends_the_sending_again(stack, night):
    stack.reply = lambda _: "плохо" if len(stack.turns) == 1 else stack.request.hang_up()
    assert night("") == ("Newly failing: one (fails 1 of 1)", 2)


TESTS = """
import pytest

@pytest.mark.criteria("one")
def test_talks(assistant):
    assert assistant.say("два").text == "хорошо"
    assert not assistant.changes()

@pytest.mark.slow
def test_slow(assistant):
    assistant.say("три", reply="хорошо")

def test_offline():
    raise SystemExit("a test with no assistant is not run")
"""


def test_a_night_takes_python_tests_into_its_journal_alerts_and_ledger(stack, night):
    (stack.folder / "test_live.py").write_text(TESTS)
    (stack.folder / "pytest.ini").write_text("[pytest]\naddopts = -m 'not live' -n 2\nprobe_target = elsewhere\n")
    files = ("p.json", "test_live.py")
    assert (night("+", files=files), night.result.returncode) == (("", 3), 0)
    [journal] = stack.folder.glob("nights/*.jsonl")
    assert [(record["id"], record["status"]) for record in records(journal, "probe")] == [
        ("one", "pass"),
        ("test_live.py::test_talks", "pass"),
        ("test_live.py::test_slow", "pass"),
    ]
    assert night("+---", "--skip-tag", "slow", files=files) == (
        "Newly failing: test_live.py::test_talks (fails 3 of 3)",
        4,
    )
    assert (night.result.returncode, verdict(stack, "nights")) == (1, "check-failed")
    assert night("+", "--repeat", 2, "-k", "slow", files=files[1:]) == ("", 2)
    assert "2/2 test_live.py::test_slow" in night.result.stderr
    assert str(stack.folder / "test_live.py") in command("probes", "schedule", *files, cwd=stack.folder).stdout


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("def test_a(:", "pytest cannot collect it"),
        ("def test_a(): pass", "has no test that takes the `assistant` fixture"),
        ("import pytest\n@pytest.mark.requires('nope')\ndef test_a(assistant): pass", "nope"),
    ],
)
def test_a_bad_python_file_is_refused_before_anything_is_sent(stack, night, source, problem):
    (stack.folder / "test_live.py").write_text(source)
    assert night("+", files=("p.json", "test_live.py")) == ("", 0)
    assert (night.result.returncode, problem in night.result.stderr) == (2, True), night.result.stderr


def test_a_test_that_ends_pytest_makes_the_night_incomplete(stack, night):
    (stack.folder / "test_live.py").write_text(
        "import pytest\ndef test_a(assistant):\n    pytest.exit('', returncode=0)"
    )
    assert (night("+", files=("p.json", "test_live.py")), night.result.returncode) == (("Run incomplete", 1), 3)


def test_the_time_limit_ends_a_python_test_with_its_cleanup(stack, night):
    (stack.folder / "test_live.py").write_text(
        "import threading\ndef test_a(assistant):\n"
        "    assistant.cleanup('убери', always=True)\n    assistant.say('раз')\n    threading.Event().wait()\n"
        "def test_b(assistant):\n    assistant.say('два')\n"
    )
    assert night("+", "--time-limit", 4, files=["test_live.py"]) == ("Run incomplete", 2)
    assert (night.result.returncode, stack.turns, stack.heard[-1]) == (3, ["раз", "убери"], "отмена")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("assert assistant.say('раз').text; assert not assistant.changes()", "pass"),
        ("assistant.say('раз'); moved = assistant.changes(); assert moved['notes'].net == 0", "pass"),
        ("assert assistant.say('раз').text; assistant.changes()", "no-readback"),
        ("assistant.changes(); assert assistant.say('раз').text", "no-readback"),
    ],
)
def test_an_assertion_on_changes_counts_as_reading_the_stores(stack, body, reason):
    lines = body.replace("; ", "\n    ")
    source = f"import pytest\n@pytest.mark.criteria('one')\ndef test_a(assistant):\n    {lines}\n"
    (stack.folder / "test_live.py").write_text(source)
    ran = command("pytest", "--probe-target", stack.target(), "--probe-out", "run.jsonl", cwd=stack.folder)
    assert (ran.returncode, verdict(stack, "run.jsonl")) == (0, reason)


def test_compare_folds_rewordings_but_not_a_changed_number_or_result(stack):
    replies = {
        "a": ("Записала.", "Готово, записала!"),
        "b": ("Записала 2 дела", "Записала: дел теперь 2"),
        "number": ("Записала 2 дела", "Готово, записала 20 дел"),
        "broken": ("Записала", "Не могу"),
    }
    probes = [probe(name, turn(name, reply="записала")) for name in replies]
    journals = []
    for side in (0, 1):
        stack.reply = lambda text, side=side: replies[text][side]
        journals.append(stack.run(probes).journal)

    def compared(*args):
        return command("probes", "compare", *journals, *args, cwd=stack.folder).stdout

    text = compared()
    assert "Only reworded, in 2 probes: a, b\n" in text
    assert ("Готово, записала!" in text, "20 дел" in text, "+ Не могу" in text) == (False, True, True)
    assert "Готово, записала!" in compared("--replies")
    assert [move["id"] for move in json.loads(compared("--json"))["reply_changed"]] == list(replies)
