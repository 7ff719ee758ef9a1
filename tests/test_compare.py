import json

import pytest

from harness.journal.conversations import Conversation
from harness.journal.records import Change, Check, ProbeRecord, Row, TurnRecord
from harness.results.compare import compare_outcomes
from harness.results.outcome import AttemptResult, Attempts, Outcome
from tests.support.cli import command
from tests.support.journals import GOOD, edit, routing_eval, without_end
from tests.support.stack import probe, turn


def compare(old, new, *args):
    result = command("probes", "compare", old, new, *args, cwd=old.parent)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def attempt(state="pass", *, say="раз", reply="два", ms=1.0, n=1, nonce="", key=""):
    checks = [Check("reply", state not in ("fail", "known"), known="old" * (state == "known"))]
    changes = {"notes": Change(1, [Row(key, after={})])} if key else {}
    status = "fail" if state == "known" else state
    result = ProbeRecord("a", status, "", "sent", {}, known=state == "known", nonce=nonce)
    conversation = Conversation([TurnRecord("a", n, say, reply, {}, ms, checks, changes=changes)], result)
    return AttemptResult.of(conversation, lambda _: conversation)


def compare_probes(old, new):
    return compare_outcomes(
        *({id: Outcome.of(id, Attempts(tuple(one))) for id, one in side.items()} for side in (old, new))
    )


def moves(old, new):
    return [(move.kind, move.worse) for move in compare_probes({"a": old}, {"a": new})]


@pytest.mark.parametrize(
    ("old", "new", "kind", "worse"),
    [
        *[(old, "fail", "newly_failing", True) for old in ("pass", "known", "error", "")],
        *[("pass", new, "newly_failing", True) for new in ("known", "pass fail")],
        *[("pass", new, "no_longer_measured", True) for new in ("error", "blocked", "contaminated", "")],
        *[("pass", new, "no_longer_measured", True) for new in ("skipped", "unchecked", "pass error")],
        ("fail", "error", "no_longer_measured", True),
        ("known", "known error", "no_longer_measured", True),
        *[(old, "pass", "fixed", False) for old in ("fail", "known", "fail pass")],
        ("error", "pass", "status_changed", False),
        ("fail", "known", "status_changed", False),
        ("skipped", "error", "status_changed", True),
        ("pass fail", "fail fail", "status_changed", True),
        ("pass pass fail", "pass fail fail", "status_changed", True),
        ("pass fail fail", "pass pass fail", "status_changed", False),
    ],
)
def test_each_change_of_status(old, new, kind, worse):
    assert moves(*([attempt(state) for state in side.split()] for side in (old, new))) == [(kind, worse)]


def test_failing_sooner_is_worse_and_failing_later_is_not():
    early, late = [attempt("fail", n=1)], [attempt("fail", n=2)]
    assert moves(late, early) == [("fails_differently", True)]
    assert moves(early, late) == [("fails_differently", False)]
    assert moves(early, early) == []


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("Сейчас 01:07. В какой день?", "Сейчас 3:12. В какой день?", False),
        ("Напомню во вторник, 05.01 (№3).", "Напомню в среду, 06.01 (№14).", False),
        ("Сегодня 31 мая 2027, 2027-05-31T10:00:00Z", "Сегодня 1 июня 2027, 2027-06-01T11:00:00Z", False),
        ("Записала Бубука под номером 7", "Записала Додока под номером 8", False),
        ("Чай", "Чаи\u0306", False),
        ("Напомню в 09:15", "Напомню в 10:15", True),
        ("Удалено: 2", "Удалено: 20", True),
        ("Записала", "Не записала", True),
        ("Готово", "Готово. Сейчас 01:07. В какой день?", True),
    ],
)
def test_a_reply_changes_only_in_what_it_says(old, new, changed):
    before = attempt(say="бубука в 9:15", reply=old, nonce="бубука", key="7")
    after = attempt(say="додока в 9:15", reply=new, nonce="додока", key="8")
    assert moves([before], [after]) == [("reply_changed", False)] * changed


def test_a_reply_that_an_earlier_attempt_gave_is_not_new():
    assert moves([attempt(reply="да"), attempt(reply="ага")], [attempt(reply="ага")]) == []


@pytest.mark.parametrize(("old", "new", "changed"), [(1, 50, False), (900, 1500, False), (200, 450, True)])
def test_latency_must_move_by_both_a_ratio_and_a_span(old, new, changed):
    one, other = [attempt(ms=old)], [attempt(ms=new)]
    assert moves(one, other) == moves(other, one) == [("latency_changed", False)] * changed


def test_a_small_slowdown_of_every_turn_is_told_once():
    old, new = ({name: [attempt(ms=ms)] for name in "abc"} for ms in (900, 1500))
    assert [move.id for move in compare_probes(old, new)] == ["(median of all turns)"]


def test_the_shipped_probes_give_no_false_reply_change(tmp_path):
    for name, args in (("old", []), ("new", ["--repeat", 2])):
        command("run-probes", "probes_field.json", "--out", name, *args, cwd=tmp_path)
    found = json.loads(compare(tmp_path / "old", tmp_path / "new", "--json").stdout)
    assert (found["worse"], found["reply_changed"], found["new"]["totals"]) == (False, [], "25 pass")
    same = compare(tmp_path / "old", tmp_path / "old")
    assert (same.returncode, same.stdout.splitlines()[-1]) == (0, "Nothing moved.")


def test_equal_totals_hide_nothing(stack):
    kept = [probe(name, turn(name, reply="хорошо")) for name in ("a", "b")]
    stack.reply = lambda text: "плохо" if text == "a" else "хорошо"
    old = stack.run([*kept, probe("edited", GOOD), probe("gone", GOOD)]).journal
    stack.reply = lambda text: "плохо\x1b[2J" if text == "b" else "хорошо"
    new = stack.run([*kept, probe("edited", turn("привет", reply="хор")), probe("fresh", GOOD)]).journal
    edit(new, "run", evidence="scripted", about={"images": {"app": "sha256:2"}})
    result = compare(old, new, "--json")
    found = json.loads(result.stdout)
    assert (result.returncode, found["worse"], found["old"]["totals"]) == (1, True, found["new"]["totals"])
    expected = {
        "newly_failing": ["b"],
        "fixed": ["a"],
        "added": ["fresh"],
        "removed": ["gone"],
        "definition_changed": ["edited"],
        "reply_changed": ["a", "b"],
        "run_changed": ["evidence", "about.images.app"],
    }
    assert {kind: [move["id"] for move in found[kind]] for kind in expected} == expected
    text = compare(old, new).stdout
    assert "! b: pass → fail" in text
    assert r"+ плохо\x1b[2J" in text


def test_a_run_that_lost_its_end_is_worse(stack):
    old, new = (stack.run([probe("a", GOOD)]).journal for _ in range(2))
    result = compare(old, without_end(new))
    assert result.returncode == 1
    assert "! The run is incomplete" in result.stdout
    assert compare(new, old).returncode == 0


def test_an_eval_is_not_compared_with_probes(stack):
    journal = stack.run([probe("a", GOOD)]).journal
    result = compare(journal, routing_eval(journal))
    assert result.returncode == 2
    assert "eval.jsonl is a routing eval" in result.stderr
