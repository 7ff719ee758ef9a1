"""The figures, the reports and the comparison, from recorded decisions."""

import json

import pytest
from markdown_it import MarkdownIt

from tests.support import cli


def rows(*groups):
    """Each group is a count, the labels, and the decision."""
    pairs = [(want, got) for count, want, got in groups for _ in range(count)]
    return [(f"c{n}", f"фраза {n}", want, got) for n, (want, got) in enumerate(pairs)]


def evaluate(folder, table, *args, labels=None, decisions=None, extra=lambda _: {}):
    fixture = [
        {"id": name, "utterance": text, **{f"want_{field}": label for field, label in want.items()}, **extra(name)}
        for name, text, want, _ in table
    ]
    cli.write_json(folder / "f.json", {"cases": fixture, "labels": labels or {}})
    if decisions is None:
        decisions = [{"id": name, "utterance": text, **got} for name, text, _, got in table]
    (folder / "d.jsonl").write_text("".join(json.dumps(line) + "\n" for line in decisions))
    result = cli.command("probes", "eval", "f.json", "--decisions", "d.jsonl", *args, cwd=folder)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def figures(folder, table, **options):
    return json.loads(evaluate(folder, table, "--json", **options).stdout)


def reach(count, want, got):
    return count, {"reach": want}, {"reach": got}


def intent(count, want, got):
    return count, {"intent": want}, {"intent": got}


def query(count, want, got, intent="query"):
    return count, {"intent": "query", "source": want}, {"intent": intent, "source": got}


REACH = rows(
    reach(9, "hexis", "hexis"),
    reach(1, "hexis", "none"),
    reach(10, "praxis", "none"),
    reach(2, "praxis", "hexis"),
    reach(7, "none", "none"),
    reach(1, "none", "hexis"),
)


def test_reach_16_of_30(tmp_path):
    data = figures(tmp_path, REACH)
    assert (data["full"], data["errors"]) == ([16, 30], 0)
    assert data["reach"] == {"missed": 11, "overreach": 1, "wrong_service": 2}
    assert data["fields"]["reach"]["by_label"] == {"hexis": [9, 10], "none": [7, 8], "praxis": [0, 12]}
    assert data["misses"][0]["id"] == "c29"
    assert data["interval"] == [0.3614, 0.6977]


def test_intent_73_of_96_with_destination_12_of_33(tmp_path):
    table = rows(
        query(5, "world", "world"),
        query(5, "", ""),
        query(2, "", "", intent="chat"),
        query(2, "calendar", "calendar"),
        query(4, "calendar", ""),
        query(15, "recall", ""),
        intent(42, "fact", "fact"),
        intent(21, "fact", "note"),
    )
    data = figures(tmp_path, table)
    source = data["fields"]["source"]
    assert (data["full"], data["fields"]["intent"]["score"], source["score"]) == ([73, 96], [73, 96], [12, 33])
    assert source["by_label"] == {"world": [5, 5], "": [5, 7], "calendar": [2, 6], "recall": [0, 15]}


def test_69_of_91_with_8_missed_clarifies(tmp_path):
    sure = {"intent": "act", "clarify": False}
    table = rows((69, sure, sure), (8, sure | {"clarify": True}, sure), (14, sure, sure | {"intent": "chat"}))
    data = figures(tmp_path, table)
    assert (data["full"], data["clarify"]) == ([69, 91], {"false": 0, "missed": 8})


def test_a_case_with_only_a_destination_or_no_label_is_no_free_pass(tmp_path):
    asks = {"source": "", "clarify": True}
    data = figures(tmp_path, rows(intent(1, "act", "chat"), (1, {"source": ""}, asks), (1, {}, asks)))
    assert (data["full"], data["fields"]["source"]["score"]) == ([0, 1], [0, 1])
    assert evaluate(tmp_path, rows((1, {"source": "world"}, {"source": ""}))).returncode == 1


def test_coverage_and_a_dead_label_stand_at_the_top(tmp_path):
    labels = {"reach": ["none", "hexis", "praxis", "nexus"]}
    text = evaluate(tmp_path, REACH, labels=labels).stdout
    top = text.partition("\n\n")[0]
    assert "praxis 0/12 (never produced)" in top
    assert "recorded elsewhere, in d.jsonl" in top
    assert "no case wants nexus" in text
    assert "never produced praxis, nexus" in text


def test_twins_tags_and_labellers(tmp_path):
    texts = ["Где ёлка?", "где елка", "2+2", "2*2"]
    table = [
        (f"c{n}", text, {"intent": "query"}, {"intent": "query" if n < 3 else "chat"}) for n, text in enumerate(texts)
    ]

    def extra(name):
        return {"labelled_by": "owner", "tags": ["a", "a"]} if name == "c3" else {"labelled_by": "model"}

    data = figures(tmp_path, table, extra=extra)
    assert (data["full"], data["full_without_twins"], data["twins"]) == ([3, 4], [2, 3], [["c0", "c1"]])
    assert (data["by_labelled_by"], data["by_tag"]) == ({"model": [3, 3], "owner": [0, 1]}, {"a": [0, 1]})
    assert 'counted twice: "c0" = "c1"' in evaluate(tmp_path, table).stdout


def test_a_missing_duplicate_or_stale_decision_is_an_error(tmp_path):
    right = [{"id": f"c{n}", "utterance": f"фраза {n}", "intent": "act", "ms": 5} for n in range(7)]
    decisions = [
        right[0],
        *[right[2]] * 2,
        right[3] | {"utterance": "прежняя фраза"},
        *[right[4], right[4] | {"id": None}],
        right[5] | {"intent": None},
        right[6] | {"error": "timed out"},
    ]
    data = figures(tmp_path, rows(intent(7, "act", "act")), decisions=decisions)
    assert (data["full"], data["errors"], data["misses"]) == ([1, 7], 6, [])
    causes = ["no decision", "lines 2 and 3", "line 4 is stale", "lines 5 and 6", "null or missing", "timed out"]
    assert all(cause in case["error"] for cause, case in zip(causes, data["error_cases"], strict=True))


@pytest.mark.parametrize(
    ("decisions", "message"),
    [
        ([], "holds no decisions"),
        ([{"intent": "act"}], "line 1: names no case"),
        ([{"utterance": "фраза 0", "intnet": "act"}], 'd.jsonl: no decision has the field "intent"'),
    ],
)
def test_a_bad_decisions_file_is_refused(tmp_path, decisions, message):
    result = evaluate(tmp_path, rows(intent(1, "act", "act")), decisions=decisions)
    assert result.returncode == 2
    assert message in result.stderr


def test_a_null_source_names_nothing_and_an_omitted_field_is_an_error(tmp_path):
    want = {"source": "", "clarify": False}
    table = rows((1, want, want | {"source": None}), (1, want, {"clarify": False}), (1, want, {"source": ""}))
    data = figures(tmp_path, table)
    assert (data["fields"]["source"]["score"], data["errors"], data["evidence"]) == ([1, 3], 2, "recorded")
    assert data["error_cases"][1]["error"].startswith('d.jsonl: the field "clarify"')


def test_an_error_in_another_field_hides_no_overreach(tmp_path):
    table = rows(intent(1, "act", "act"), (1, {"intent": "query", "reach": "none"}, {"intent": None, "reach": "hexis"}))
    data = figures(tmp_path, table)
    assert (data["reach"]["overreach"], data["errors"]) == (1, 1)
    assert 'Overreach: "c1" arrived' in evaluate(tmp_path, table).stdout


@pytest.mark.parametrize(("label", "hits"), [({}, 0), ({"clarify": False}, 0), ({"clarify": True}, 1)])
def test_only_a_wanted_clarify_earns_the_empty_destination(tmp_path, label, hits):
    want = {"intent": "query", "source": ""}
    data = figures(tmp_path, rows((1, want | label, want | {"clarify": True})))
    assert data["fields"]["source"]["score"] == [hits, 1]


def test_a_decision_with_only_an_id_counts_and_is_announced(tmp_path):
    result = evaluate(tmp_path, rows(intent(1, "act", "act")), decisions=[{"id": "c0", "intent": "act"}])
    assert result.returncode == 0
    assert "1 decision had no utterance, and could not be checked for staleness" in result.stdout


@pytest.mark.parametrize("option", ["--markdown", "--html"])
def test_a_report_replaces_only_an_empty_file_or_a_report(tmp_path, option):
    table, out = rows(intent(1, "act", "act")), tmp_path / "mine"
    out.write_text("# My notes\n")
    assert (evaluate(tmp_path, table, option, out).returncode, out.read_text()) == (2, "# My notes\n")
    out.write_text("")
    assert [evaluate(tmp_path, table, option, out).returncode for _ in range(2)] == [0, 0]


HOSTILE = "<img src=x onerror=document.title=1> | *да* \x1b[2J"


def test_markdown_is_dated_and_text_stays_text(tmp_path):
    result = evaluate(tmp_path, [("a", HOSTILE, {"intent": "act"}, {"intent": HOSTILE})], "--markdown", "e.md")
    page = MarkdownIt().enable("table").render((tmp_path / "e.md").read_text())
    assert page.startswith("<h1>Routing eval: f.json, 20")
    assert "<td>&lt;img src=x onerror=document.title=1&gt; | *да* \\x1b[2J</td>" in page
    assert "<img" not in page
    assert "\x1b" not in result.stdout


def compare(folder, old, new, *args):
    evaluate(folder, old, "-o", "old.jsonl")
    evaluate(folder, new, "-o", "new.jsonl")
    return cli.command("probes", "compare", "old.jsonl", "new.jsonl", *args, cwd=folder)


def test_new_cases_are_kept_apart_from_old_ones(tmp_path):
    old = [intent(69, "act", "act"), intent(22, "act", "chat")]
    result = compare(tmp_path, rows(*old), rows(*old, intent(4, "act", "act"), intent(1, "act", "chat")))
    assert result.returncode == 0
    assert result.stdout.splitlines()[-1] == "69/91 to 73/96: 4 of 5 new cases pass, no existing case moved."


@pytest.mark.parametrize(
    ("old", "new", "kinds", "code"),
    [
        (intent(1, "act", "act"), intent(1, "act", "chat"), ["worse"], 1),
        (intent(1, "act", "chat"), intent(1, "act", "act"), ["better"], 0),
        (intent(1, "act", "chat"), intent(1, "act", "note"), ["changed"], 0),
        (query(1, "world", "world"), query(1, "world", ""), ["worse"], 1),
        (intent(1, "act", "act"), intent(1, "act", None), ["unmeasured"], 3),
        (intent(1, "act", "chat"), intent(1, "chat", "chat"), ["relabelled"], 0),
        (intent(1, "query", "query"), query(1, "world", ""), ["relabelled"], 0),
        (intent(1, "query", "query"), query(1, "world", "", intent="chat"), ["worse", "relabelled"], 1),
        (intent(1, "act", "act"), intent(0, "act", "act"), ["removed"], 0),
    ],
)
def test_each_kind_of_move(tmp_path, old, new, kinds, code):
    still = intent(1, "fact", "fact")
    result = compare(tmp_path, rows(still, old), rows(still, new), "--json")
    moved = {
        kind: [m["id"] for m in moves]
        for kind, moves in json.loads(result.stdout).items()
        if '"id"' in json.dumps(moves)
    }
    assert (moved, result.returncode) == ({kind: ["c1"] for kind in kinds}, code)


def test_evals_with_nothing_in_common_do_not_read_as_unchanged(tmp_path):
    right = {"intent": "act"}
    result = compare(tmp_path, [("a", "было", right, right)], [("a", "стало", right, right)])
    assert result.returncode == 3
    assert "no case could be compared, 1 reworded" in result.stdout
