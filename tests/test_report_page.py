"""The HTML report in a real browser, with the network off."""

import pytest

from tests.support.cli import command
from tests.support.journals import GOOD, HOSTILE, edit, every_status, hostile_run
from tests.support.stack import probe, turn


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. Any request that leaves the page, and any script error, fails the test."""
    context, trouble = browser.new_context(offline=True, viewport={"width": 360, "height": 700}), []
    path = tmp_path / "report.html"
    context.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
    context.on("weberror", trouble.append)

    def open_report(*journals):
        result = command("probes", "report", *journals, "--html", path, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        page = context.new_page()
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        return page

    yield open_report
    context.close()
    assert trouble == []


def listed(page):
    return page.locator(".probe:visible").evaluate_all("all => all.map(probe => probe.dataset.id)")


def test_failures_come_first_and_the_filter_narrows_them(stack, show):
    page = show(every_status(stack))
    assert listed(page) == ["fails", "breaks", "is-blocked", "is-known", "acts", "has-no-checks", "passes"]
    assert page.locator(".badge.pass").count() == 1
    assert page.locator(".finding.fail").is_visible()
    assert page.locator(".strips circle").count() == 4
    page.fill("#search", "ЕЛКУ купи")
    assert (listed(page), page.inner_text("#shown")) == (["fails"], "1 of 7 shown")
    page.fill("#search", "")
    page.select_option("#state", "blocked")
    assert listed(page) == ["is-blocked"]


def test_a_harmed_row_shows_its_old_value_and_why_the_run_stopped(stack, show):
    stack.add("notes", "было")
    stack.reply = lambda _: stack.stores.update(notes=[{"id": 1, "text": "стало"}]) or "хорошо"
    page = show(stack.run([probe("a", turn("раз", stores={})), probe("b", GOOD)]).journal)
    assert page.locator(".rows code:has(del)").all_inner_texts() == ['text "было" → "стало"']
    assert "of yours" in page.locator(".talk").first.inner_text()
    assert "The run is incomplete" in page.locator(".notice").first.inner_text()


def test_markup_stays_text(stack, show):
    journal = hostile_run(stack)
    page = show(journal, edit(journal, "run", to="older.jsonl", started="2020-01-01T03:00:00+00:00"))
    page.locator(".row[data-id] a").first.click()
    for selector in (".reply", "dialog pre", ".evidence"):
        assert HOSTILE.split("\n")[0] in page.inner_text(selector)
        assert r"\x00\x1b[31m\u202e" in page.inner_text(selector)
    assert page.evaluate("[window.hacked, document.images.length, document.scripts.length]") == [None, 0, 1]


def test_a_year_opens_at_its_last_night_and_tells_why_an_older_one_failed(stack, show):
    probes = [probe("a", GOOD), probe("b", GOOD)]
    good = stack.run(probes).journal
    stack.reply = lambda _: "всё плохо"
    bad = stack.run(probes).journal
    nights = [
        edit(bad if night == 100 else good, "run", to=f"{night}.jsonl", started=f"{2000 + night}-01-01T03:00:00+00:00")
        for night in range(365)
    ]
    page = show(*reversed(nights))
    assert page.inner_text("h1") == "Passed: 2 pass"
    cells = page.locator('.row[data-id="b"] > :not(span)')
    assert cells.evaluate_all("all => all.map(cell => cell.className)") == ["pass"] * 100 + ["fail"] + ["pass"] * 264
    assert 0 < cells.last.bounding_box()["x"] < 360
    cells.nth(100).click()
    assert "2100-01-01" in page.inner_text("dialog h3")
    assert "< всё плохо" in page.locator("dialog pre").inner_text()
    page.click("dialog button")
    assert not page.is_visible("dialog")
    assert page.get_attribute("path.median", "d").count("L") == 364


def test_mixed_evidence_stays_in_view_in_light_and_dark(stack, show):
    live = every_status(stack)
    page = show(live, edit(live, "run", to="other.jsonl", evidence="scripted", target="sandbox"))
    assert "mixed evidence" in page.title()
    assert "sandbox (scripted)" in page.inner_text(".evidence")
    assert page.locator(".probe .badge.scripted").count() == page.locator(".probe .badge.live").count() == 7
    page.click("nav >> text=Runs")
    assert page.evaluate("scrollY") > 700
    assert 0 <= page.locator(".evidence").bounding_box()["y"] < 20
    colours = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2
