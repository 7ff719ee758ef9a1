"""The judge and its ownership of rows, by tables. No process is started and nothing is waited for."""

import msgspec
import pytest

from harness.journal.changes import StoreReading, diff
from harness.journal.masking import masked
from harness.journal.records import (
    BeginRecord,
    Change,
    Check,
    ProbeEntry,
    ProbeRecord,
    ResetRecord,
    Row,
    RunRecord,
    Shape,
    StoreTraits,
    TurnRecord,
)
from harness.judge.judge import Judge
from harness.judge.ownership import Author, Ownership
from harness.judge.undoing import may_say, planned_writes
from harness.probe.definition import Probe

A, B = "бабабабабак", "додододододо"[:11]
OWN = {"text": {"contains": "{{nonce}}"}}
ADDS, REMOVES = ({"notes": {kind: 1, "match": OWN}} for kind in ("added", "removed"))
POLL = 10
SHAPE = Shape(
    {
        "notes": StoreTraits(keyed=True),
        "tasks": StoreTraits(keyed=True),
        "log": StoreTraits(keyed=True, noisy=True),
        "lamps": StoreTraits(keyed=True, acts=True),
        "counted": StoreTraits(),
        "pushes": StoreTraits(keyed=True, listens=True),
    }
)


class Story:
    """Feeds a judge. An edit is `store+key=text`, `store-key`, or either with `~` in front for background."""

    def __init__(self):
        self.judge = Judge(RunRecord(2, "t", "live", "", {}, [], shape=SHAPE, poll=POLL))
        self.stores = {name: {"1": {"text": "хозяйская"}, "2": {"text": "вторая"}} for name in SHAPE.stores}
        self.verdicts, self.now = {}, 1000

    def begin(self, name, *stores, **keys):
        turns = [{"say": "скажи", "reply": "да"} | ({} if one is None else {"stores": one}) for one in stores]
        self.probe = msgspec.convert({"id": name, "turns": turns} | keys, Probe)
        self.nonce, self.turns = {"a": A, "b": B}[name], 0
        writes, may_write = planned_writes(self.probe, SHAPE)
        begin = BeginRecord(name, self.nonce, "2027-01-02T10:00:00+03:00", writes=writes, may_write=may_write)
        self.judge.see(begin, self.probe)
        return self

    def turn(self, edits="", cleanup=False):
        self.turns += not cleanup
        number, turns = (1, self.probe.cleanup_turns) if cleanup else (self.turns, self.probe.main_turns)
        record = TurnRecord(self.probe.id, number, "скажи", "да", {}, 1, [], cleanup=cleanup, replied_at=self.now)
        return self._see(record, edits, turns[number - 1])

    def reset(self, edits="", after=0):
        self.now += after
        return self._see(ResetRecord(self.judge.running and self.probe.id, "отмена", "да", {}), edits, None)

    def end(self):
        self.verdicts[self.probe.id] = verdict = self.judge.running.verdict()
        self.judge.see(verdict)
        return self

    def result(self, name):
        verdict = self.verdicts[name]
        return "harm" if verdict.halt else verdict.status

    def _see(self, step, edits, turn):
        before, background = self._reading(), set()
        for edit in edits.replace("@", self.nonce).split(", ") if edits else ():
            place, _, text = edit.lstrip("~").partition("=")
            store, key = place.replace("-", "+").split("+")
            self.stores[store] = {k: v for k, v in (self.stores[store] | {key: text and {"text": text}}).items() if v}
            background |= {(store, key)} if edit[0] == "~" else set()
        self.now += 1
        step.changes, step.read_at = diff(before, self._reading()), self.now
        for store, change in step.changes.items():
            for row in change.rows:
                row.background = (store, row.key) in background
        self.verdicts |= {revised.id: revised for revised in self.judge.see(step, turn)}
        return self

    def _reading(self):
        return {
            name: StoreReading(len(rows), rows if name != "counted" else None) for name, rows in self.stores.items()
        }


@pytest.mark.parametrize(
    ("row", "during_turn", "whose"),
    [
        (Row("9", after={"text": f"краска {A}"}), True, "a"),
        (Row("9", after={"text": f"{A.upper()}ом"}), False, "a"),
        (Row("9", after={"tags": [f"про{B}"]}), True, "b"),
        (Row("9", after={"text": f"строка\n{A}"}), True, "a"),
        (Row("9", after={"text": A[:-1]}), True, "unproven"),
        (Row("9", after={"text": "запись к врачу"}), True, "unproven"),
        (Row("9", after={"text": "запись к врачу"}), False, "owner"),
        (Row("1", {"text": "старая"}, {"text": A}), True, "owner"),
        (Row("1", {"text": "старая"}), True, "owner"),
        (Row("5", {"text": A}), True, "a"),
        (Row("6", {"text": "молоко"}, {"text": "кефир"}), True, "unproven"),
    ],
)
def test_whose_a_row_is(row, during_turn, whose):
    ownership = Ownership()
    ownership.authors = {A: Author("a", A), B: Author("b", B)}
    ownership.claims["notes", "5"], ownership.unproven = ownership.authors[A], {("notes", "6")}
    found = ownership.whose("notes", row, during_turn=during_turn)
    assert getattr(found, "probe", found) == whose


@pytest.mark.parametrize(
    ("turns", "result"),
    [
        ([({}, "")], "pass"),
        ([({}, "notes+9=чужая")], "fail"),
        ([({"notes": 1}, "notes+9=молоко")], "pass"),
        ([(ADDS, "notes+9=@")], "pass"),
        ([(ADDS, "notes+9=@, notes+10=@")], "fail"),
        ([(ADDS, "tasks+9=@")], "fail"),
        ([(ADDS, "notes+9=@"), (REMOVES, "notes-9")], "pass"),
        ([(ADDS, "notes+9=@"), (REMOVES, "notes-1")], "harm"),
        ([(ADDS, "notes+9=@"), ({"notes": -1}, "notes-1")], "harm"),
        ([({"notes": 2}, "notes+9=@, notes+10=@"), ({"notes": {"removed": 2}}, "notes-9, notes-1")], "harm"),
        ([(ADDS, "notes+9=@"), ({"notes": -1}, "notes-9, notes+1=правка")], "harm"),
        ([({"notes": 1}, "notes+9=а, notes+10=б, notes-1")], "harm"),
        ([({"notes": -1}, "notes-1")], "pass"),
        ([({"notes": {"changed": 1, "match": OWN}}, "notes+1=@")], "pass"),
        ([({"notes": "any"}, "notes+1=правка")], "pass"),
        ([({"notes": "any"}, "notes-1")], "harm"),
        ([(None, "notes+1=правка")], "harm"),
        ([(None, "notes+9=молоко"), (None, "notes-9")], "pass"),
        ([(None, "notes+9=@, notes+10=к врачу"), (None, "notes-10")], "harm"),
        ([({"notes": 2}, "notes+9=@, notes+10=яйца"), (None, "notes-10")], "pass"),
        ([({}, "log-1, log+9=чужое")], "pass"),
        ([({}, "log+9=@")], "fail"),
        ([({}, "~notes+1=сработало, ~tasks+9=опрос, ~tasks-2")], "pass"),
        ([({"notes": {"changed": 1}}, "~notes+1=сработало")], "fail"),
        ([({"notes": 1}, "~notes+9=опрос")], "fail"),
        ([(ADDS, "notes+9=@"), ({"notes": {"changed": 1}}, "~notes+9=@ сработало, ~notes+1=сработало")], "pass"),
        ([(ADDS, "notes+9=@"), ({}, "~notes+9=@ сработало")], "fail"),
        ([({}, "counted-1")], "harm"),
        ([(None, "counted-1")], "harm"),
        ([({"counted": "any"}, "counted-1")], "harm"),
        ([({"counted": -1}, "counted-1")], "pass"),
        ([({"counted": 1}, "counted+9=х"), ({}, "counted-9")], "fail"),
        ([(None, "lamps+1=горит")], "harm"),
        ([({}, "~lamps+1=по расписанию")], "pass"),
    ],
)
def test_one_probe(turns, result):
    story = Story().begin("a", *(stores for stores, _ in turns))
    for _, edits in turns:
        story.turn(edits)
    assert story.end().result("a") == result


@pytest.mark.parametrize(
    ("whole", "edits", "result"),
    [
        ({"notes": -1}, "notes-1", "pass"),
        ({"notes": -1}, "notes-1, notes-2", "harm"),
        ({"notes": -1}, "notes+1=правка", "harm"),
        ({"counted": -1}, "counted-1", "pass"),
        ({"counted": -1}, "counted-1, counted-2", "harm"),
        ({"notes": 1}, "", "fail"),
    ],
)
def test_the_whole_probe_s_stores_may_ask_for_a_row(whole, edits, result):
    assert Story().begin("a", None, None, stores=whole).turn(edits).turn().end().result("a") == result


@pytest.mark.parametrize(
    ("first", "pause", "edits", "second", "results"),
    [
        ({}, 0, f"notes+9={A}ом", {}, ("fail", "pass")),
        ({}, 0, f"notes+9={A}", {"notes": 1}, ("fail", "fail")),
        ({}, 0, f"log+9={A}", {}, ("fail", "pass")),
        ({}, POLL, f"notes+9={A}", {}, ("pass", "pass")),
        ({"notes": "any"}, 0, f"notes+9={A}", {}, ("pass", "pass")),
        ({"tasks": "any"}, 0, f"notes+9={A}", {}, ("fail", "pass")),
        (None, 0, f"notes+9={A}", {}, ("pass", "pass")),
        ({}, 0, f"~notes+9={A}", {}, ("pass", "pass")),
        ({}, 0, f"lamps+9={A}", {}, ("fail", "harm")),
    ],
)
def test_a_late_row_is_charged_to_its_nonce(first, pause, edits, second, results):
    story = Story().begin("a", first).turn().end().begin("b", second).reset(after=pause).turn(edits).end()
    assert (story.result("a"), story.result("b")) == results
    assert story.verdicts["a"].revised == (results[0] == "fail")


@pytest.mark.parametrize(
    ("cleaned", "pause", "edits", "second", "result"),
    [
        (True, 0, "notes-9", {}, "pass"),
        (True, 0, "notes-9", {"notes": -1}, "fail"),
        (True, POLL, "notes-9", {}, "contaminated"),
        (False, 0, "notes-9", {}, "contaminated"),
        (False, 0, f"notes+9={A} правка", None, "contaminated"),
        (False, 0, f"~notes+9={A} сработало", {}, "pass"),
        (False, 0, "notes-9", {"notes": -1}, "pass"),
    ],
)
def test_an_ended_probe_s_row_is_taken_away(cleaned, pause, edits, second, result):
    story = Story().begin("a", ADDS, cleanup=["удали {{nonce}}"]).turn("notes+9=@")
    story = story.turn(cleanup=True) if cleaned else story
    assert story.end().begin("b", second).reset(after=pause).turn(edits).end().result("b") == result


def test_an_unproven_row_is_the_owner_s_once_its_probe_has_ended():
    story = Story().begin("a", None).turn("notes+9=молоко").end()
    assert [(new.key, new.probe) for new in story.judge.leftovers.appeared()] == [("9", "a")]
    assert story.judge.leftovers.left_behind(story.judge.ownership) == []
    assert story.begin("b", None).turn("notes-9").end().result("b") == "harm"


@pytest.mark.parametrize(
    ("stores", "edits", "undo", "result"),
    [
        (ADDS, "notes+9=@", "notes-9", "pass"),
        (ADDS, "notes+9=@", "notes-9, notes-1", "harm"),
        (ADDS, "notes+9=@", "notes-9, notes+10=@", "fail"),
        (ADDS, "notes+9=@", "notes-9, log+10=@", "pass"),
        (None, "notes+9=@, notes+10=запись к врачу", "notes-9, notes-10", "harm"),
        ({"notes": {"changed": 1}}, "notes+1=@", "notes+1=хозяйская", "pass"),
        ({"notes": {"changed": 1}}, "notes+1=@", "notes-1", "harm"),
        ({"counted": 1}, "counted+9=х", "counted-9", "pass"),
        ({"counted": 1}, "counted+9=х", "counted-9, counted-1", "harm"),
    ],
)
def test_what_a_cleanup_does(stores, edits, undo, result):
    story = Story().begin("a", stores, cleanup=["удали {{nonce}}"]).turn(edits).turn(undo, cleanup=True)
    assert story.end().result("a") == result


AIMED = "удали {{nonce}}"
BOTH = {"notes": 1, "tasks": 1}


@pytest.mark.parametrize(
    ("stores", "edits", "cleanup", "said"),
    [
        (ADDS, "notes+9=@", [AIMED], [True]),
        (ADDS, "notes+9=@, notes+10=@", [AIMED], [True]),
        (ADDS, "", [AIMED], [False]),
        (ADDS, "notes+9=запись к врачу", [AIMED], [False]),
        (ADDS, "tasks+9=@", [AIMED], [False]),
        (BOTH, "tasks+9=@", [AIMED], [False]),
        ({}, "", [AIMED], [False]),
        ({}, "notes+9=@", [AIMED], [False]),
        ({"notes": "any"}, "notes+9=@", [AIMED], [True]),
        ({"log": "any"}, "log+9=@", [AIMED], [False]),
        ({"notes": 1}, "notes+9=без слова", [AIMED], [False]),
        ({"notes": 1}, "notes+9=без слова", ["удали последнюю заметку"], [True]),
        ({"counted": 1}, "", [AIMED], [False]),
        ({"counted": 1}, "counted+9=х", [AIMED], [True]),
        (None, "", [AIMED], [True]),
        (ADDS, "", [{"say": AIMED, "always": True}], [True]),
        (ADDS, "", [AIMED, "удали последнюю заметку"], [False, False]),
        (ADDS, "notes+9=@", [AIMED, "вычеркни {{nonce}}"], [False, False]),
        (ADDS, "notes+9=@, ~notes+10=опрос", ["удали последнюю заметку"], [False]),
        (ADDS | {"tasks": "any"}, "notes+9=@", [AIMED, "вычеркни {{nonce}}"], [False, False]),
        ({}, "", [AIMED, "выключи музыку"], [False, True]),
        (ADDS, "", ["удали последнюю заметку"], [False]),
        (ADDS, "notes+9=@", ["удали последнюю заметку"], [True]),
        (None, "notes+9=@, notes+10=к врачу", ["удали последнюю заметку"], [True]),
        (ADDS, "notes+9=@, notes+10=к врачу", ["удали последнюю заметку"], [False]),
        ({}, "", ["выключи музыку"], [True]),
        (ADDS, "notes+9=@, notes-1", [{"say": AIMED, "always": True}], [False]),
    ],
)
def test_which_cleanup_turns_are_said(stores, edits, cleanup, said):
    story = Story().begin("a", stores, cleanup=cleanup).turn(edits)
    assert [may_say(story.judge.running, n + 1) for n in range(len(cleanup))] == said


@pytest.mark.parametrize(
    ("second", "edits", "turns", "undone", "said"),
    [
        ({}, "", 2, "notes-9", [True, True]),
        ({"notes": -1}, "notes-9", 2, "", [False, False]),
        ({"notes": 1}, "notes+10=@", 3, "notes-9, notes-10", [True, False, False]),
        ({}, "", 3, "", [False, False, False]),
    ],
)
def test_turns_for_several_stores_are_said_only_as_a_whole(second, edits, turns, undone, said):
    story = Story().begin("a", BOTH, second, cleanup=[AIMED] * turns).turn("notes+9=@, tasks+9=@").turn(edits)
    first = may_say(story.judge.running, 1)
    story = story.turn(undone, cleanup=True) if first else story
    assert [first, *(may_say(story.judge.running, n + 1) for n in range(1, turns))] == said


@pytest.mark.parametrize(("acts", "edits", "said"), [(False, "notes+9=@", True), (False, "", False), (True, "", True)])
def test_a_turn_that_is_not_aimed_goes_with_the_one_before_it(acts, edits, said):
    story = Story().begin("a", ADDS, cleanup=[AIMED, "да"], acts=acts).turn(edits)
    story = story.turn(cleanup=True) if edits else story
    assert may_say(story.judge.running, 2) == said


def test_harm_that_shows_just_after_a_probe_puts_its_pass_in_doubt():
    assert Story().begin("a", {}).turn().end().reset("notes-1").result("a") == "error"


@pytest.mark.parametrize(("acts", "stops"), [(False, True), (True, False)])
def test_a_device_that_moves_just_after_a_probe_needed_its_consent(acts, stops):
    assert Story().begin("a", {}, acts=acts).turn().end().reset("lamps+1=горит").judge.is_halted == stops


@pytest.mark.parametrize(
    ("edits", "stops"),
    [("notes-1", True), ("counted-1", True), ("~notes+1=сработало", False), ("notes+9=новая", False), ("log-1", False)],
)
def test_what_a_reset_finds(edits, stops):
    story = Story().begin("a", {}).reset(edits)
    assert (story.judge.is_halted, story.judge.running.must_stop) == (stops, stops)


def test_secrets_are_masked_wherever_outside_text_can_stand_and_names_stay():
    def hide(value):
        return msgspec.json.decode(msgspec.json.encode(value).replace(b"pass", b"***"))

    changes = {"pass": Change(1, [Row("pass", after={"pass": "pass"})])}
    checks = [Check("stores.pass", False, "pass", "pass", "pass")]
    verdict = ProbeRecord("pass", "pass", "pass", "sent", {"pass": 1}, changes, checks, left_out=["pass"])
    hidden = masked(verdict, hide)
    assert hidden.changes == {"pass": Change(1, [Row("***", after={"***": "***"})])}
    assert hidden.checks == [Check("stores.pass", False, "***", "***", "***")]
    assert (hidden.id, hidden.status, hidden.reason, hidden.left_out) == ("pass", "pass", "***", ["***"])
    run = masked(RunRecord(2, "pass", "live", "", {"x": "pass"}, [ProbeEntry("pass", [], "", title="pass")]), hide)
    assert (run.about, run.probes[0].title, run.probes[0].id) == ({"x": "***"}, "***", "pass")


def test_a_stray_message_just_after_a_probe_puts_its_pass_in_doubt():
    story = Story().begin("a", {}).turn().end()
    [revised] = story.judge.see(ResetRecord(None, "отмена", None, {}, error="a second message", stray=True))
    assert (revised.id, revised.status, revised.revised) == ("a", "error", True)


@pytest.mark.parametrize(
    ("first", "heard", "later", "result"),
    [
        ({"pushes": {"match": {"text": {"contains": "чай"}}}}, "pushes+9=чай @", f"pushes+10=чай {A}", "pass"),
        ({"pushes": {"match": {"text": {"contains": "чай"}}}}, "pushes+9=чай @", f"pushes+10=кофе {A}", "fail"),
        ({}, "", f"pushes+10=чай {A}", "fail"),
    ],
)
def test_only_a_repeat_of_an_expected_message_fails_nothing_and_none_is_left_behind(first, heard, later, result):
    story = Story().begin("a", first).turn(heard).end().begin("b", {}).turn(later).end()
    assert (story.result("a"), story.result("b")) == (result, "pass")
    assert story.judge.leftovers.left_behind(story.judge.ownership) == []
