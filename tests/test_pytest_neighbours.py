"""Tests in Python beside other plugins and tools, and which of them count as checked."""

import resource
import time

import pytest

from tests.support.cli import command, records, started, write_json
from tests.support.stack import probe, turn
from tests.test_pytest_plugin import HELLO, LIVE, run_pytest

ASSERTIONS = """
import pytest
from helpers import expect_good

@pytest.fixture
def prepared(assistant):
    assert assistant.nonce

def test_comment(assistant):
    assistant.say("привет")  # assert something here later

def test_never_reached(assistant):
    for row in assistant.say("привет").changes["notes"].added:
        assert row.after
    if assistant.nonce == "": assert False

def test_before_speaking(assistant, prepared):
    assert assistant.nonce
    assistant.say("привет")

def test_helper(assistant):
    expect_good(assistant.say("привет"))

def test_same_line(assistant):
    assert assistant.say("привет").text
"""
# Stands for a debugger or a coverage tool.
TRACER = """
import sys
lines = set()
def tracer(frame, event, _):
    lines.add((frame.f_code.co_name, event))
    return tracer
def pytest_sessionstart(): sys.settrace(tracer)
def pytest_sessionfinish():
    assert sys.gettrace() is tracer and ("expect_good", "line") in lines
"""


def verdicts(result):
    return {line["id"].rpartition("::")[2]: line["status"] for line in records(result.journal, "probe")}


@pytest.mark.parametrize(("conftest", "flags"), [("", []), ("", ["--assert=plain"]), (TRACER, [])])
def test_only_an_assertion_that_ran_after_a_reply_makes_a_pass(stack, conftest, flags):
    (stack.folder / "test_own.py").write_text(ASSERTIONS)
    (stack.folder / "helpers.py").write_text("def expect_good(reply):\n    assert reply.text == 'хорошо'")
    (stack.folder / "conftest.py").write_text(conftest)
    result = run_pytest(stack, None, *flags, *LIVE)
    assert (result.returncode, list(verdicts(result).values())) == (0, ["unchecked"] * 3 + ["pass"] * 2), result.stderr


def test_a_check_that_an_echo_would_pass_is_refused_in_a_test_too(stack):
    source = "def test_echo(assistant): assistant.say(f'найди {assistant.nonce}', reply=assistant.nonce)"
    (stack.folder / "test_own.py").write_text(source)
    assert (verdicts(run_pytest(stack, None, *LIVE)), stack.turns) == ({"test_echo": "error"}, [])


SAVES = """
def test_saves(assistant):
    assistant.cleanup(f"удали {assistant.nonce}")
    assistant.say(f"запиши {assistant.nonce}", stores={"notes": 1}, reply="записала")
"""
SAVE = probe("a", turn("запиши {{nonce}}", stores={"notes": 1}, reply="записала"), cleanup=["удали {{nonce}}"])


def saves(stack, in_python, answer):
    def reply(text):
        if text.startswith("удали"):
            return (stack.stores["notes"].pop(), "удалила")[1]
        return answer(text)

    stack.reply = reply
    stack.add("notes", "хозяйская")
    if in_python:
        (stack.folder / "test_own.py").write_text(SAVES)
    return None if in_python else [SAVE]


@pytest.mark.parametrize("in_python", [True, False])
def test_each_rerun_is_a_new_attempt_with_one_cleanup(stack, in_python):
    replies = iter(["ой", "записала"])
    probes = saves(stack, in_python, lambda text: (stack.add("notes", text), next(replies))[1])
    result = run_pytest(stack, probes, "--reruns", 1, *LIVE)
    attempts = [(line.get("attempt", 1), line["status"]) for line in records(result.journal, "probe")]
    assert attempts == [(1, "fail"), (2, "pass")]
    assert [row["text"] for row in stack.stores["notes"]] == ["хозяйская"]
    assert command("probes", "report", result.journal, cwd=stack.folder).stdout.startswith("# Failed: 1 flaky")


@pytest.mark.parametrize("in_python", [True, False])
def test_a_write_of_unknown_outcome_is_not_rerun(stack, in_python):
    probes = saves(stack, in_python, lambda _: stack.request.hang_up())
    result = run_pytest(stack, probes, "--reruns", 2, *LIVE)
    assert (len(stack.turns), records(result.journal, "probe")[-1]["reason"][:9]) == (1, "held back")


@pytest.mark.parametrize("in_python", [True, False])
def test_a_timeout_during_a_slow_write_waits_for_the_row_before_the_cleanup(stack, in_python):
    probes = saves(stack, in_python, lambda text: (time.sleep(4), stack.add("notes", text), "записала")[2])
    stack.target(poll=5)
    result = run_pytest(stack, probes, "--timeout", 3, *LIVE)
    [verdict] = records(result.journal, "probe")
    assert (verdict["status"], verdict["outcome_unknown"], verdict["stores"]) == ("error", True, {"notes": 1})
    assert [row["text"] for row in stack.stores["notes"]] == ["хозяйская"]


def test_a_timeout_between_turns_says_nothing_of_the_assistant(stack):
    source = "import time\ndef test_slow(assistant):\n    assistant.say('привет')\n    time.sleep(60)"
    (stack.folder / "test_own.py").write_text(source)
    assert verdicts(run_pytest(stack, None, "--timeout", 3, *LIVE)) == {"test_slow": "error"}


def test_subtests(stack):
    source = """
import pytest

@pytest.mark.parametrize("last", ["хорошо", "плохо"])
def test_each(assistant, subtests, last):
    for wanted in ("хорошо", last):
        with subtests.test(wanted):
            assert assistant.say("привет").text == wanted
"""
    # Before pytest 9 the fixture is a plugin's, so a plain one stands in.
    plain = """
import contextlib, types
@pytest.fixture
def subtests(): return types.SimpleNamespace(test=lambda _: contextlib.nullcontext())
"""
    (stack.folder / "test_own.py").write_text(source + plain * (pytest.version_tuple < (9,)))
    assert list(verdicts(run_pytest(stack, None, *LIVE)).values()) == ["pass", "fail"]


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_full_disk_is_named(stack, workers):
    stack.target()
    write_json(stack.folder / "probes_week.json", [probe(f"p{n}", *[HELLO] * 5) for n in range(60)])

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    flags = ("-n", workers, "-p", "no:cacheprovider", *LIVE)
    with started("pytest", *flags, cwd=stack.folder, preexec_fn=fill_the_disk) as run:
        said = "".join(run.communicate(timeout=100))
    assert (run.returncode in (1, 2), "cannot be written: File too large" in said) == (True, True), said
    assert ("crashed" in said, "INTERNALERROR" in said, stack.heard[-1]) == (False, False, "отмена"), said
