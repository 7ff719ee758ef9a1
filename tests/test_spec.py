"""How a spec is read, seen through the ledger that it gives."""

import pytest
import yaml

from tests.support.cli import command

SPEC = """\
# Дом

### Напоминания
State: live

DoD:
- A reminder without a day asks for one. {#day}
- It fires at the set hour. [clock] {#fires}
- Сказанное «отмена» снимает вопрос.

### Notes
State: planned

DoD:
- A note is stored. {#note}
"""
DOMAINS = "domains: [memory, дом]\ncapabilities:\n  напоминания: [memory, дом]\n  notes: [memory]\n"


def ledger(folder, spec=SPEC, *args, domains=DOMAINS):
    (folder / "spec.md").write_bytes(spec.encode() if isinstance(spec, str) else spec)
    (folder / "domains.yaml").write_text(domains, encoding="utf-8")
    result = command("probes", "ledger", *args, cwd=folder)
    assert "Traceback" not in result.stderr, result.stderr
    if result.returncode == 0:
        result.text = (folder / "ledger.yaml").read_text(encoding="utf-8")
        result.data = yaml.safe_load(result.text)
        result.criteria = {row["id"]: row for each in result.data["capabilities"] for row in each["criteria"]}
    return result


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return ledger(tmp_path_factory.mktemp("clean"))


def test_the_document_s_own_status_line_changes_nothing(tmp_path, clean):
    result = ledger(tmp_path, SPEC.replace("# Дом\n\n", "# Дом\nStatus: draft\n"))
    assert result.data == clean.data
    assert "spec.md:2: not counted" in result.stdout + result.stderr


def test_capabilities_and_criteria(clean):
    assert [(each["id"], each["state"]) for each in clean.data["capabilities"]] == [
        ("напоминания", "live"),
        ("notes", "planned"),
    ]
    day, fires, unnamed, _ = clean.criteria.values()
    assert (day["text"], day.get("clock")) == ("A reminder without a day asks for one.", None)
    assert (fires["text"], fires["clock"]) == ("It fires at the set hour.", True)
    assert unnamed["id"].startswith("напоминания-")
    assert "Сказанное «отмена»" in clean.text


SPELLINGS = {
    "stars": SPEC.replace("\n- ", "\n* "),
    "mixed bullets": SPEC.replace("- It", "+ It"),
    "dots": SPEC.replace("\n- ", "\n•\t"),
    "dashes": SPEC.replace("\n- ", "\n— "),
    "no space": SPEC.replace("\n- ", "\n-").replace("### ", "###"),
    "hard spaces": SPEC.replace(" ", "\u00a0"),
    "numbered": SPEC.replace("\n- ", "\n2) "),
    "indented": SPEC.replace("\n- ", "\n    - "),
    "tabbed": SPEC.replace("\n- ", "\n\t- "),
    "loose": SPEC.replace("\n", "\n\n"),
    "tight": SPEC.replace("\n\n", "\n"),
    "wrapped": SPEC.replace(" asks", "\n  asks").replace(" set hour", "\nset hour").replace(" {#note}", "\n  {#note}"),
    "crlf and bom": "\ufeff" + SPEC.replace("\n", "\r\n"),
    "utf-16": SPEC.encode("utf-16"),
    "check-boxes": SPEC.replace("\n- ", "\n- [x] "),
    "bold": SPEC.replace("State:", "**State:**").replace("DoD:", "__DoD__:").replace("live", "**live**"),
    "emphasis": SPEC.replace("Сказанное", "*Сказанное*"),
    "long label": SPEC.replace("DoD:", "Definition of done:"),
    "russian labels": SPEC.replace("DoD:", "Критерии готовности:").replace("State:", "Состояние:"),
    "heading label": SPEC.replace("DoD:", "#### Definition of Done"),
    "labels in a list": SPEC.replace("\n- ", "\n  - ").replace("State:", "- State:").replace("DoD:", "- DoD:"),
    "labels in a flat list": SPEC.replace("State:", "- State:").replace("DoD:", "- DoD:"),
    "a sibling of the labels": SPEC.replace("\n- ", "\n  - ").replace("DoD:", "- **DoD:**") + "- **Owner:** me\n",
    "state last in a list": SPEC.replace("\n- ", "\n  - ").replace("DoD:", "- DoD:").replace("State: planned", "")
    + "- State: planned\n",
    "state last": SPEC.replace("State: planned\n", "") + "State: planned\n",
    "fenced example": SPEC.replace("### Notes", "```md\n### Not one\nState: live\nDoD:\n- no\n```\n### Notes"),
    "comment": SPEC.replace("- It", "<!--\n- old\n-->\n- It"),
    "list before": SPEC.replace("State: live", "Parts:\n- a timer\n\nState: live"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spec_as_people_write_it_gives_the_same_ledger(tmp_path, clean, spelling):
    result = ledger(tmp_path, SPELLINGS[spelling])
    assert (result.returncode, result.stderr) == (0, "")
    assert result.text == clean.text


def test_reordering_changes_no_id(tmp_path, clean):
    last = "- Сказанное «отмена» снимает вопрос.\n"
    moved = ledger(tmp_path, SPEC.replace(last, "").replace("- A reminder", last + "- A reminder"))
    assert moved.criteria == clean.criteria


def test_a_sub_item_joins_its_parent_unless_it_has_an_id(tmp_path):
    criteria = ledger(tmp_path, SPEC + "  - with its date\n  - It is found. {#found}\n").criteria
    assert (criteria["note"]["text"], criteria["found"]["text"]) == ("A note is stored. with its date", "It is found.")


@pytest.mark.parametrize(
    "spec",
    [
        *(
            SPEC + f"\n{label}\n\n- stray\n"
            for label in ("Ideas:", "Known gaps", "**Tasks**", "## Edges", "Edges\n---")
        ),
        SPEC.replace("State: live", "State: live\n- stray"),
        SPEC.replace("DoD:\n- A note", "- **DoD:**\n  - A note") + "- stray\n",
    ],
    ids=["colon", "paragraph", "bold", "section", "setext", "before the list", "sibling of the label"],
)
def test_an_item_outside_the_list_is_announced_and_not_counted(tmp_path, clean, spec):
    result = ledger(tmp_path, spec)
    assert result.text == clean.text
    assert f"spec.md:{spec.splitlines().index('- stray') + 1}: not counted" in result.stdout


def test_a_criterion_that_starts_like_a_state_is_a_criterion(tmp_path):
    spec = SPEC + "- Status: shown to the user on request\n"
    notes = ledger(tmp_path, spec).data["capabilities"][1]
    assert (notes["state"], notes["criteria"][1]["text"]) == ("planned", "Status: shown to the user on request")
    assert "has no State" in ledger(tmp_path, spec.replace("State: planned", "")).stderr


FAULTS = {
    "no criteria": (SPEC.replace("- A note is stored. {#note}\n", ""), 'spec.md:11: capability "Notes" has no crit'),
    "no DoD": (SPEC.replace("planned\n\nDoD:", "planned\n"), 'spec.md:11: capability "Notes" has no criteria'),
    "no state": (SPEC.replace("State: planned", ""), 'spec.md:11: capability "Notes" has no State'),
    "same id": (SPEC.replace("#note", "#day"), 'spec.md:15: criterion id collision: "day" is also on line 7'),
    "same text": (SPEC + "- Twice.\n- twice.\n", "spec.md:17: criterion id collision"),
    "same capability": (SPEC + "### notes\nState: live\nDoD:\n- x\n", 'spec.md:16: capability "notes" is also on'),
    "level 2": (SPEC.replace("### Notes", "## Notes"), "spec.md:14: criteria outside a capability"),
    "state in a section": (
        SPEC + "## Tasks\nState: live\nAcceptance criteria:\n- x\n",
        "spec.md:17: a State line outside",
    ),
    "id after a paragraph": (SPEC + "\nLater.\n\n- It is found. {#found}\n", "spec.md:19: a criterion id outside"),
    "level 4": (SPEC.replace("### Notes", "#### Notes"), "spec.md:12: a second State line"),
    "lost bullet": (SPEC.replace("- It fires", "It fires"), "spec.md:7: one item has several ids"),
    "id in prose": (SPEC + "\nIt is found. {#found}\n", "spec.md:17: a criterion id outside"),
    "broken id": (SPEC.replace("{#note}", "{#a note}"), "spec.md:15: a broken id"),
    "open fence": (SPEC.replace("### Notes", "```\n### Notes"), "spec.md:11: this code fence is not closed"),
    "open comment": (SPEC.replace("### Notes", "<!--\n### Notes"), "spec.md:11: this HTML hides"),
    "html": (SPEC.replace("- It", "<details>\n- It"), "spec.md:8: this HTML hides"),
    "too deep": (SPEC + "- " * 40 + "x\n", "spec.md:16: nested deeper"),
    "empty": ("", "spec.md: has no capability"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_spec_is_refused_with_its_line(tmp_path, fault):
    spec, message = FAULTS[fault]
    result = ledger(tmp_path, spec)
    assert result.returncode == 2
    assert message in result.stderr
    assert not (tmp_path / "ledger.yaml").exists()
