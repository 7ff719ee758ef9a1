"""An eval's page in a real browser, on a phone and on a desktop."""

import pytest

from tests.support.pages import fits_sideways, is_on_screen
from tests.test_eval_scores import HOSTILE, REACH, evaluate, intent, rows


@pytest.mark.parametrize(
    ("options", "code", "headline", "bar"),
    [
        ([], 1, "Missed its bar", "full is 8/10, under the bar of 100.0%"),
        (["--min", "80%"], 0, "Met its bar", "full is 8/10, which meets the bar of 80.0%"),
        (["--min", "80%", "--min", "intent=0.9"], 1, "Missed its bar", "intent is 8/10, under the bar of 90.0%"),
    ],
)
def test_the_first_screen_has_the_bar_and_the_weakest_label(tmp_path, visit, options, code, headline, bar):
    table = rows(intent(7, "act", "act"), intent(1, "note", "note"), intent(2, "note", "act"))
    assert evaluate(tmp_path, table, "--html", "e.html", *options).returncode == code
    page = visit(tmp_path / "e.html")
    assert (page.inner_text("h1"), bar in page.inner_text("#bars")) == (headline, True)
    assert page.inner_text(".weakest") == "intent: note F1 50.0%, 1/3 hits, precision 100.0%"
    assert is_on_screen(page.locator("h1, #bars, .weakest"))


def test_an_eval_that_could_not_measure_a_case_meets_no_bar(tmp_path, visit):
    decisions = [{"id": "c0", "intent": "act"}, {"id": "c1", "error": "timed out"}]
    evaluate(tmp_path, rows(intent(2, "act", "act")), "--min", "0", "--html", "e.html", decisions=decisions)
    assert visit(tmp_path / "e.html").inner_text("h1") == "Not fully measured"


def test_every_table_fits_with_long_texts_and_several_routers(tmp_path, visit):
    table = [("c" * 80, "я" * 300, {"intent": "Hass" * 12}, {"intent": "chat"}), *REACH]
    (tmp_path / "other.jsonl").symlink_to("d.jsonl")
    evaluate(tmp_path, table, "--decisions", "other.jsonl", "--html", "e.html")
    page = visit(tmp_path / "e.html")
    assert "got chat" in page.get_by_label("Misses").first.inner_text()
    assert fits_sideways(page.locator("table:not(.matrix) td"))


def test_it_has_a_confusion_matrix(tmp_path, visit):
    evaluate(tmp_path, [*REACH, ("x", HOSTILE, {"intent": "act"}, {"intent": HOSTILE})], "--html", "e.html")
    page = visit(tmp_path / "e.html")
    matrix = [row.split() for row in page.get_by_label("Confusion: reach").locator("tr").all_inner_texts()]
    assert matrix[0][-3:] == ["hexis", "none", "praxis"]
    assert matrix[1:] == [["hexis", "9", "1", "·"], ["none", "1", "7", "·"], ["praxis", "2", "10", "0"]]
    assert page.locator("img").count() == 0
    assert page.text_content(".evidence strong") == "recorded decisions"


def test_one_routers_error_does_not_hide_that_another_missed_its_bar(tmp_path, visit):
    (tmp_path / "other.jsonl").write_text('{"id": "c0", "error": "timed out"}\n{"id": "c1", "intent": "act"}\n')
    evaluate(tmp_path, rows(intent(2, "act", "note")), "--decisions", "other.jsonl", "--html", "e.html")
    page = visit(tmp_path / "e.html")
    assert page.inner_text("h1") == "Missed its bar, and not fully measured"
    assert page.locator("#bars code").all_inner_texts() == ["probes doctor"]
