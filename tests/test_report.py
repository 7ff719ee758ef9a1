"""`probes report` on journals of real runs: the command, JUnit XML and Markdown."""

import json
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harness.base.files import MARK_COMMENT
from harness.base.text import one_line
from harness.reports.markdown import escape, table
from tests.support.cli import command
from tests.support.journals import GOOD, HOSTILE, edit, every_status, hostile_run, routing_eval, without_end
from tests.support.stack import probe, turn


def report(folder, *args):
    result = command("probes", "report", *args, cwd=folder)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def junit(journal):
    return ElementTree.fromstring(report(journal.parent, journal, "--junit", "-").stdout)


def marks(root):
    return {case.get("name"): case[0].tag if len(case) else "pass" for case in root.iter("testcase")}


def rendered(markdown):
    return BeautifulSoup(MarkdownIt().enable(["table", "strikethrough"]).render(markdown), "html.parser")


def headline(*journals):
    return report(journals[0].parent, *journals).stdout.splitlines()[0]


def test_only_a_pass_is_a_bare_junit_case(stack):
    root = junit(every_status(stack))
    assert marks(root) == {
        "passes": "pass",
        "fails": "failure",
        "is-known": "skipped",
        "has-no-checks": "skipped",
        "acts": "skipped",
        "is-blocked": "error",
        "breaks": "error",
        "(run) Outcome unknown": "skipped",
    }
    for element in (root, root[0]):
        assert [element.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["8", "1", "2", "4"]
    assert root[0].get("name").endswith("(live evidence)")


def test_a_contaminated_probe_is_an_error(stack):
    journal = edit(stack.run([probe("a", GOOD), probe("b", GOOD)]).journal, "probe", id="b", status="contaminated")
    assert marks(junit(journal)) == {"a": "pass", "b": "error"}
    assert headline(journal) == "# Not fully measured: 1 contaminated, 1 pass"


def test_a_run_that_was_cut_off_is_not_green(stack):
    journal = stack.run([probe("a", GOOD), probe("b", GOOD)]).journal
    assert headline(journal) == "# Passed: 2 pass"
    assert headline(without_end(journal)) == "# Not fully measured: 2 pass"
    without_end(journal, from_probe="b")
    assert marks(junit(journal)) == {"a": "pass", "b": "error", "(run) The run is incomplete": "error"}


def test_a_run_of_nothing_is_not_green(stack):
    journal = stack.run([probe("a", GOOD)]).journal
    head, *_, end = journal.read_text().splitlines()
    journal.write_text(f"{json.dumps(json.loads(head) | {'selected': []})}\n{end}\n")
    assert marks(junit(journal)) == {"(run) No probe was checked": "error"}
    assert headline(journal) == "# Not fully measured: no probes"


def test_repeats_are_one_case_with_their_score(stack):
    stack.reply = lambda _: "плохо" if len(stack.turns) == 2 else "хорошо"
    journal = stack.run([probe("a", GOOD), probe("b", GOOD)], "--repeat", 3).journal
    root = junit(journal)
    assert marks(root) == {"a": "failure", "b": "pass"}
    assert root.find(".//failure").get("message").startswith("flaky (2/3 passed)")
    assert "< плохо" in root.find(".//failure").text
    assert marks(junit(edit(journal, "run", repeat=4)))["b"] == "error"


def test_rows_left_behind_and_changes_at_a_reset_are_told(stack):
    stack.reply = lambda text: stack.add("notes", text) and "хорошо"
    stack.cancel = lambda: stack.add("tasks", "чужое") and "отменила"
    journal = stack.run([probe("a", turn("запиши {{nonce}}", reply="хорошо"))]).journal
    text = report(stack.folder, journal).stdout
    assert text.startswith("# Passed, with warnings")
    assert "notes: row 2 added by a" in text
    assert "tasks 1 added (at the end)" in text
    assert marks(junit(journal))["(run) Left behind"] == "skipped"


def test_a_noisy_store_that_moves_at_a_reset_is_no_warning(stack):
    stack.target(stores={"notes": "noisy = true"})
    stack.cancel = lambda: stack.add("notes", "датчик") and "отменила"
    assert headline(stack.run([probe("a", GOOD)]).journal) == "# Passed: 1 pass"


def test_a_later_run_replaces_only_what_it_measured_again(stack):
    probes = [probe("a", GOOD), probe("b", turn("раз", reply="нет такого"))]
    both, only_a = stack.run(probes).journal, stack.run(probes, "--id", "a").journal
    assert headline(only_a, both) == "# Failed: 1 fail, 1 pass"
    b_deleted = stack.run(probes[:1]).journal
    assert headline(b_deleted, both) == "# Passed: 1 pass"
    edit(b_deleted, "run", evidence="scripted")
    assert headline(b_deleted, both) == "# Failed: 1 fail, 2 pass"
    assert "MIXED EVIDENCE" in report(stack.folder, stack.folder).stdout


def test_markup_and_control_characters_stay_text(stack):
    journal = hostile_run(stack)
    failure = junit(journal).find(".//failure").text
    page = rendered(report(stack.folder, journal).stdout)
    for text in (failure, page.find("pre").text):
        assert HOSTILE.split("\n")[0] in text
        assert r"\x00\x1b[31m\u202e" in text
    assert not page.select("script, img, a, em, s, hr")
    assert len(page.select("h1")) == len(page.select("pre")) == 1
    assert one_line(HOSTILE) in [paragraph.text for paragraph in page.select("p")]


@given(st.lists(st.sampled_from([*"\\`*_[]()<>&|~#!-+=.1 \n\tя", "&lt;", "<b>", "    "])).map("".join))
def test_escaped_text_renders_as_itself(text):
    shown = one_line(text).strip()
    for markdown, selector in ((escape(text), "p"), (table([["h"], [text]], "<"), "td")):
        found = rendered(markdown).select(selector)
        assert "".join(element.text for element in found) == shown
        assert not any(element.find() for element in found)


def test_all_formats_at_once_are_private_and_can_be_written_again(stack):
    journal = stack.run([probe("a", GOOD)]).journal
    for _ in range(2):
        result = report(stack.folder, journal, ".", "--html", "r/a.html", "--junit", "r/a.xml", "--markdown", "r/a.md")
        assert (result.returncode, result.stdout) == (0, "")
    assert [path.stat().st_mode & 0o777 for path in (stack.folder / "r").iterdir()] == [0o600] * 3
    assert len(ElementTree.parse(stack.folder / "r/a.xml").getroot()) == 1


@pytest.mark.parametrize("name", ["run-1.jsonl", "other.log", "link.html", "probes_test.json", "mine.md"])
def test_a_report_replaces_no_file_that_it_did_not_write(stack, name):
    (stack.folder / "mine.md").write_text(f"# Notes\n\nPasted:\n{MARK_COMMENT}\n")
    journal = stack.run([probe("a", GOOD)]).journal
    (stack.folder / "other.log").write_bytes(journal.read_bytes())
    (stack.folder / "link.html").symlink_to(journal)
    before = (stack.folder / name).read_bytes()
    result = report(stack.folder, journal, "--html", "first.html", "--junit", name)
    assert (result.returncode, (stack.folder / name).read_bytes()) == (2, before)
    assert not (stack.folder / "first.html").exists()


def test_bad_input_is_refused_by_name(stack):
    journal = stack.run([probe("a", GOOD)]).journal
    (stack.folder / "empty").mkdir()
    for args, message in [
        ([routing_eval(journal)], "`probes eval --journal FILE`"),
        (["empty"], "empty: holds no journal"),
        (["absent.jsonl"], "absent.jsonl: No such file"),
        (["probes_test.json"], "probes_test.json: line 1"),
        ([journal, "--html", "x", "--junit", "./x"], "same place"),
    ]:
        result = report(stack.folder, *args)
        assert (result.returncode, result.stdout) == (2, "")
        assert message in result.stderr
    assert "left out, since it is a routing eval" in report(stack.folder, ".").stderr


def test_a_pass_on_a_rerun_is_flaky_and_a_known_failure_stays_known_everywhere(stack):
    replies = iter(["плохо", "хорошо", "плохо", "хорошо"])
    stack.reply = lambda text: next(replies)
    first = stack.run([probe("a", GOOD)])
    again = stack.run([probe("a", GOOD)], "--rerun", first.journal)
    assert "a flaky: passed only on a --rerun" in again.stderr
    assert headline(first.journal, again.journal) == headline(again.journal) == "# Failed: 1 flaky"
    assert "fail → flaky" in command("probes", "compare", first.journal, again.journal, cwd=stack.folder).stdout
    known = stack.run([probe("b", GOOD | {"known": {"reply": "old bug"}})], "--repeat", 2)
    assert ("1/2 b known" in known.stderr, "now pass" in known.stderr) == (True, False)
    assert headline(known.journal) == "# Not every probe passed: 1 known"


def test_a_subfolder_of_nights_is_named_when_it_is_left_out(stack):
    nights = stack.folder / "nightly" / "home"
    nights.mkdir(parents=True)
    stack.run([probe("a", GOOD)])
    stack.run([probe("b", GOOD)]).journal.rename(nights / "night-1.jsonl")
    assert "nightly/home: left out, since it is a subfolder" in report(stack.folder, ".").stderr
    both = report(stack.folder, ".", nights)
    assert ("left out" in both.stderr, "| b |" in both.stdout) == (False, True)
