"""`probes lint`, through the real command."""

import json

import pytest

from tests.support import cli
from tests.support.stack import probe, turn


def lint(folder, files, *args):
    """Gives each finding as `rule file: message`."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    result = cli.command("probes", "lint", "--json", *dict.fromkeys(n.split("/")[0] for n in files), *args, cwd=folder)
    findings = ["{rule} {file}: {message}".format_map(finding) for finding in json.loads(result.stdout)]
    assert result.returncode == bool(findings), result.stderr
    return findings


def assert_starts(findings, *beginnings):
    assert len(findings) == len(beginnings), findings
    assert [finding[: len(start)] for finding, start in zip(findings, beginnings, strict=True)] == list(beginnings)


def case(name, utterance, **keys):
    return {"id": name, "utterance": utterance, "want_intent": "query"} | keys


@pytest.mark.parametrize("args", [[], ["--target", "sandbox"]])
def test_the_shipped_files_are_clean_but_for_the_derived_draft(tmp_path, args):
    result = cli.command("probes", "lint", cli.ROOT / "probes", *args, cwd=tmp_path)
    [fault] = result.stdout.splitlines()
    assert 'probe "talk-help-draft": has no check' in fault
    assert "3 fixtures" in result.stderr


def test_every_fault_of_a_fixture_is_named_by_id(tmp_path):
    fixture = [
        case("first", "Где ёлка?"),
        case("typo", "раз", tag=["x"]),
        case("twin", "где  елка"),
        case("other", "где, ёлка!", want_intent="chat"),
        case("field", "два", want_sorce=""),
        case("own-field", "три", want_room="кухня"),
        case("latin", "включи cвет в wi-fi-роутере"),
        {"id": "bare", "utterance": "четыре"},
        case("first", "пять"),
    ]
    assert_starts(
        lint(tmp_path, {"f.json": fixture}),
        'invalid f.json: case "typo": unknown key "tag". Did you mean "tags"?',
        'invalid f.json: case "first": another case has this id',
        'invalid f.json: case "field", want_sorce: the field "sorce" looks misspelt. Did you mean "source"?',
        'twin f.json: case "twin": "где  елка" repeats case "first"',
        'conflict f.json: case "other": "где, ёлка!" has want_intent "chat" here and "query" in case "first"',
        'mixed-script f.json: case "latin": "cвет" mixes Cyrillic with the Latin c.',
        'no-check f.json: case "bare"',
    )


def test_training_files_against_each_other_and_a_fixture(tmp_path):
    files = {
        "f.json": [case("held", "Который час?"), case("fresh", "какой день"), case("near", "мои дела")],
        "intent/chat.txt": "привет\r\n\r\n# привет\r\nПривет!\r\nкак дела\r\n".encode("utf-16"),
        "intent/query.txt": "который час\nкак дела\n\nмой дела".encode("utf-8-sig"),
        "intent/README.md": b"same\nsame",
        "source/world.txt": "как дела".encode(),
    }
    assert_starts(
        lint(tmp_path, files),
        'twin intent/chat.txt: line 4: "Привет!" repeats line 1',
        'conflict intent/query.txt: line 2: "как дела" has the label "query" here and "chat" in intent/chat.txt',
        'held-out f.json: case "held": "Который час?" is also a training line, intent/query.txt, line 1',
    )


def test_two_fixtures_may_share_an_utterance_but_not_disagree(tmp_path):
    files = {
        "a.json": [case("a", "раз"), case("b", "два")],
        "b.json": [case("a", "раз"), case("b", "два", want_intent="act")],
    }
    assert_starts(lint(tmp_path, files), 'conflict b.json: case "b"')


def notes(**expected):
    return {"notes": expected}


def test_every_fault_of_a_probe_file_is_named_by_id(tmp_path):
    nonce = {"contains": "{{nonce}}"}
    probes = [
        probe("typo", turn("раз", store={})),
        {"turns": ["без имени"]},
        probe("variable", turn("{{nonse}}", reply="да")),
        probe("idle", "привет", turn("пока", capture={"n": {"regex": "."}}), cleanup=[turn("всё", reply="да")]),
        probe("latin", turn("два", reply={"not": "мoлоко"})),
        probe("again", turn("Два", reply="да")),
        probe("write", turn("запиши {{nonce}}", stores={"notes": 1})),
        probe("negated", turn("три", stores=notes(match={"text": {"not": nonce}}))),
        probe("marked", turn("четыре {{nonce}}", stores=notes(match={"text": nonce}))),
        probe("tidy", turn("пять", stores={"notes": 1}), cleanup=["удали"]),
        probe("undone", turn("шесть", stores={"notes": 1}), turn("удали", stores={"notes": -1})),
        probe("syntax", turn("в {{now:%Hч}}", reply={"regex": "\\bсвет[a-zа-я]"}, note="cлово")),
    ]
    assert_starts(
        lint(tmp_path, {"p.json": {"probes": probes}}),
        'invalid p.json: probe "typo", turn 1: unknown key "store". Did you mean "stores"?',
        'invalid p.json: probe 2: the key "id" is missing',
        'invalid p.json: probe "variable", turn 1: unknown variable "nonse"',
        'no-check p.json: probe "idle"',
        'mixed-script p.json: probe "latin": "мoлоко"',
        'twin p.json: probe "again": says the same as probe "latin"',
        'unmarked-write p.json: probe "write"',
        'unmarked-write p.json: probe "negated"',
    )


def test_a_target_supplies_the_names(tmp_path):
    files = {"p.json": [probe("p", turn("раз", stores={"note": 0}))], "f.json": [case("c", "два", want_room="зал")]}
    assert lint(tmp_path, files) == []
    assert_starts(
        lint(tmp_path, files, "--target", "sandbox"),
        'invalid p.json: probe "p", turn 1: unknown store "note"',
        'invalid f.json: case "c", want_room: unknown field "room"',
    )


def test_a_file_that_cannot_be_read_does_not_hide_the_others(tmp_path):
    files = {
        "a.json": b'{"cases": [],}',
        "b.txt": "привет".encode("cp1251"),
        "c.json": {"case": [case("c", "а")]},
        "d.json": {},
    }
    assert_starts(
        lint(tmp_path, files),
        "invalid a.json: line 1",
        "invalid b.txt: line 1 is not UTF-8",
        'invalid c.json: unknown key "case". Did you mean "cases"?',
        "invalid d.json: is not a .json file with",
    )


def test_no_such_file_and_an_empty_folder_are_not_green(tmp_path):
    assert cli.command("probes", "lint", "absent.json", cwd=tmp_path).returncode == 2
    assert cli.command("probes", "lint", ".", cwd=tmp_path).returncode == 3
    (tmp_path / "t/intent").mkdir(parents=True)
    (tmp_path / "t/intent/query.csv").write_text("раз")
    result = cli.command("probes", "lint", "routing.json", "t", cwd=tmp_path)
    assert (result.returncode, result.stderr.splitlines()[-1]) == (3, "Nothing to check in: t")


def test_subfolders_are_entered_and_their_probes_are_not_held_against_the_target(tmp_path):
    files = {
        "f.json": [case("held", "Который час?")],
        "t/intent/query.txt": "который час".encode(),
        "t/source/world.txt": "который час".encode(),
        "t/other/p.json": [probe("p", turn("раз", stores={"lamps": 0}))],
    }
    assert_starts(lint(tmp_path, files, "--target", "sandbox"), 'held-out f.json: case "held"')
    named = cli.command("probes", "lint", "t", "t/other", "--target", "sandbox", cwd=tmp_path)
    assert 'unknown store "lamps"' in named.stdout
