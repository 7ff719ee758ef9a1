"""The ledger's page in a real browser, on a phone and on a desktop."""

import pytest
from playwright.sync_api import expect

from tests.support.cli import command
from tests.support.pages import is_on_screen, place
from tests.test_ledger import checked
from tests.test_spec import SPEC, ledger

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def show(stack, visit, tmp_path):
    ledger(tmp_path, SPEC.replace("A note is stored.", f"Keeps {HOSTILE} as text."))
    stack.reply = lambda _: f"хорошо {HOSTILE} {'я' * 300}"

    def open_ledger(*journals, at=""):
        if journals:
            command("probes", "score", *journals, "--out", "kept/verdicts.json", cwd=tmp_path)
        result = command("probes", "ledger", "--verdicts", "kept/verdicts.json", "--html", "l.html", cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return visit(tmp_path / "l.html", at)

    return open_ledger


def test_it_leads_from_a_domain_to_the_deciding_conversation(stack, show, tmp_path):
    run = stack.run([checked("good", "day", "note"), checked("wrong", "note", reply="записала")])
    page = show(run.journal)
    assert (page.inner_text("#failed"), "untested" in page.inner_text("#domains")) == ("note", True)
    assert is_on_screen(page.locator("#failed a, #domains a, #domains .dim"))
    page.click("#domains >> text=Notes")
    criterion = page.locator(":focus #criterion-note")
    assert criterion.locator(".badge").text_content() == "fail"
    assert HOSTILE in criterion.inner_text()
    criterion.locator("a").first.click()
    assert all(text in page.inner_text("dialog") for text in ("wrong", "привет", HOSTILE, "записала", "LIVE"))
    assert page.locator("img").count() == 0
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.go_forward()
    page.get_by_role("dialog").get_by_role("link", name="note").click()
    assert is_on_screen(page.locator("#criterion-note:focus"))
    assert (tmp_path / "l.html").stat().st_mode & 0o077 == 0

    run.journal.unlink()
    assert "wrong (no longer in" in show().inner_text("#criterion-note")


def test_a_link_shows_the_same_conversation_after_another_night_or_offers_the_present_evidence(stack, show):
    probes = [checked("first", "day"), checked("second.ё", "note")]
    journals = [stack.run(probes, "--id", "second.ё").journal]
    page = show(*journals)
    page.click("#criterion-note a")
    link, text = place(page), page.inner_text("dialog")
    journals.append(stack.run(probes, "--id", "first").journal)
    assert show(*journals, at=link).inner_text("dialog") == text
    page = show(*journals, stack.run(probes).journal, at=link)
    assert (page.is_visible("dialog"), is_on_screen(page.get_by_role("alert"))) == (False, True)
    assert "That run of second.ё is no longer the evidence" in page.get_by_role("alert").inner_text()
    criterion, evidence = page.get_by_role("alert").get_by_role("link").all()
    assert criterion.inner_text() == "Criterion note: pass"
    evidence.click()
    assert all(text in page.inner_text("dialog") for text in ("second.ё", "run-3.jsonl"))


def test_a_flaky_criterion_shows_its_rate_and_its_last_failure(stack, show):
    journals = []
    for reply in ("давно", "хорошо", "недавно", "хорошо"):
        stack.reply = lambda _, reply=reply: reply
        journals.append(stack.run([checked("coin", "note")]).journal)
    page = show(*journals)
    assert "passed 2 of 4 runs on this build" in page.inner_text("#criterion-note")
    page.click("#criterion-note a.fail")
    assert page.inner_text("dialog .reply") == "недавно"
