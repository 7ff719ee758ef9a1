"""The files that people have: YAML probes, fixtures from a spreadsheet, and specs under other headings."""

import json

import pytest
import yaml
from msgspec import to_builtins

from harness.base.errors import UsageError
from harness.ledger.faults import Faults
from harness.ledger.spec import read_spec
from harness.probe.definition import read_probes
from harness.probe.tables import read_fixture
from tests.support.cli import ROOT, command, statuses
from tests.support.docs import blocks


def written(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("say: 18:00", {"say": "18:00"}),
        ("say: no", {"say": "no"}),
        ("say: 42", {"say": "42"}),
        ("say: null", {"say": "null"}),
        ("reply: 1.50", {"reply": "1.50"}),
        ("reply: {not: {any: [404, true]}}", {"reply": {"not": {"any": ["404", "true"]}}}),
        ("max_ms: 1.50", {"max_ms": 1.5}),
        ("always: True", {"always": True}),
        ("stores: {notes: +1, tasks: -1, feed: any}", {"stores": {"notes": 1, "tasks": -1, "feed": "any"}}),
        (
            "fields: {a: 010, b: no, c: 2027-01-03, d: +7900, e: 12e45, f: '5', reply: 5, h: false, i: {word: 5}}",
            {
                "fields": {"a": "010", "b": "no", "c": "2027-01-03", "d": "+7900", "e": "12e45", "f": "5"}
                | {"reply": 5, "h": False, "i": {"word": "5"}}
            },
        ),
        (
            "note: &a {say: x, wait: 1}\n    <<: *a\n    say: y",
            {"note": {"say": "x", "wait": 1}, "say": "y", "wait": 1.0},
        ),
    ],
)
def test_yaml_is_text_unless_its_place_takes_a_number_or_true(tmp_path, source, value):
    [probe] = read_probes(written(tmp_path, "p.yaml", f"- id: 1\n  turns:\n  - {source}\n"))
    assert (probe.id, json.dumps(to_builtins(probe.turns), sort_keys=True)) == (
        "1",
        json.dumps([value], sort_keys=True),
    )


BOMB = "".join(f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 9)}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("- id: a\n  id: b", 'p.yaml:2: duplicate key "id"'),
        ("- id: a\n  turns:\n  - say: {{nonce}}", "p.yaml:3: a key must be text. Put quotes"),
        ("- id: a\n  turns:\n  - удали заметку #5", "p.yaml:3: # starts a comment"),
        ("- id: !important a", "a YAML tag is not read"),
        ("- id: a\n  turns: [x]\n  acts: yes", 'acts: expected true or false, got "yes"'),
        ("- id: a\n  turns:\n  - say: x\n    stores:", "stores: expected an object, got null"),
        ("- id: a\n\tturns: [x]", "Use spaces, not tabs"),
        ("- id: a\n---\n- id: b", "expected a single document"),
        ("k0: &k0 [x]\n" + BOMB, "its aliases repeat too much"),
        ("k0: &k0 {a: b}\n" + BOMB.replace("[", "{<<: [").replace("]", "]}"), "its aliases repeat too much"),
        ("&a [*a]", "nested deeper"),
        ("&a {<<: *a}", "nested deeper"),
        ('- id: "\\ud800"', "half a character"),
        ("# nothing", "is empty"),
        ("- id: a\n  turns:\n  - say:\u00a0раз", "p.yaml:3: The character there is U+00A0"),
        ("- stores: {notes: {match: {text: хлеб, молоко}}}", '"молоко" has no value. Put quotes'),
    ],
    ids=lambda text: text[:20],
)
def test_bad_yaml_is_refused_with_its_place(tmp_path, source, problem):
    with pytest.raises(UsageError) as refusal:
        read_probes(written(tmp_path, "p.yaml", source))
    assert problem in str(refusal.value)


@pytest.mark.parametrize("path", sorted((ROOT / "probes").rglob("probes_*.json")), ids=lambda path: path.name)
def test_a_probe_has_the_same_hash_in_yaml(tmp_path, path):
    text = yaml.safe_dump(json.loads(path.read_text()), allow_unicode=True, sort_keys=False)
    hashes = [
        [probe.definition_hash() for probe in read_probes(one)] for one in (path, written(tmp_path, "p.yml", text))
    ]
    assert hashes[0] == hashes[1]


def test_yaml_probes_run_rescore_lint_and_are_collected(stack):
    written(
        stack.folder, "probes_a.yaml", "probes:\n- id: a\n  turns:\n  - {say: 010, reply: '18:00', stores: {notes: 0}}"
    )
    written(stack.folder, "other.yaml", "a: !include b")
    stack.target()
    stack.reply = lambda _: "в 18:00"
    for program, *args in (
        ("run-probes", "probes_a.yaml", "--out", "run.jsonl"),
        ("probes", "rescore", "run.jsonl", "probes_a.yaml"),
        ("pytest", "--probe-target", "probes.toml", "--probe-out", "pytest.jsonl"),
    ):
        assert command(program, *args, cwd=stack.folder).returncode == 0
    assert (stack.turns, statuses(stack.folder / "pytest.jsonl")) == (["010", "010"], {"a": "pass"})
    assert "No fault in 1 probe file." in command("probes", "lint", ".", cwd=stack.folder).stderr


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("f.csv", 'utterance,want_intent,want_clarify\n"да, включи",act,false\nчто,query,\n'),
        ("f.CSV", "\ufeffsep=;\r\nText;Intent;Want Clarify;\r\nда, включи;act;ЛОЖЬ;\r\n;;;\r\nчто;query;;\r\n"),
        ("f.csv", 'Мои фразы,,\n\n,INTENT, TEXT, WANT_CLARIFY\n0,act, "да, включи", 0\n1,query, что\n'),
        ("f.tsv", "text\tintent\twant_clarify\nда, включи\tact\tFALSE\nчто\tquery\t"),
        ("f.jsonl", '{"text":"да, включи","intent":"act","want_clarify":false}\n\n{"Text":"что","intent":"query"}'),
    ],
)
def test_a_table_is_read_however_it_was_saved(tmp_path, name, text):
    cases = read_fixture(written(tmp_path, name, text)).cases
    assert json.dumps([(case.utterance, case.want) for case in cases], sort_keys=True) == json.dumps(
        [("да, включи", {"intent": "act", "clarify": False}), ("что", {"intent": "query"})], sort_keys=True
    )


def test_cells_get_their_types_by_column_and_cases_keep_their_ids(tmp_path):
    head, rows = "text,want_n,want_code,want_source,tags\n", 'раз,1,010,"""""","a, b"\nраз,2,7,world,\n'
    first, twin = read_fixture(written(tmp_path, "f.csv", head + rows)).cases
    assert (first.want, first.tags) == ({"n": 1, "code": "010", "source": ""}, ["a", "b"])
    assert twin.want == {"n": 2, "code": "7", "source": "world"}
    longer = read_fixture(written(tmp_path, "g.csv", f"{head}новая,3\n{rows}")).cases
    assert [case.id for case in longer[1:]] == [first.id, f"{first.id}-2"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("привет,chat\n", "no line names the columns"),
        ("text,intent\nда, включи,act\n", "line 2: has a cell under no heading"),
        ('text,intent\n"раз,act\nдва,act\n', "line 2: unexpected end of data"),
        ("text,intnet\nраз,act\n", 'unknown column "intnet". Did you mean "intent"?'),
        ("text,intent,want_intent\nраз,act,\n", 'the columns "intent" and "want_intent" mean the same'),
        ("text,intent\n,act\n", 'line 2: the key "utterance" is missing'),
        ("id,text\n1,раз\n1,два\n", "line 3: another case has this id"),
        ("text,want_clarify\nраз,может\n", "line 2: want_clarify: expected true or false"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(tmp_path, text, problem):
    with pytest.raises(UsageError) as refusal:
        read_fixture(written(tmp_path, "f.csv", text))
    assert problem in str(refusal.value)


def test_lint_reads_tables_and_passes_over_other_ones_in_a_folder(tmp_path):
    written(tmp_path, "f.csv", "text,intent\nраз,act\nРаз!,query\n")
    written(tmp_path, "prices.csv", "item,price\nчай,5\n")
    written(tmp_path, "decisions.jsonl", '{"utterance": "раз", "intent": "chat"}')
    for names, file in ((["."], "f.csv"), (["f.csv", "decisions.jsonl"], "decisions.jsonl")):
        faults = json.loads(command("probes", "lint", *names, "--json", cwd=tmp_path).stdout)
        assert ({fault["rule"] for fault in faults}, faults[-1]["file"]) == ({"conflict"}, file)


def evaluated(folder, pairs, *args):
    written(folder, "f.csv", "text,intent,author\n" + "".join(f"u{n},{want},me\n" for n, (want, _) in enumerate(pairs)))
    lines = (json.dumps({"utterance": f"u{n}", "intent": got}) for n, (_, got) in enumerate(pairs))
    written(folder, "d.jsonl", "\n".join(lines))
    return command("probes", "eval", "f.csv", "--decisions", "d.jsonl", *args, cwd=folder).stdout


def test_precision_recall_and_f1(tmp_path):
    pairs = ["aa", "aa", "aa", "ab", "bb", "bx", "ca", "ca"]
    field = json.loads(evaluated(tmp_path, pairs, "--json"))["fields"]["intent"]
    assert field["rates"] == {
        "a": {"precision": 0.6, "recall": 0.75, "f1": 0.6667},
        "b": {"precision": 0.5, "recall": 0.5, "f1": 0.5},
        "c": {"precision": 0, "recall": 0, "f1": 0},
    }
    assert field["macro"] == {"precision": 0.3667, "recall": 0.4167, "f1": 0.3889}
    text = evaluated(tmp_path, pairs)
    assert "intent, mean of 3 labels: precision 36.7%, recall 41.7%, F1 38.9%." in text
    assert "Columns that were not read: author." in text


def test_eighty_labels_fit_a_screen_with_the_worst_first(tmp_path):
    pairs = [(f"l{n}", f"l{(n + (k > 5)) % 80}") for n in range(80) for k in range(10)] + [("l50", "l7")] * 30
    lines = evaluated(tmp_path, pairs, "--markdown", "all.md").splitlines()
    assert len(lines) < 65
    assert lines[lines.index("Weakest labels") + 2].split()[:3] == ["intent", "l50", "6/40"]
    assert lines[lines.index("Commonest confusions in intent") + 2].split() == ["l50", "l7", "30"]
    assert (tmp_path / "all.md").read_text().count("intent: wanted") == 350


@pytest.mark.parametrize(
    "heading", ["Acceptance criteria", "**Acceptance Criteria:**", "#### Acceptance criteria", "Критерии приёмки:"]
)
def test_a_spec_may_head_its_list_acceptance_criteria(tmp_path, heading):
    faults = Faults()
    text = f"### Talk\nState: live\n\n{heading}\n- One. {{#one}}\n- Acceptance criteria are shown. {{#two}}\n"
    assert (list(read_spec(written(tmp_path, "spec.md", text), faults).criteria), faults.found) == (["one", "two"], [])


def test_the_manual_s_examples_run(tmp_path):
    written(tmp_path, "p.yaml", *blocks("docs/probes.md", "yaml"))
    written(tmp_path, "f.csv", *blocks("docs/routing.md", "csv"))
    assert command("run-probes", "p.yaml", cwd=tmp_path).returncode == 0
    assert json.loads(command("probes", "eval", "f.csv", "--json", cwd=tmp_path).stdout)["full"] == [2, 2]
