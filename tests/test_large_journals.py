"""What is too large for memory goes to a temporary file, and nothing else changes."""

import json
import sys
import tracemalloc
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.base import documents
from harness.base.errors import UsageError
from harness.base.shelves import Pile, Shelf, ranked
from harness.journal import reading
from harness.probe.definition import parse_probes, read_probes
from harness.results.run import read_run
from harness.runner.plan import entry
from tests.support.cli import ROOT, records

STARTED = "2027-01-02T10:00:00+00:00"
REPORT = "report new.jsonl --html out.html --junit out.xml --markdown out.md"
COMPARE = "compare old.jsonl new.jsonl"
RESCORE = "rescore new.jsonl probes.json --out out.jsonl"


def leave_no_room(patch):
    patch.setattr(Shelf._room, "limit", 0)
    patch.setattr(reading, "_LONG_LINE_BYTES", 100)
    patch.setattr(documents, "_PART_ITEMS", 7)


def write_runs(folder, count, repeat=1):
    """In the new run every third attempt fails, and the first probe's last pass is revised at the very end."""
    probes = [{"id": f"p{n}", "turns": [{"say": f"скажи {n}", "reply": "да"}]} for n in range(count)]
    (folder / "probes.json").write_text(json.dumps({"note": "\u2028", "probes": probes}))
    entries = [entry(probe, "probes.json") for probe in parse_probes(probes, "")]
    listed = [{"id": one.id, "criteria": [], "hash": one.hash, "script": one.script} for one in entries]
    header = {"type": "run", "format": 2, "target": "t", "evidence": "live", "started": STARTED, "about": {}}
    for name in ("old", "new"):
        lines = [header | {"probes": listed, "repeat": repeat}]
        for n in range(count):
            for attempt in range(1, repeat + 1):
                ok = name == "old" or (n + attempt) % 3 != 2 or (n, attempt) == (0, repeat)
                turn = {"n": 1, "say": f"скажи {n}", "reply": "да" if ok else "нет", "fields": {}, "ms": 1.0 + n}
                turn["checks"] = [{"name": "reply", "ok": ok}]
                lines.append({"type": "turn", "probe": f"p{n}", "attempt": attempt, **turn})
                verdict = {"type": "probe", "attempt": attempt, "reason": "", "isolation": "none", "stores": {}}
                lines.append(verdict | {"id": f"p{n}", "status": "pass" if ok else "fail"})
        if name == "new":
            lines.append(verdict | {"id": "p0", "status": "fail", "cause": "late row", "revised": True})
        lines.append({"type": "end", "totals": {}, "before": {}, "after": {}})
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def call(line):
    """In this process, where the limits can be lowered."""
    name, *arguments = line.split()
    command, parser = import_module(f"harness.cli.{name}"), ArgumentParser()
    import_module(f"harness.cli.arguments.{name}").add_arguments(parser)
    for path in Path().glob("out.*"):
        path.unlink()
    return command.main(parser.parse_args(arguments))


@pytest.mark.parametrize(("count", "repeat"), [(70, 1), (2, 70)])
@pytest.mark.parametrize("line", [REPORT, COMPARE, f"{COMPARE} --json", RESCORE, "lint probes.json"])
def test_a_command_gives_the_same_from_a_temporary_file(tmp_path, monkeypatch, capsys, line, count, repeat):
    def everything():
        code, files = call(line), {path.name: path.read_text() for path in Path().glob("out.*")}
        if "out.jsonl" in files:
            header, *rest = records(tmp_path / "out.jsonl")
            files["out.jsonl"] = [header | {"id": "", "rescored": ""}, *rest]
        return code, files, capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    write_runs(tmp_path, count, repeat)
    monkeypatch.setattr(Shelf._room, "limit", sys.maxsize)
    in_memory = everything()
    leave_no_room(monkeypatch)
    assert everything() == in_memory


def test_a_history_of_format_1_gives_the_same_from_a_temporary_file(monkeypatch, capsys):
    monkeypatch.chdir(ROOT / "tests/format_1")
    monkeypatch.setattr(Shelf._room, "limit", sys.maxsize)
    call("report nights --html -")
    in_memory = capsys.readouterr()
    leave_no_room(monkeypatch)
    call("report nights --html -")
    assert capsys.readouterr() == in_memory


@pytest.mark.parametrize(("count", "repeat"), [(70, 1), (2, 70)])
def test_a_late_row_revises_an_attempt_that_has_left_memory(tmp_path, monkeypatch, count, repeat):
    leave_no_room(monkeypatch)
    write_runs(tmp_path, count, repeat)
    run = read_run(tmp_path / "new.jsonl")
    attempts = run.by_probe()["p0"].attempts
    assert (len(attempts), attempts[repeat - 1].state) == (repeat, "fail")
    assert run.totals()["pass"] == sum(attempt.state == "pass" for attempt in run.each_attempt())


@pytest.mark.parametrize("sizes", [((200, 1), (700, 1)), ((2, 100), (2, 350))], ids=["probes", "repeats"])
@pytest.mark.parametrize("line", ["report new.jsonl --junit out.xml --markdown out.md", COMPARE, RESCORE])
def test_memory_does_not_grow_by_an_object_for_each_attempt(tmp_path, monkeypatch, capfd, line, sizes):
    def peak(count, repeat):
        write_runs(tmp_path, count, repeat)
        tracemalloc.start()
        try:
            call(line)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    monkeypatch.chdir(tmp_path)
    leave_no_room(monkeypatch)
    # A file is read into a buffer as large as its limit, which the system never has to provide.
    monkeypatch.setattr(documents.limits, "FILE_BYTES", 150_000)
    # The first call pays for the imports.
    _, small, large = (peak(*size) for size in [(3, 3), *sizes])
    # The header's own line and a number for each turn remain. An attempt in memory takes twice this, or more.
    assert (large - small) / 500 < 450


@settings(deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.text("aб\0", max_size=3), st.integers()), max_size=200), st.integers(0, 3000))
def test_a_shelf_is_a_dict_and_a_pile_is_a_list_wherever_the_room_ends(items, room):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Shelf._room, "limit", Shelf._room.taken + room)
        shelf, wanted, numbers = Shelf(int, items), dict(items), [number for _, number in items] * 5
        assert (list(shelf.items()), list(shelf.values())) == (list(wanted.items()), list(wanted.values()))
        assert (len(shelf), "a" in shelf, shelf.get("б")) == (len(wanted), "a" in wanted, wanted.get("б"))
        pile = Pile(int, numbers)
        assert list(pile) == [pile[place] for place in range(len(pile))] == numbers
        assert pile[3:70] == numbers[3:70]
        assert list(ranked(int, pile, lambda number: number % 3)) == sorted(numbers, key=lambda number: number % 3)


MANY = ", ".join(json.dumps({"id": f"p{n}", "turns": ["да"]}) for n in range(20))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f'[{MANY}, {{"turns": []}}]', "probe 21"),
        (f'[{MANY}, {{"id": "a", "id": "b"}}]', 'duplicate key "id"'),
        (f'{{"probes": [{MANY}], "probes": [{MANY}]}}', 'duplicate key "probes"'),
        (f'{{"probes": [], "probes": [{MANY}]}}', 'duplicate key "probes"'),
        (f'{{"probes": [{MANY}], "nite": 1}}', 'unknown key "nite"'),
        (f"[{MANY},\n]", "line 2, column 1: a trailing comma|line 1.*a trailing comma"),
        (f'[{MANY},\n"\udcff"]', "line 2 is not UTF-8"),
    ],
)
def test_a_fault_late_in_a_probe_file_is_named_as_in_a_short_one(tmp_path, monkeypatch, text, problem):
    leave_no_room(monkeypatch)
    (tmp_path / "p.json").write_text(text, errors="surrogateescape")
    with pytest.raises(UsageError, match=problem):
        read_probes(tmp_path / "p.json")


@pytest.mark.parametrize("note", ["0", f"[{MANY}]"])
def test_each_part_of_a_probe_file_has_the_file_s_always(tmp_path, monkeypatch, note):
    leave_no_room(monkeypatch)
    (tmp_path / "p.json").write_text(f'{{"note": {note}, "probes": [{MANY}], "always": {{"reply": "да"}}}}')
    found = [(probe.id, probe.always.reply) for probe in read_probes(tmp_path / "p.json")]
    assert found == [(f"p{n}", "да") for n in range(20)]
