"""`probes derive`, and running what it writes."""

import json

import pytest

from tests.support.cli import command, statuses, write_json
from tests.support.stack import probe

BLOCK = '{"turns": [{"say": "привет", "reply": "хорошо", "stores": {}}]}'
SPEC = f"""\
### Talk
State: live

DoD:
- It greets. {{#greets}}
  ```probe
  {BLOCK}
  ```
- «перезагрузи {{{{всё}}}}» gets «что именно?». {{#asks}}
- It keeps `facts` tidy. {{#tidy}}
"""


def derive(folder, spec=SPEC, *args):
    (folder / "spec.md").write_text(spec, encoding="utf-8")
    result = command("probes", "derive", *args, cwd=folder)
    if result.returncode == 0:
        result.probes = {each["id"]: each for each in json.loads((folder / "probes_dod.json").read_text())["probes"]}
    return result


def test_a_block_runs_and_a_draft_needs_consent_and_proves_nothing(stack, tmp_path):
    result = derive(tmp_path)
    assert {name: each["criteria"] for name, each in result.probes.items()} == {
        "greets": ["greets"],
        "asks-draft": ["asks"],
    }
    assert "asks (draft only)" in result.stdout
    assert "  tidy: " in result.stdout

    stack.target()
    command("run-probes", "probes_dod.json", "--out", "a.jsonl", cwd=tmp_path)
    assert (statuses(tmp_path / "a.jsonl")["asks-draft"], stack.turns) == ("skipped", ["привет"])
    command("run-probes", "probes_dod.json", "--out", "b.jsonl", "--allow-acts", cwd=tmp_path)
    assert stack.turns[-1] == "перезагрузи {{всё}}"
    command("probes", "score", "b.jsonl", cwd=tmp_path)
    verdicts = json.loads((tmp_path / "verdicts.json").read_text())
    assert [entry["reason"] or entry["verdict"] for entry in verdicts.values()] == ["pass", "unchecked", "no-probe"]


def test_an_unindented_block_belongs_to_the_item_above(tmp_path):
    assert derive(tmp_path, SPEC.replace("\n  ", "\n")).probes == derive(tmp_path).probes


def test_a_criterion_that_another_file_covers_gets_no_draft(tmp_path):
    write_json(tmp_path / "mine.json", [probe("mine", "да", criteria=["asks"])])
    result = derive(tmp_path, SPEC, "--probes", "mine.json")
    assert list(result.probes) == ["greets"]
    assert "asks" not in result.stdout


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (BLOCK[:-1], "spec.md:6: probe block: line 2"),
        (BLOCK.replace("stores", "store"), 'spec.md:6: probe block: probe "greets", turn 1: unknown key "store"'),
        (BLOCK.replace("хорошо", ""), "an empty matcher"),
        (f"[{BLOCK}]", "must hold one probe"),
        ('{"turns": ["да"], "criteria": ["tdy"]}', 'unknown criterion "tdy"'),
    ],
)
def test_a_faulty_block_is_refused(tmp_path, block, message):
    result = derive(tmp_path, SPEC.replace(BLOCK, block))
    assert result.returncode == 2
    assert message in result.stderr


def test_only_its_own_unedited_file_is_replaced(tmp_path):
    out = tmp_path / "probes_dod.json"
    derive(tmp_path)
    assert derive(tmp_path, SPEC.replace("привет", "здравствуй")).returncode == 0
    for content in (out.read_text().replace("здравствуй", "моё"), '{"probes": []}', "[]", "not JSON"):
        out.write_text(content)
        assert (derive(tmp_path).returncode, out.read_text()) == (2, content)
