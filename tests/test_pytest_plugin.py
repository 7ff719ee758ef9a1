"""The plugin, through the real pytest command."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from xml.etree import ElementTree

import pytest

from harness.results.run import read_run
from tests.support.cli import ROOT, command, environment, records, started, statuses, until, write_json
from tests.support.stack import Stack, probe, turn

HELLO = turn("привет", reply="хорошо")
WRONG = turn("привет", reply="плохо")
LIVE = ("--probe-target=probes.toml", "--probe-out=j.jsonl")


def run_pytest(stack, probes, *args):
    """The result also has `outcomes`: each test's name to the JUnit word for how it ended."""
    if not (stack.folder / "probes.toml").exists():
        stack.target()
    if probes:
        write_json(stack.folder / "probes_week.json", probes)
    result = command("pytest", "--strict-markers", "--junit-xml=j.xml", *args, cwd=stack.folder)
    assert "INTERNALERROR" not in result.stdout + result.stderr, result.stdout
    cases = ElementTree.parse(stack.folder / "j.xml").iter("testcase") if (stack.folder / "j.xml").exists() else []
    result.outcomes = {case.get("name"): _outcome(case) for case in cases}
    result.journal = stack.folder / "j.jsonl"
    return result


def _outcome(case):
    return "+".join("xfail" if part.get("type") == "pytest.xfail" else part.tag for part in case) or "pass"


def test_without_the_option_nothing_is_contacted_whatever_probes_toml_says(stack):
    (stack.folder / "test_own.py").write_text("def test_live(assistant): assistant.say('привет')")
    result = run_pytest(stack, [probe("a", HELLO)], "-rs")
    assert (result.outcomes, stack.heard) == ({"a": "skipped", "test_live": "skipped"}, [])
    assert "--probe-target" in result.stdout


def test_each_status_has_its_outcome_and_the_journal_is_the_usual_one(stack):
    stack.reply = lambda text: stack.request.hang_up() if text == "обрыв" else "хорошо"
    stack.target('[checks.feed]\nlink = "web"\npath = "/none"\nok = "body.ok"')
    probes = [
        probe("good::one", HELLO),
        probe("bad", WRONG, tags=["xfail"]),
        probe("known", WRONG | {"known": {"reply": "old bug"}}),
        probe("broken", "обрыв"),
        probe("blocked", HELLO, requires=["feed"]),
        probe("light", HELLO, acts=True),
        probe("bare", "привет"),
    ]
    result = run_pytest(stack, probes, "-m", "live", *LIVE)
    assert list(result.outcomes.values()) == ["pass", "failure", "xfail", "error", "error", "skipped", "skipped"]
    assert '> привет\n< хорошо\nreply: expected contains "плохо"' in result.stdout
    assert list(statuses(result.journal).values()) == stack.run(probes).statuses
    assert read_run(result.journal).is_closed


def test_tags_and_acts_are_markers_and_deselected_probes_stay_in_the_header(stack):
    probes = [probe("a", HELLO, tags=["списки"]), probe("b", HELLO, tags=["два слова"], acts=True), probe("c", HELLO)]
    result = run_pytest(stack, probes, "-m", "списки or (acts and два_слова)", "--allow-acts", *LIVE)
    assert (result.returncode, result.outcomes) == (0, {"a": "pass", "b": "pass"})
    header = records(result.journal)[0]
    assert ([entry["id"] for entry in header["probes"]], header["selected"]) == (["a", "b", "c"], ["a", "b"])


def test_the_ini_key_names_the_target(stack):
    (stack.folder / "pytest.ini").write_text("[pytest]\nprobe_target = probes.toml")
    assert run_pytest(stack, [probe("a", HELLO)]).outcomes == {"a": "pass"}
    assert len(list((stack.folder / "out").glob("pytest-*.jsonl"))) == 1


def test_a_run_that_checked_nothing_is_not_green(stack):
    assert run_pytest(stack, [probe("light", HELLO, acts=True)], *LIVE).returncode == 1


@pytest.mark.parametrize("flag", ["--collect-only", "--setup-only", "--setup-plan"])
def test_looking_sends_nothing(stack, flag):
    (stack.folder / "test_own.py").write_text("def test_live(assistant): pass")
    assert run_pytest(stack, [probe("a", HELLO)], flag, *LIVE).returncode == 0
    assert stack.heard == []


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_bad_file_sends_nothing(stack, workers):
    write_json(stack.folder / "probes_bad.json", [probe("b", turn("раз", stores={"note": 1}))])
    result = run_pytest(stack, [probe("a", HELLO)], "-n", workers, *LIVE)
    assert (result.returncode != 0, stack.heard) == (True, [])
    assert 'Did you mean "notes"?' in result.stdout


@pytest.mark.parametrize("workers", ["0", "2"])
def test_harm_stops_the_session(stack, workers):
    stack.add("notes", "хозяйская")
    stack.reply = lambda text: (stack.stores.update(notes=[]), "хорошо")[1]
    result = run_pytest(stack, [probe(f"p{n}", turn("привет", stores={})) for n in range(8)], "-n", workers, *LIVE)
    assert (result.returncode != 0, stack.turns) == (True, ["привет"])


def test_the_documented_command_works_in_the_checkout(tmp_path):
    args = ["-m", "live", "--probe-target", "sandbox", "--probe-out", tmp_path / "j.jsonl", "-p", "no:cacheprovider"]
    result = command("pytest", *args, cwd=ROOT)
    assert result.returncode == 0, result.stdout
    assert list(statuses(tmp_path / "j.jsonl").values()).count("pass") >= 25
    assert result.stdout.count("built-in sandbox") == 2


PYTHON_TESTS = """
import pytest

@pytest.mark.criteria("saves")
def test_saves(assistant):
    assistant.cleanup("убери")
    reply = assistant.say(f"запиши {assistant.nonce} {{{{x}}}}", stores={"notes": 1})
    assert reply.text == "хорошо"
    assert assistant.nonce in assistant.changes()["notes"].added[0].after["text"]

def test_assertion(assistant):
    assert assistant.say("привет").text == "плохо"

def test_expectation(assistant):
    assistant.say("привет", stores={"notes": 1})
    assistant.say("да")

def test_swallowed(assistant):
    with pytest.raises(BaseException):
        assistant.say("обрыв")

@pytest.mark.xfail(reason="old bug")
def test_known(assistant):
    assert assistant.say("привет").text == "плохо"

@pytest.mark.acts
def test_light(assistant):
    assistant.say("свет")

@pytest.fixture
def verify(assistant):
    yield
    assert assistant.changes()["notes"].added

def test_teardown(assistant, verify):
    assert assistant.say("привет").text

def test_bare(assistant):
    assistant.say("привет")

def test_slip(assistant):
    assistant.say("привет", replay="хорошо")

@pytest.mark.skip(reason="later")
def test_skipped(assistant):
    pass

def test_not_live():
    raise AssertionError
"""


@pytest.mark.parametrize("workers", ["0", "2"])
def test_the_fixture_writes_to_the_journal_too(stack, workers):
    def reply(text):
        if text.startswith("запиши"):
            stack.add("notes", text)
        return stack.request.hang_up() if text == "обрыв" else "хорошо"

    stack.reply = reply
    (stack.folder / "test_own.py").write_text(PYTHON_TESTS)
    result = run_pytest(stack, None, "-m", "live", "-n", workers, *LIVE)
    found = {name.partition("::test_")[2]: status for name, status in statuses(result.journal).items()}
    assert {name: (status, result.outcomes[f"test_{name}"]) for name, status in found.items()} == {
        "saves": ("pass", "pass"),
        "assertion": ("fail", "failure"),
        "expectation": ("fail", "failure"),
        "swallowed": ("error", "error"),
        "known": ("fail", "xfail"),
        "light": ("skipped", "skipped"),
        "teardown": ("fail", "error"),
        "bare": ("unchecked", "pass"),
        "slip": ("error", "failure"),
        "skipped": ("skipped", "skipped"),
    }
    assert records(result.journal)[-1]["totals"] == Counter(found.values())
    said = next(index for index, text in enumerate(stack.heard) if text.endswith("{{x}}"))
    assert (stack.heard[said - 1], stack.heard[said + 1 : said + 3]) == ("отмена", ["отмена", "убери"])
    assert not {"да", "свет"} & set(stack.heard)
    assert records(result.journal)[0]["probes"][0]["criteria"] == ["saves"]


def test_a_project_s_own_assistant_fixture_is_left_alone(stack):
    own = "import pytest\n@pytest.fixture\ndef assistant(): return 1\ndef test_own(assistant): assert assistant"
    (stack.folder / "test_own.py").write_text(own)
    assert run_pytest(stack, None, "-m", "not live").outcomes == {"test_own": "pass"}


def test_a_secret_stays_out_of_a_failed_assertion(stack):
    stack.reply = lambda text: "typed-token"
    stack.target(link='headers = { Authorization = "Bearer typed-token" }')
    (stack.folder / "test_own.py").write_text("def test_echo(assistant): assert assistant.say('эхо').text == 'нет'")
    result = run_pytest(stack, None, *LIVE)
    output = result.stdout + result.journal.read_text() + (stack.folder / "j.xml").read_text()
    assert (result.outcomes, "typed-token" in output) == ({"test_echo": "failure"}, False)


@pytest.mark.parametrize("workers", ["0", "1"])
@pytest.mark.parametrize("stop", ["Ctrl-C", "SIGTERM"])
def test_a_signal_cleans_up_resets_and_keeps_the_probe_that_was_under_way(stack, workers, stop):
    stack.reply = lambda text: (text == "привет" and stack.over.wait(), "хорошо")[1]
    stack.target(timeout=100)
    write_json(stack.folder / "probes_week.json", [probe("a", HELLO, cleanup=["убери"]), probe("b", HELLO)])
    with started("pytest", *LIVE, "-n", workers, cwd=stack.folder, start_new_session=True) as run:
        until(lambda: stack.turns)
        os.killpg(run.pid, signal.SIGINT) if stop == "Ctrl-C" else run.terminate()
        assert run.wait(30) == 2
    assert stack.heard == ["отмена", "привет", "отмена", "убери", "отмена"]
    assert not read_run(stack.folder / "j.jsonl").is_closed
    assert records(stack.folder / "j.jsonl", "probe")[0]["outcome_unknown"]


def counting(count):
    return [probe(f"p{n}", *(turn(f"{n} {step}", reply="хорошо", stores={}) for step in "ab")) for n in range(count)]


def test_workers_on_one_conversation_take_turns(stack):
    stack.reply = lambda text: (time.sleep(0.02), "хорошо")[1]
    result = run_pytest(stack, counting(24), "-n", "3", *LIVE)
    assert result.returncode == 0, result.stdout
    for index, text in enumerate(stack.heard):
        if text.endswith("a"):
            assert (stack.heard[index - 1], stack.heard[index + 1]) == ("отмена", text[:-1] + "b")
    assert len(records(result.journal, "run")) == 1
    assert records(result.journal)[-1]["totals"] == {"pass": 24}


def test_a_question_parked_through_one_worker_contaminates_the_others(stack):
    stack.reply = lambda text: (time.sleep(0.05), "Хорошо. " * bool(stack.turns[1:]) + "В какой день?")[1]
    result = run_pytest(stack, [probe(f"p{n}", turn(f"слово{n}", max_ms=9999)) for n in range(12)], "-n", "2", *LIVE)
    assert records(result.journal)[-1]["totals"] == {"pass": 1, "contaminated": 11}


@pytest.fixture
def replica(stack):
    other = Stack(stack.folder)
    yield other
    other.stop()


def test_each_worker_takes_one_replica(stack, replica):
    replica.target(name="replica.toml")
    replica.add("notes", "одна")
    result = run_pytest(stack, counting(12), "-n", "2", *LIVE, "--probe-target", "replica")
    assert result.returncode == 0, result.stdout
    assert stack.turns
    assert replica.turns
    assert len(stack.turns + replica.turns) == 24
    assert records(result.journal)[-1]["after"] == {"notes": 1, "tasks": 0}


def test_replicas_of_different_builds_are_not_mixed(stack, replica):
    for one, name in ((stack, "probes.toml"), (replica, "replica.toml")):
        one.routes["/about"] = lambda _, name=name: {"build": name}
        one.target('[about]\nlink = "web"\npath = "/about"\nfields = { build = "body.build" }', name=name)
    result = run_pytest(stack, counting(8), "-n", "2", *LIVE, "--probe-target", "replica")
    assert result.returncode == 1
    assert "runs another build" in result.stdout
    assert list(result.outcomes.values()).count("pass") == records(result.journal)[-1]["totals"]["pass"] < 8


def test_a_remote_worker_on_loopback(stack):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    server = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
    with subprocess.Popen(server, cwd=stack.folder, env=environment(), stdout=subprocess.PIPE) as remote:
        try:
            remote.stdout.readline()
            result = run_pytest(stack, counting(4), "-d", "--tx", f"socket={address}//chdir={stack.folder}", *LIVE)
        finally:
            remote.kill()
    assert result.returncode == 0, result.stdout + result.stderr
    assert records(result.journal)[-1]["totals"] == {"pass": 4}
