"""`probes vary`: each kind by tables, then the command and a run of what it wrote."""

import json

import pytest
from msgspec import to_builtins

from harness.probe.definition import parse_probes
from harness.probe.validation import vet_probe
from harness.probe.variations.kinds import KINDS, PHRASES, variations
from harness.probe.variations.safety import why_left_out
from tests.support.cli import command, records, statuses, write_json
from tests.support.stack import REMOVE, probe, turn

OWN = {"notes": {"match": {"text": {"contains": "{{nonce}}"}}}}
WRITE = turn("запиши {{nonce}}", stores=OWN)
UNDO = "удали {{nonce}}"


def varied(kind, *turns, **keys):
    [source] = parse_probes([probe("p", *turns, **keys)], "test")
    assert not why_left_out(source)
    for new in variations(source, [kind], PHRASES["ru"]._replace(reset="отмена")):
        vet_probe(new, None, "test")
        return json.loads(json.dumps(to_builtins(new)))
    return None


def said(new):
    return new and [step.get("say") for step in new["turns"]]


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("dictated", "Ёлка, «Мёд» — и (чай)!", "елка мед и чай"),
        ("dictated", "В 9:15, 0,5 л, −5, -3, Wi-Fi, №7, 20%.", "в 9:15 0,5 л −5 -3 wi-fi №7 20%"),
        ("dictated", "На {{now+1d:%-d %B, %H:%M}}, «{{ nonce }}»?", "на {{now+1d:%-d %B, %H:%M}} {{ nonce }}"),
        ("dictated", "Скобки {{{{Да}}", "скобки {{{{да}}"),
        ("dictated", "уже так", None),
        ("dictated", "???", None),
        ("sentence", "ёлка у Пети", "Ёлка у Пети."),
        ("sentence", "«ёлка» где?", "«Ёлка» где?"),
        ("sentence", "{{nonce}} тут", "{{nonce}} тут."),
        ("sentence", "5 яблок", "5 яблок."),
        ("sentence", "Уже так.", None),
        ("polite", "купи хлеб", "купи хлеб пожалуйста"),
        ("polite", "который час?!", "который час пожалуйста?!"),
        ("polite", "Пожалуйста, купи хлеб", None),
        ("filler", "купи хлеб", "слушай, купи хлеб"),
        ("filler", "Слушай, купи хлеб", None),
    ],
)
def test_one_utterance(kind, text, expected):
    assert said(varied(kind, turn(text, stores={}))) == (expected and [expected])


@pytest.mark.parametrize(
    ("kind", "text", "matcher", "expected"),
    [
        ("dictated", "Купи: Мёд «{{nonce}}», да", {"exact": "Мёд «{{nonce}}», да"}, "купи Мёд «{{nonce}}», да"),
        ("dictated", "Купи: Мёд — Чай!", {"any": [{"exact": "Есть: Мёд — Чай!"}]}, "купи Мёд — Чай!"),
        ("dictated", "Купи: Мёд, Чай!", {"contains": "мёд, чай"}, "купи мед, чай"),
        ("sentence", "купи мёд", {"exact": "мёд"}, "Купи мёд"),
        ("sentence", "мёд купи", {"exact": "мёд"}, "мёд купи."),
        ("sentence", "мёд", {"exact": "мёд"}, None),
        ("polite", "запиши Ура!", {"exact": "Ура!"}, "запиши Ура! пожалуйста"),
    ],
)
@pytest.mark.parametrize("place", ["match", "later reply", "whole probe"])
def test_what_a_check_needs_stays(kind, text, matcher, expected, place):
    stores = {"notes": {"match": {"text": matcher}}}
    new = {
        "match": lambda: varied(kind, turn(text, stores=stores)),
        "later reply": lambda: varied(kind, turn(text, stores={"notes": 1}), turn("?", reply=matcher)),
        "whole probe": lambda: varied(kind, text, stores=stores),
    }[place]()
    assert (new and said(new)[0]) == expected


def test_the_punctuation_that_a_cleanup_looks_for_stays():
    new = varied("dictated", turn("Купи «{{nonce}}»", stores=OWN), cleanup=["Удали «{{nonce}}»"])
    assert (said(new), new["cleanup"]) == (["купи «{{nonce}}»"], [{"say": "Удали «{{nonce}}»"}])


def test_a_rewording_keeps_all_else():
    keys = {"criteria": ["c"], "requires": ["up"], "stores": OWN, "cleanup": [turn(UNDO)]}
    turns = [WRITE | {"capture": {"N": {"regex": "№(\\d+)"}}}, {"within": 2, "stores": {}}, turn("а {{N}}", reply="да")]
    assert varied("sentence", *turns, title="T", tags=["t"], **keys) == keys | {
        "id": "p~sentence",
        "title": "T (sentence)",
        "tags": ["t", "varied"],
        "turns": [turns[0] | {"say": "Запиши {{nonce}}."}, turns[1], turns[2] | {"say": "А {{N}}."}],
    }


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (["запиши чай", turn("удали последнюю", reply="удалила")], ["запиши чай", "Удали последнюю."]),
        (["запиши чай", turn("исправь", stores={"notes": "any"})], ["запиши чай", "Исправь."]),
        (["напомни", turn("завтра", stores={"notes": 1})], ["Напомни.", "Завтра."]),
    ],
)
def test_a_turn_that_would_fail_unnoticed_stays_before_one_that_may_delete(turns, expected):
    assert said(varied("sentence", *turns)) == expected


ASK = turn("напомни {{nonce}}", reply="когда")
WAIT = {"within": 5, "not_before": 2, "stores": OWN}


@pytest.mark.parametrize(
    ("kind", "turns", "keys", "expected"),
    [
        ("negated", [WRITE | {"reply": "да", "wait": 2}, "ещё"], {}, [turn("не надо: запиши {{nonce}}", wait=2)]),
        ("negated", ["запиши"], {"stores": OWN}, [turn("не надо: запиши")]),
        ("negated", ["заведи", WAIT], {}, [turn("не надо: заведи"), {"within": 5}]),
        ("negated", [ASK, "завтра"], {"stores": OWN}, None),
        ("negated", [ASK, WRITE], {}, None),
        ("negated", [turn("привет", stores={"notes": "any"})], {}, None),
        ("cancelled", [ASK, "завтра"], {"stores": OWN}, None),
        ("negated", ["привет", WRITE], {"stores": OWN}, None),
        ("cancelled", [ASK | {"stores": {}}, WRITE, "ещё"], {}, [ASK, turn("отмена")]),
        ("cancelled", [ASK, WRITE], {}, [ASK, turn("отмена")]),
        ("cancelled", [ASK | {"stores": {}}, "завтра"], {"stores": OWN}, [ASK, turn("отмена")]),
        ("cancelled", [ASK | {"stores": {}}, "завтра", WAIT], {}, [ASK, turn("отмена"), {"within": 5}]),
        ("cancelled", [WRITE, ASK, WRITE], {}, None),
        ("cancelled", [ASK | {"stores": {"notes": "any"}}, WRITE], {}, None),
        ("cancelled", [ASK, "завтра"], {}, None),
        ("cancelled", [turn("сделай заметку", stores={}), WRITE], {}, None),
        ("cancelled", [ASK, turn("да", capture={"n": {"store": "notes", "column": "id"}})], {}, [ASK, turn("отмена")]),
        ("negated", [WRITE | {"answers": [{"if": "точно", "say": "да"}]}], {}, [turn("не надо: запиши {{nonce}}")]),
        ("negated", [turn("запиши", stores=OWN, answers=[{"if": "что", "say": "{{nonce}}"}])], {}, None),
    ],
)
def test_a_request_that_is_called_off_may_write_nothing(kind, turns, keys, expected):
    new = varied(kind, *turns, title="It is stored", criteria=["stored"], **keys)
    assert new == (
        expected and {"id": f"p~{kind}", "tags": ["varied"], "turns": [step | {"stores": {}} for step in expected]}
    )


def test_it_keeps_only_the_cleanup_that_the_nonce_aims():
    first = WRITE | {"capture": {"n": {"field": "id"}}}
    new = varied("negated", first, cleanup=["удали №{{n}}", turn(UNDO, reply="{{n}}", stores={"notes": -1})])
    assert new["cleanup"] == [turn(UNDO)]


@pytest.mark.parametrize(
    ("turns", "keys", "reason"),
    [
        ([WRITE], {"acts": True}, "acts"),
        ([WRITE | {"known": {"stores.notes": "why"}}], {}, "known"),
        ([WRITE], {"tags": ["varied"]}, "already"),
        ([turn("удали чай", stores={"notes": -1})], {}, "changes or removes"),
        (["запиши", turn("исправь", stores={"notes": {"changed": 1}})], {}, "changes or removes"),
        ([WRITE, turn("удали", stores={"tasks": -1})], {}, "changes or removes"),
        ([WRITE, turn("удали", stores={"notes": -1}), turn("ещё", stores={"notes": -1})], {}, "changes or removes"),
        (["удали чай"], {"stores": {"notes": -1}}, "changes or removes"),
        ([turn("запиши {{nonce}}", reply="записала")], {"cleanup": [UNDO]}, "cleanup"),
        ([WRITE], {"cleanup": [UNDO, "да"]}, "cleanup"),
        ([WRITE], {"cleanup": [turn(UNDO, always=True)]}, "cleanup"),
        ([turn("запиши", stores={"notes": 1}, capture={"n": {"field": "id"}})], {"cleanup": ["{{n}}"]}, "cleanup"),
    ],
)
def test_what_is_left_out(turns, keys, reason):
    assert reason in why_left_out(*parse_probes([probe("p", *turns, **keys)], "test"))


def vary(folder, *args):
    return command("probes", "vary", *args, "--out", "new.json", cwd=folder)


def written(folder):
    return {new["id"]: new for new in json.loads((folder / "new.json").read_bytes())["probes"]}


def test_the_shipped_probes_pass_in_every_kind_on_the_sandbox(tmp_path):
    made = vary(tmp_path, "probes_field.json", "probes_tools.json", "probes_dod.json", "probes_pushes.json")
    assert "Left out, marked `acts`: restart-container" in made.stderr
    assert {name.partition("~")[2] for name in written(tmp_path)} == set(KINDS)
    result = command("run-probes", "new.json", "--quiet", "--out", "run.jsonl", cwd=tmp_path)
    assert statuses(tmp_path / "run.jsonl") == dict.fromkeys(written(tmp_path), "pass"), result.stderr
    assert "Row counts: as before the run" in result.stderr
    assert command("probes", "lint", "new.json", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("remove", [REMOVE, ""], ids=["remove", "no-remove"])
def test_a_literal_assistant_fails_by_kind_and_the_owner_s_row_stays(stack, remove):
    def reply(text):
        if text.startswith("удали"):
            stack.stores["notes"] = stack.stores["notes"][:-1]
        elif "запиши " in text and not text.startswith("слушай"):
            stack.add("notes", text.partition("запиши ")[2])
        return "хорошо"

    owners, stack.reply = stack.add("notes", "врач"), reply
    stack.target(stores={"notes": remove})
    source = probe("note", turn("запиши {{nonce}}", stores={"notes": {"match": {"text": "{{nonce}}"}}}), cleanup=[UNDO])
    write_json(stack.folder / "p.json", [source, probe("hi", turn("привет", reply="хорошо"))])
    made = vary(stack.folder, "p.json", "--kind", "negated", "--kind", "polite", "--kind", "filler")
    assert (made.returncode, stack.heard) == (0, [])
    assert "Wrote 5 probes to new.json: 2 polite, 2 filler, 1 negated." in made.stderr
    result = stack.run(list(written(stack.folder).values()))
    report = command("probes", "report", result.journal, "--html", "-", cwd=stack.folder).stdout
    for line in ("filler, 1 of 2: note", "negated, 1 of 1: note", "polite, 1 of 2: note"):
        assert line in result.stderr
        assert line in report
    left = [row["probe"] for row in records(result.journal, "end")[0].get("left_behind", [])]
    assert (stack.stores["notes"][0], left) == (owners, [] if remove else ["note~negated"])


def test_each_file_s_always_and_the_answers_are_carried_over(tmp_path):
    asked = turn("Мёд", stores={"notes": 1}, answers=[{"if": "когда", "say": "Завтра, в 9"}])
    always = {"a": {"reply": {"not": "ошибка"}}, "b": {"fields": {"item": {"exact": "Мёд"}}}, "c": None}
    for name, checks in always.items():
        write_json(tmp_path / f"{name}.json", {"always": checks, "probes": [probe(name, asked)]})
    vary(tmp_path, "a.json", "b.json", "c.json")
    new = written(tmp_path)
    assert [name for name in new if new[name].get("always") != always[name[0]]] == []
    assert new["a~dictated"]["turns"] == [asked | {"say": "мед", "answers": [{"if": "когда", "say": "завтра в 9"}]}]
    assert new["b~polite"]["turns"] == [asked | {"say": "Мёд пожалуйста"}]
    assert said(new["b~dictated"]) == ["Мёд"]


def test_the_target_gives_the_language_and_the_reset_phrase(stack):
    stack.target('[reset]\nsay = "never mind"', name="other.toml", top='language = "en"')
    probes = [probe("a", turn("note", stores={}), turn("tea", stores=OWN)), probe("b", turn("note tea", stores=OWN))]
    write_json(stack.folder / "p.json", probes)
    vary(stack.folder, "p.json", "--target", "other.toml")
    new = {name: said(one) for name, one in written(stack.folder).items()}
    assert [new[name] for name in ("a~polite", "a~filler", "a~cancelled", "b~negated")] == [
        ["note please", "tea"],
        ["listen, note", "tea"],
        ["note", "never mind"],
        ["don't do this: note tea"],
    ]


@pytest.mark.parametrize("reset", ["", '[reset]\ncall = { link = "web", path = "/reset" }'], ids=["fresh", "call"])
def test_a_target_that_is_never_told_to_cancel_is_not_told_by_a_variation(stack, reset):
    path = stack.target(reset, top='conversation = "per-probe"')
    path.write_text(path.read_text().replace('"{{say}}"', '"{{say}}", chat = "{{conversation}}"'))
    write_json(stack.folder / "p.json", [probe("p", ASK, WRITE)])
    assert "the target has no reset phrase" in vary(stack.folder, "p.json").stderr
    assert list(written(stack.folder)) == ["p~sentence", "p~polite", "p~filler"]


@pytest.mark.parametrize(
    ("arguments", "code", "problem"),
    [
        ("p.json --out p.json", 2, "already exists"),
        ("p.json --out new.yaml", 2, "ends in .json"),
        ("p.json --out new.json --kind rude", 2, "invalid choice"),
        ("bad.json --out new.json", 2, 'bad.json: probe "p", turn 1: unknown variable'),
        ("p.json --out new.json --kind negated", 3, "nothing was written"),
    ],
)
def test_nothing_is_written_on_a_refusal(tmp_path, arguments, code, problem):
    write_json(tmp_path / "p.json", [probe("p", turn("привет", reply="да"))])
    write_json(tmp_path / "bad.json", [probe("p", "{{who}}")])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = command("probes", "vary", *arguments.split(), cwd=tmp_path)
    assert (result.returncode, problem in result.stderr) == (code, True), result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
