"""The HTML report in a real browser, on a phone and on a desktop."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from harness.probe.definition import VARIED
from harness.reports.pages import prose
from tests.support.cli import command, records
from tests.support.journals import GOOD, HOSTILE, edit, every_status, hostile_run
from tests.support.pages import is_on_screen, place
from tests.support.stack import probe, turn
from tests.test_late_writes import late_twin
from tests.test_worded_replies import judge_by, qualified

BAD = turn("купи ёлку", reply="купила")


@pytest.fixture
def show(visit, tmp_path):
    def open_report(*journals, at="", **options):
        result = command("probes", "report", *journals, "--html", "report.html", cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return visit(tmp_path / "report.html", at, **options)

    return open_report


def listed(page, which=":visible"):
    return page.locator(f".probe{which}").evaluate_all("all => all.map(probe => probe.dataset.id)")


def nights(stack, count, failing, names=("a", "b")):
    """From 1 January 2030. Every probe fails on the nights in `failing`."""
    probes = [probe(name, GOOD) for name in names]
    good = stack.run(probes).journal
    stack.reply = lambda text: stack.add("notes", text) and "всё плохо"
    bad = stack.run(probes).journal
    first = datetime(2030, 1, 1, 3, tzinfo=UTC)
    return [
        with_run(bad if night in failing else good, f"n{night}", started=(first + timedelta(night)).isoformat())
        for night in range(count)
    ]


def with_run(journal, name, **values):
    copy = edit(journal, "run", to=f"{name}.jsonl", **values)
    copy.write_text(copy.read_text().replace(records(journal, "run")[0]["id"], name))
    return copy


def multiplied(journal, count):
    """As if its one probe, `p`, had been there `count` times: `p0`, `p1` and so on."""
    header, *lines = records(journal)
    own = [json.dumps(line) for line in lines if "p" in (line.get("probe"), line.get("id"))]
    header |= {"probes": [header["probes"][0] | {"id": f"p{n}"} for n in range(count)], "selected": None}
    body = [line.replace('"p"', f'"p{n}"').replace("NUMBER", f"no{n}x") for n in range(count) for line in own]
    journal.write_text("\n".join([json.dumps(header), *body, json.dumps(lines[-1]), ""]))
    return journal


def test_failures_come_first_and_the_filter_narrows_them(stack, show):
    page = show(every_status(stack))
    assert listed(page) == ["fails", "breaks", "is-blocked", "is-known", "acts", "has-no-checks", "passes"]
    assert page.locator(".badge.pass").count() == 1
    assert page.locator(".finding.fail").is_visible()
    assert page.locator(".strips circle").count() == 4
    page.fill("#search", "ЕЛКУ купи")
    assert (listed(page), page.inner_text("#shown")) == (["fails"], "1 of 7 shown.")
    page.fill("#search", "")
    page.select_option("#state", "blocked")
    assert listed(page) == ["is-blocked"]


def test_fourteen_failures_are_named_on_the_first_screen_whatever_was_left_behind(stack, show):
    stack.reply = lambda text: stack.add("notes", text) and "нет"
    names = [f"remind-failure-{n}" for n in range(14)]
    journal = stack.run([probe(name, turn("запиши {{nonce}}", reply="да")) for name in names]).journal
    page = show(journal)
    links = page.locator("#troubled a")
    assert (links.all_inner_texts(), is_on_screen(links)) == (names, True)
    page.get_by_text("Left behind").click()
    assert page.locator(".notice code:visible").first.inner_text() == f"probes cleanup {journal}"
    links.last.click()
    assert listed(page, "[open]") == names[-1:]
    assert is_on_screen(page.locator(".probe[open] > summary:focus, .probe[open] .finding"))
    page.go_back()
    page.wait_for_function("scrollY === 0")
    expect(links.last).to_be_focused()
    page.go_forward()
    expect(page.locator(".probe[open] > summary")).to_be_focused()


def test_the_address_holds_the_open_probe_and_the_filter(stack, show):
    page = show(every_status(stack))
    page.click("#probe-passes > summary")
    assert place(page) == "#probe-passes"
    page.reload()
    assert "passes" in listed(page, "[open]")
    page.fill("#search", "привет")
    page.select_option("#state", "pass")
    assert place(page) == "#probe-passes?q=привет&status=pass"
    page.goto("about:blank")
    page.go_back()
    assert (listed(page), page.input_value("#search")) == (["passes"], "привет")

    page.click("#troubled >> text=breaks")
    assert (place(page), len(listed(page))) == ("#probe-breaks", 7)
    page.go_back()
    expect(page.locator("#shown")).to_have_text("1 of 7 shown.")
    page.press("#probe-passes > summary", "Enter")
    assert place(page) == "#?q=привет&status=pass"


def test_an_address_that_fits_nothing_says_so(stack, show):
    page = show(stack.run([probe("a", GOOD)]).journal, at="#run-7%?status=fail")
    assert is_on_screen(page.get_by_role("alert").filter(has_text="#run-7%, which is not on this page"))
    assert page.inner_text("#shown") == "0 of 1 shown."


def test_any_id_has_an_anchor_of_its_own(stack, show):
    names = ["a b", "a.20b", "a%20b", "a#b", "a?q=b", "a+b", "a/b", "\"a'", "ёлка", "Ёлка", "history", "я" * 300]
    journal = stack.run([probe(f"id{n}", BAD) for n in range(len(names))]).journal
    for n, name in enumerate(names):
        journal.write_text(journal.read_text().replace(f'"id{n}"', json.dumps(name)))
    page = show(journal, with_run(journal, "older", started="2020-01-01T03:00:00+00:00"))
    for n, name in enumerate(names):
        page.locator("#troubled a").nth(n).click()
        page.reload()
        assert listed(page, "[open]") == [name]


def test_the_filter_skips_held_checks_and_says_what_it_did_not_search(stack, show):
    stack.reply = lambda text: (text == "запиши" and stack.add("notes", "чай"), "хорошо")[1]
    probes = [probe("writes", turn("запиши", stores={"notes": 1})), probe("stops", BAD, turn("потом", stores={}))]
    page = show(stack.run([*probes, probe("reads", turn("привет", stores={}))]).journal)
    assert "stores.notes" in page.text_content("#probe-reads .held")
    page.fill("#search", "notes")
    assert listed(page) == ["writes"]
    page.fill("#search", "потом")
    assert listed(page) == []
    assert "turns that a probe never reached" in page.get_by_role("status").inner_text()


@pytest.mark.parametrize("padding", [0, 3900])
def test_six_hundred_probes_are_searched_or_the_page_says_which_were_not(stack, show, padding):
    stack.reply = lambda _: "хорошо NUMBER " + "я" * padding
    page = show(multiplied(stack.run([probe("p", GOOD, GOOD)]).journal, 600))
    page.fill("#search", "no599x")
    brief = page.locator(".probe:not(:has(.talk))").count()
    assert (listed(page), brief > 0) == (([], True) if padding else (["p599"], False))
    assert (f"conversations of the last {brief} probes" in page.get_by_role("status").inner_text()) == bool(padding)
    page.fill("#search", "p599")
    assert listed(page) == ["p599"]


def test_a_harmed_row_shows_its_old_value_and_why_the_run_stopped(stack, show):
    stack.add("notes", "было")
    stack.reply = lambda _: stack.stores.update(notes=[{"id": 1, "text": "стало"}]) or "хорошо"
    page = show(stack.run([probe("a", turn("раз", stores={})), probe("b", GOOD)]).journal)
    assert page.locator(".rows code:has(del)").all_inner_texts() == ['text "было" → "стало"']
    reason = records(stack.folder / "run-1.jsonl", "probe")[0]["reason"]
    assert reason.replace("`", "") in page.locator(".talk").first.inner_text()
    assert "The run is incomplete" in page.locator(".notice:visible").first.inner_text()


def test_markup_stays_text(stack, show):
    journal = hostile_run(stack)
    page = show(journal, with_run(journal, "older", started="2020-01-01T03:00:00+00:00"))
    page.locator(".grid td a").first.click()
    for selector in (".reply", "dialog .reply", ".evidence"):
        assert HOSTILE.split("\n")[0] in page.inner_text(selector)
        assert r"\x00\x1b[31m\u202e" in page.inner_text(selector)
    assert page.evaluate("[window.hacked, document.images.length, document.scripts.length]") == [None, 0, 1]


def test_a_year_opens_at_its_last_night_with_dates_and_whole_ids(stack, show):
    name = "a-probe-with-a-very-long-name-that-no-phone-has-room-for"
    page = show(*reversed(nights(stack, 365, {100, 364}, ["a", name])), at="#history")
    assert page.locator("#troubled a").first.inner_text() == "a new"
    row = page.locator(f'tr[data-id="{name}"]')
    classes = row.locator(".cell").evaluate_all("all => all.map(cell => cell.classList[1])")
    assert classes == ["pass"] * 100 + ["fail"] + ["pass"] * 263 + ["fail"]
    assert row.locator("th").inner_text().split() == [name, "363/365", "passed"]
    assert row.locator("th a").evaluate("name => name.scrollWidth <= name.clientWidth")
    day = page.get_by_role("link", name="2030-12-31 03:00 UTC: Failed")
    assert day.inner_text() == "31"
    assert is_on_screen(day.or_(page.get_by_text("Dec 2030")).or_(row.locator(".cell").last))
    assert page.get_attribute("path.median", "d").count("L") == 364


def test_a_cell_opens_the_reports_own_conversation_and_back_closes_it(stack, show):
    page = show(*nights(stack, 60, {40, 59}), at="#history")
    dialog, cell = page.get_by_role("dialog"), page.get_by_role("link", name="b, 2030-03-01 03:00 UTC: fail")
    position = page.evaluate("scrollY")
    cell.click()
    assert place(page) == "#run-n59/b"
    assert dialog.locator(".talk").inner_html() == page.inner_html("#probe-b .talk")
    page.go_back()
    expect(dialog).to_be_hidden()
    page.go_forward()
    dialog.get_by_text("The whole run").click()
    expect(dialog).to_have_accessible_name("Failed: 2 fail")
    dialog.get_by_role("button", name="Close").click()
    page.wait_for_url("**#history")
    expect(dialog).to_be_hidden()
    assert page.evaluate("scrollY") == position


def test_a_link_from_the_grid_outlives_another_night(stack, show):
    journals = nights(stack, 5, {2, 3})
    page = show(*journals[:4])
    page.get_by_role("link", name="b, 2030-01-03").click()
    link = place(page)
    page = show(*journals[1:], at=link)
    assert all(text in page.inner_text("dialog") for text in ("2030-01-03", "n2.jsonl", "всё плохо"))
    page.keyboard.press("Escape")
    page.wait_for_url("**/report.html#")
    page = show(*journals[3:], at=link)
    assert "That run of b is no longer on this page" in page.get_by_role("alert").inner_text()
    page.get_by_role("link", name="Latest result: pass").click()
    assert listed(page, "[open]") == ["b"]


def test_the_grid_is_one_tab_stop_with_arrow_keys(stack, show):
    page = show(*nights(stack, 60, {3, 58}), at="#history")
    focused = page.locator(":focus")
    for key, name in [
        ("Tab", "2030-03-01 03:00 UTC: Passed"),
        ("ArrowDown", "a, 2030-02-28 03:00 UTC: fail"),
        ("ArrowLeft", "a, 2030-01-04 03:00 UTC: fail"),
        ("ArrowDown", "b, 2030-01-04 03:00 UTC: fail"),
        ("Enter", "Close"),
        ("Escape", "b, 2030-01-04 03:00 UTC: fail"),
    ]:
        page.keyboard.press(key)
        expect(focused).to_have_accessible_name(name)
        assert is_on_screen(focused), key
    page.wait_for_url("**#history")
    expect(focused).to_have_accessible_name(name)
    page.keyboard.press("Tab")
    assert page.locator(".grid :focus").count() == 0


def test_a_dialog_that_the_page_opened_with_closes_on_its_cell(stack, show):
    page = show(*nights(stack, 60, {3}, ["a", "б в"]), at="#run-n3/б.20в")
    cell = page.get_by_role("link", name="б в, 2030-01-04 03:00 UTC: fail")
    for _ in ("from a shared link", "after a reload"):
        page.get_by_role("button", name="Close").click()
        expect(cell).to_be_focused()
        assert is_on_screen(cell)
        cell.click()
        page.reload()


def test_a_long_reply_leaves_its_failed_check_on_screen_and_the_filter_says_that_it_was_cut(stack, show):
    stack.reply = lambda _: "слово " * 2000 + "зебра " + "слово " * 2000
    page = show(stack.run([probe("a", BAD)]).journal, at="#probe-a")
    assert is_on_screen(page.locator(".finding.fail"))
    page.fill("#search", "зебра")
    assert (listed(page), "cut from long texts" in page.get_by_role("status").inner_text()) == ([], True)


def test_a_slow_page_leaves_the_focus_where_the_reader_has_put_it(stack, show):
    page = show(*nights(stack, 3, {1}), at="#history")
    page.clock.install(time=0)
    page.clock.pause_at(1000)
    page.reload()
    page.focus("#search")
    page.clock.run_for(1000)
    expect(page.locator("#search")).to_be_focused()

    page.click("nav >> text=Runs")
    page.go_back()
    page.focus("#search")
    page.clock.run_for(1000)
    expect(page.locator("#search")).to_be_focused()


def test_a_history_with_no_room_keeps_the_night_that_a_failure_began(stack, show):
    probes = [probe("p", turn("а" * 1000, reply="хорошо"))]
    good = multiplied(stack.run(probes).journal, 700)
    stack.reply = lambda _: "я" * 4000
    bad = multiplied(stack.run(probes).journal, 700)
    starts = [f"2030-01-{day:02}T03:00:00+00:00" for day in range(1, 31)]
    page = show(*(with_run(bad if n > 27 else good, f"n{n}", started=at) for n, at in enumerate(starts)))
    assert page.get_by_text("The grid leaves out 34 more probes.").is_visible()
    links = page.locator('tr[data-id="p0"] td a')
    assert [link.get_attribute("href") for link in links.all()] == ["#run-n28/p0", "#run-n29"]
    links.last.click()
    assert "no room for 700 conversations of this run" in page.inner_text("dialog")


def test_it_reads_with_no_script(stack, show):
    page = show(*nights(stack, 3, {1}), java_script_enabled=False)
    assert not page.is_visible("#search")
    page.get_by_role("link", name="b, 2030-01-02").click()
    assert page.locator(".sheet:visible .reply").all_inner_texts() == ["всё плохо"]


def test_mixed_evidence_stays_in_view_in_light_and_dark(stack, show):
    live = every_status(stack)
    page = show(live, with_run(live, "other", evidence="scripted", target="sandbox"), at="#probe-passes")
    assert "mixed evidence" in page.title()
    assert "sandbox (scripted)" in page.inner_text(".evidence")
    assert page.locator(".probe .badge.scripted").count() == page.locator(".probe .badge.live").count() == 7
    assert page.locator(".probe[open] .badge.live").count() == page.locator(".probe[open]").count() == 1
    page.click("nav >> text=Runs")
    assert page.evaluate("scrollY") > 700
    assert is_on_screen(page.locator(".evidence"))
    colours = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2


def test_a_revised_verdict_says_that_it_had_passed(stack, show):
    probes = late_twin(stack)
    stack.target(poll=1.5)
    page = show(stack.run(probes).journal)
    assert page.locator(".tag").all_inner_texts() == page.locator("#probe-a .tag").all_inner_texts() == ["revised"]
    late, revised = page.locator("#probe-a .finding").all_inner_texts()
    assert ("stores.notes" in late, "It had passed" in revised) == (True, True)


def test_a_waiting_step_shows_its_push_and_when_it_came(show, tmp_path):
    options = ("--target", "sandbox", "--id", "remind-fires", "--out", "r.jsonl")
    assert command("run-probes", "probes_pushes.json", *options, cwd=tmp_path).returncode == 0
    step = show("r.jsonl", at="#probe-remind-fires").locator(".turn", has_text="waiting step")
    said, waited = records(tmp_path / "r.jsonl", "turn")[:2]
    [push] = waited["changes"]["pushes"]["added"]
    assert f"pushes push, {push['at'] - said['replied_at']:.1f} s after the reply" in step.inner_text()
    assert push["after"]["text"] in step.inner_text()


def test_pass_rates_and_the_judges_opinions_show(stack, show):
    judge_by(stack, qualified(lambda *_: len(stack.turns) != 2))
    page = show(stack.run([probe("a", turn("да", reply={"means": "всё хорошо"}))], "--repeat", 4).journal)
    assert page.locator(".tag").all_inner_texts() == ["3/4 passed", "model-judged"]
    assert page.locator(".attempt").all_inner_texts() == ["Attempt 2 of 4: fail", "Attempt 1 of 4: pass"]
    assert page.locator(".opinion b").all_inner_texts() == ["no", "yes"]
    assert "(model-judged)" in page.inner_text(".finding.fail")


def test_a_kind_of_variation_leads_to_its_probes(stack, show):
    turns = {"a~filler": GOOD, "b~filler": GOOD, "a~polite": BAD, "b~polite": GOOD}
    varied = [probe(name, said, tags=[VARIED]) for name, said in turns.items()]
    page = show(stack.run([*varied, probe("mine~own", GOOD)]).journal)
    kinds = page.locator("#variations a")
    assert [text.split()[:2] for text in kinds.all_inner_texts()] == [["polite", "1/2"], ["filler", "2/2"]]
    kinds.first.click()
    assert listed(page) == ["a~polite", "b~polite"]


def test_a_reload_shows_the_probe_that_was_opened_last(stack, show):
    page = show(multiplied(stack.run([probe("p", *[GOOD] * 4)]).journal, 60))
    for n in range(5):
        page.click(f"#probe-p{n} > summary")
    page.reload()
    page.wait_for_timeout(300)
    assert is_on_screen(page.locator("#probe-p4[open] > summary"))


def test_a_flaky_probe_that_passed_last_is_named_first_with_its_rate(stack, show):
    journals = nights(stack, 11, {1, 3}, ["a"])
    page = show(*journals[:5])
    assert page.inner_text("h1") == "Passed, with warnings: 1 pass"
    assert (page.inner_text("#flaky a"), is_on_screen(page.locator("#flaky"))) == ("a passed 3 of 5 runs", True)
    assert "flaky: passed 3 of 5 runs" in page.text_content("#probe-a > summary")
    page.click("#flaky a")
    page.get_by_role("link", name="Last failure").click()
    assert place(page) == "#run-n3/a"
    markdown = command("probes", "report", *journals[:5], cwd=stack.folder)
    assert (markdown.returncode, "a: passed 3 of 5 runs" in markdown.stdout) == (0, True)
    assert show(*journals).inner_text("h1") == "Passed: 1 pass"


def test_a_green_cell_and_its_link_say_that_the_probe_passed(stack, show):
    page = show(*nights(stack, 3, {0}, ["a", "б.в"]), at="#history")
    earlier, latest = page.locator('tr[data-id="б.в"] .pass').all()
    earlier.click()
    assert (place(page), page.is_visible("dialog")) == ("#run-n1/б.2Eв", True)
    page.reload()
    assert page.inner_text(".sheet-body").startswith("б.в passed in this run. Passing conversations of earlier runs")
    assert page.inner_text("dialog code") == f"probes report {stack.folder / 'n1.jsonl'} --html run.html"
    page.keyboard.press("Escape")
    page.wait_for_url("**#history")
    latest.click()
    assert (listed(page, "[open]"), page.is_visible("dialog")) == (["б.в"], False)
    page.evaluate("location.hash = 'run-n1/other'")
    expect(page.get_by_role("dialog")).to_contain_text("other has no conversation of this run")


def test_a_history_shows_a_month_of_one_run_whole_and_says_that_earlier_runs_are_not_searched(stack, show):
    page = show(*nights(stack, 60, {3}))
    assert page.locator(".months th").last.evaluate("month => month.firstChild.offsetWidth <= month.offsetWidth")
    page.fill("#search", "плохо")
    assert (listed(page), "Nor earlier runs" in page.get_by_role("status").inner_text()) == ([], True)


@pytest.mark.parametrize(
    ("message", "html"),
    [
        ("Raise `settle`, or <b>", "Raise <code>settle</code>, or &lt;b&gt;"),
        ('got "run `ls`": see `probes doctor`', "got &#34;run `ls`&#34;: see <code>probes doctor</code>"),
        ("«`ls`» a`b`c ` \x1b", r"«`ls`» a`b`c ` \x1b"),
        ('cut "at `ls` …', "cut &#34;at `ls` …"),
    ],
)
def test_a_messages_backticks_are_code_and_those_that_it_quotes_stay(message, html):
    assert prose(message) == html
