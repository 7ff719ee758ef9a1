"""What a probe file can ask for, and how a run is chosen and shown."""

import itertools
import os
import pty
import re
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.cli import command, records, started, write_json
from tests.support.stack import probe, turn

HELLO = turn("привет", reply="хорошо")
WRONG = turn("привет", reply="плохо")


def test_the_journal_holds_what_scripts_rely_on(stack):
    stack.reply = lambda text: {"reply": "хорошо", "intent": "chat"}
    stack.routes["/about"] = lambda _: {"build": "abc"}
    stack.target('[about]\nlink = "web"\npath = "/about"\nfields = { build = "body.build" }')
    result = stack.run([probe("a", HELLO, criteria=["greets"]), probe("b", HELLO)], "--id", "a")
    run, begin, reset, spoken, done, _, end = records(result.journal)
    assert (begin["type"], begin["nonce"]) == ("begin", done["nonce"])
    assert (run["type"], run["format"], run["evidence"], run["about"]) == ("run", 2, "live", {"build": "abc"})
    assert [(p["id"], p["criteria"], len(p["hash"])) for p in run["probes"]] == [("a", ["greets"], 12), ("b", [], 12)]
    assert reset.items() >= {"type": "reset", "probe": "a", "say": "отмена", "reply": "отменила", "stores": {}}.items()
    assert (spoken["n"], spoken["fields"], spoken["ms"] > 0) == (1, {"intent": "chat"}, True)
    assert spoken["checks"] == [{"name": "reply", "ok": True, "expected": 'contains "хорошо"'}]
    assert done.items() >= {"id": "a", "status": "pass", "reason": "", "isolation": "sent", "stores": {}}.items()
    assert (end["type"], end["totals"]) == ("end", {"pass": 1})


def test_captures_reach_later_turns_rows_and_the_cleanup(stack):
    stack.reply = lambda text: {"reply": f"Задача №{stack.add('tasks', text)['id']} Ёлка {{{{nonce}}}}", "id": 70}
    captures = {"n": {"regex": "№(\\d+)"}, "rest": {"regex": "елка.*"}, "id": {"field": "id"}}
    first = turn("создай", capture=captures, stores={"tasks": {"match": {"id": "{{n}}"}}})
    result = stack.run([probe("a", first, "закрой {{n}} {{ id }} {{rest}} {{{{x}}", cleanup=["удали {{n}}"])])
    assert result.statuses == ["pass"], result.stderr
    assert stack.turns == ["создай", "закрой 1 70 Ёлка {{nonce}} {{x}}", "удали 1"]


def test_a_failed_capture_fails_and_no_turn_goes_out_unfilled(stack):
    first = turn("создай", capture={"n": {"regex": "№(\\d+)"}})
    result = stack.run([probe("a", first, "закрой {{n}}", cleanup=["удали {{n}}", turn("ну", reply="{{n}}"), "убери"])])
    assert (result.statuses, stack.heard[1:]) == (["fail"], ["создай", "отмена", "убери", "отмена"])


def test_the_nonce_is_new_for_each_attempt_and_now_is_in_the_target_s_zone(stack):
    stack.target(top='timezone = "Pacific/Kiritimati"')
    result = stack.run([probe("a", "{{nonce}}", "{{nonce}}", "{{now+1d:%Y-%m-%d}}")], "--repeat", 2)
    first, same, _, second, _, tomorrow = stack.turns
    assert first == same != second
    assert re.fullmatch("([бвгдзклмнпрстф][аиоуэ]){5}[бвгдзклмнпрстф]", first)
    began = datetime.fromisoformat(result.probes["a"]["started"])
    assert began.utcoffset() == began.astimezone(ZoneInfo("Pacific/Kiritimati")).utcoffset()
    assert tomorrow == f"{began + timedelta(days=1):%Y-%m-%d}"


def test_wait_comes_before_the_readback_and_max_ms_bounds_the_reply(stack):
    stack.reply = lambda text: (stack.later(0.2, stack.add, "notes", text), time.sleep(0.05), "да")[2]
    result = stack.run([probe("waits", turn("раз", wait=0.8, stores={})), probe("slow", turn("два", max_ms=10))])
    assert "stores.notes: expected no change" in result.probes["waits"]["reason"]
    assert "expected at most 10 ms" in result.probes["slow"]["reason"]


def test_a_known_failure_is_recorded_and_sets_no_exit_code_but_hides_no_other(stack):
    known = {"known": {"reply": "old bug"}}
    result = stack.run([probe("a", WRONG | known, "да"), probe("fixed", HELLO | known)])
    assert (result.returncode, result.statuses, result.probes["a"]["known"]) == (0, ["fail", "pass"], True)
    assert "да" not in stack.turns
    assert "now pass:\n  fixed, turn 1: reply" in result.stderr
    assert stack.run([probe("a", WRONG | known | {"stores": {"notes": 1}})]).returncode == 1
    assert stack.run([probe("a", WRONG | known, stores={"notes": 1})]).returncode == 1


def test_cleanup_runs_after_a_failure_with_a_reset_first(stack):
    assert stack.run([probe("a", WRONG, "да", cleanup=["убери"])]).statuses == ["fail"]
    assert stack.heard == ["отмена", "привет", "отмена", "убери", "отмена"]


def test_a_cleanup_turn_that_fails_is_never_followed_by_a_bare_yes(stack):
    result = stack.run([probe("a", HELLO, cleanup=[turn("убери", reply="точно?"), "да"])])
    assert result.probes["a"]["reason"].startswith("cleanup turn 1: reply")
    assert stack.heard[-4:] == ["убери", "отмена", "да", "отмена"]


def test_acts_need_consent(stack):
    probes = [probe("light", turn("свет", reply="хорошо"), acts=True)]
    skipped = stack.run(probes)
    assert (skipped.returncode, skipped.statuses, stack.heard) == (3, ["skipped"], [])
    assert stack.run([*probes, probe("a", HELLO)]).returncode == 0
    assert stack.run(probes, "--allow-acts").statuses == ["pass"]


@pytest.mark.parametrize(
    ("answer", "code", "status"),
    [({"ok": True}, 200, "pass"), ({"ok": False}, 200, "blocked"), ({}, 503, "blocked"), ({"okk": True}, 200, "error")],
)
def test_requires(stack, answer, code, status):
    stack.routes["/feed"] = lambda request: request.answer(answer, code)
    stack.target('[checks.feed]\nlink = "web"\npath = "/feed"\nok = "body.ok"')
    result = stack.run([probe("a", HELLO, requires=["feed"])])
    assert (result.statuses, bool(stack.heard), result.returncode) == (
        [status],
        status == "pass",
        3 * (status != "pass"),
    )


def test_a_stack_that_never_gets_ready_is_waited_for_once(stack):
    stack.routes["/idle"] = lambda _: {"idle": False}
    stack.target('[checks.idle]\nlink = "web"\npath = "/idle"\nok = "body.idle"\nready = true')
    result = stack.run([probe(f"p{n}", HELLO) for n in range(500)])
    assert (result.returncode, set(result.statuses), stack.heard) == (3, {"blocked"}, [])


def test_a_probe_with_no_checks_is_never_a_pass(stack):
    result = stack.run([probe("a", "привет", cleanup=[HELLO]), probe("b", turn("раз", capture={"x": {"regex": "."}}))])
    assert (result.returncode, result.statuses) == (3, ["unchecked", "unchecked"])


TAGGED = [
    probe("remind-day", HELLO, tags=["reminders"]),
    probe("remind-time", HELLO, tags=["reminders", "slow"]),
    probe("note", HELLO, title="Заметка про ёлку"),
]


@pytest.mark.parametrize(
    ("flags", "sent"),
    [
        ("--id note --id remind-day", ["remind-day", "note"]),
        ("-k remind", ["remind-day", "remind-time"]),
        ("-k *-time -k ЕЛКУ", ["remind-time", "note"]),
        ("--tag reminders --skip-tag slow", ["remind-day"]),
    ],
)
def test_selection(stack, flags, sent):
    assert list(stack.run(TAGGED, *flags.split()).probes) == sent


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [("--tag remiders", 3, '"reminders"?'), ("-k nothing", 3, "No probe"), ("--skip-tag slwo", 2, '"slow"?')],
)
def test_a_filter_that_misses_sends_nothing(stack, flags, code, said):
    result = stack.run(TAGGED, *flags.split())
    assert (result.returncode, stack.heard) == (code, [])
    assert said in result.stderr


def test_a_dry_run_prints_the_script_and_contacts_nothing(stack):
    stack.routes["/stores"] = lambda _: stack.heard.append("read")
    first = turn("создай", capture={"n": {"field": "id"}})
    result = stack.run([probe("a", first, cleanup=["удали {{n}}"]), probe("b", "свет", acts=True)], "--dry-run")
    said = re.findall("> (.*)", result.stdout)
    assert said == ["отмена", "создай", "отмена", "удали <n>  (cleanup, unless it is left out)", "отмена"]
    assert (result.returncode, stack.heard, result.journal.exists()) == (0, [], False)


def test_repeat_names_the_flaky(stack):
    replies = itertools.cycle(["хорошо", "плохо"])
    stack.reply = lambda text: next(replies)
    result = stack.run([probe("a", HELLO)], "--repeat", 4)
    assert (result.returncode, len(stack.turns)) == (1, 4)
    assert "2/4 a flaky" in result.stderr


def test_a_shuffle_can_be_repeated_from_its_seed(stack):
    probes = [probe(f"p{n:02}", HELLO) for n in range(20)]
    first = stack.run(probes, "--shuffle")
    second = stack.run(probes, "--shuffle", records(first.journal)[0]["seed"])
    assert list(first.probes) == list(second.probes) != sorted(first.probes)


def test_rerun_sends_what_did_not_pass_but_holds_back_a_possible_write(stack):
    stack.reply = lambda text: stack.request.hang_up() if text == "обрыв" else "хорошо"
    writer, reader = turn("обрыв", stores={"notes": 1}), turn("обрыв", stores={})
    probes = [probe("good", HELLO), probe("bad", WRONG), probe("writer", writer), probe("reader", reader)]
    first = stack.run(probes)
    stack.reply = lambda text: "плохо"
    second = stack.run(probes, "--rerun", first.journal)
    assert (second.returncode, list(second.probes)) == (3, ["writer", "bad", "reader"])
    assert second.statuses == ["error", "pass", "pass"]
    heard = list(stack.heard)
    assert (stack.run(probes, "--rerun", second.journal).returncode, stack.heard) == (3, heard)
    assert records(second.journal)[0]["rerun_of"]["journal"] == first.journal.name
    assert list(stack.run(probes, "--rerun", first.journal, "--id", "writer").probes) == ["writer"]


def test_a_shipped_example_runs_on_the_sandbox_only(stack, tmp_path_factory):
    result = command("run-probes", "probes_field.json", "--id", "small-talk", cwd=tmp_path_factory.mktemp("empty"))
    lines = result.stderr.splitlines()
    assert result.returncode == 0
    assert "sandbox" in lines[0]
    assert lines[0] == lines[-1]
    stack.target()
    refused = command("run-probes", "probes_field.json", cwd=stack.folder)
    assert (refused.returncode, stack.heard) == (2, [])
    (stack.folder / "probes").mkdir()
    write_json(stack.folder / "probes/probes_field.json", [probe("mine", HELLO)])
    assert command("run-probes", "probes_field.json", cwd=stack.folder).returncode == 0


def test_the_target_is_the_option_then_the_variable_then_the_file(stack):
    for name in ("probes", "variable", "option"):
        stack.target(name=f"{name}.toml")
    env = {"PROBES_TARGET": "variable"}
    runs = [stack.run(TAGGED), stack.run(TAGGED, env=env), stack.run(TAGGED, "--target", "option", env=env)]
    assert [records(run.journal)[0]["target"] for run in runs] == ["probes", "variable", "option"]
    assert 'Did you mean "option"?' in stack.run(TAGGED, "--target", "optoin").stderr


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_progress_and_colour_and_no_journal(tmp_path, no_color):
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm", "NO_COLOR": no_color}
    with started("run-probes", "probes_field.json", cwd=tmp_path, env=env, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError, match="Input/output"):
            while True:
                shown += os.read(ours, 65536)
    os.close(ours)
    assert b" 24/25 " in shown
    assert b'"type"' not in shown
    assert (b"\x1b[32m" in shown) == (not no_color)


def test_a_failure_reads_as_the_conversation(stack):
    stack.reply = lambda text: "Отметил молоко"
    result = stack.run([probe("strike", "привет", turn("вычеркни молоко", stores={"notes": {"changed": 1}}), "да")])
    shown = "FAIL strike, turn 2\n  > привет\n  < Отметил молоко\n  > вычеркни молоко\n  < Отметил молоко\n"
    assert shown + "  notes: expected 1 row changed, saw none\n" in result.stderr
    assert re.search(r"p50 [\d.]+ ms, p95 [\d.]+ ms over 2 turns\n1 fail in", result.stderr)
