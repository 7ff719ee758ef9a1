"""Cleanup that cannot hurt: `remove`, turns that are left out, and `probes cleanup`."""

import json
from copy import copy

import pytest

from harness.results.notices import filed_notices
from harness.results.run import read_run
from tests.support.cli import command, records, started, until, write_json
from tests.support.stack import REMOVE, probe, turn

SAVE = turn("запиши {{nonce}}", stores={"notes": {"added": 1, "match": {"text": {"contains": "{{nonce}}"}}}})
TIDY = probe("a", SAVE, cleanup=["удали {{nonce}}"])
COUNTED = '[stores.notes]\nlink = "web"\npath = "/stores"\ncount = "length(body.notes)"'


@pytest.fixture
def home(stack):
    """Asked to delete a note that it does not have, it deletes the last one. The owner has one."""

    def reply(text):
        verb, _, rest = text.partition(" ")
        notes = stack.stores["notes"]
        if verb == "запиши" and stack.writes_to:
            stack.add(stack.writes_to, rest)
        elif verb == "удали":
            notes.remove(next((row for row in notes if rest in row["text"]), notes[-1]))
        if verb == stack.hangs_at:
            stack.over.wait()
        return "хорошо"

    stack.reply, stack.writes_to, stack.hangs_at = reply, "notes", None
    stack.add("notes", "хозяйская")
    return stack


def notes(home):
    return [row["text"] for row in home.stores["notes"]]


@pytest.mark.parametrize("writes_to", [None, "tasks"])
@pytest.mark.parametrize("counted", [True, False])
def test_with_nothing_to_undo_no_cleanup_and_no_reset_for_it_is_said(home, writes_to, counted):
    home.writes_to = writes_to
    home.target(*[COUNTED] * counted, stores={"tasks": ""} if counted else None)
    result = home.run([probe("a", turn("запиши {{nonce}}", stores={"notes": 1}), cleanup=["удали {{nonce}}"])])
    assert (result.statuses, notes(home), len(home.heard)) == (["fail"], ["хозяйская"], 3)
    assert result.probes["a"]["left_out"] == [f"удали {result.probes['a']['nonce']}"]
    assert ("tasks: row 2 added by a" in result.stderr) == bool(writes_to)


def test_a_row_of_the_owner_s_that_makes_the_count_is_not_deleted_by_the_nonce(home):
    plain = home.reply
    home.reply = lambda text: home.add("notes", "к врачу") and "хорошо" if "запиши" in text else plain(text)
    result = home.run([probe("a", turn(SAVE["say"], stores={"notes": 1}), cleanup=["удали {{nonce}}"])])
    assert (notes(home), len(result.probes["a"]["left_out"])) == (["хозяйская", "к врачу"], 1)
    assert "notes: row 2 appeared during a" in result.stderr


def test_a_slow_delete_of_the_wrong_row_is_seen_before_the_run_ends_and_is_not_said_again(home):
    plain, later = home.reply, []
    home.reply = lambda text: later.append(text) or "хорошо" if "удали" in text else plain(text)
    home.cancel = lambda: (later and home.later(0.5, plain, later.pop()[:6] + "хозяйская"), "отменила")[1]
    home.target(poll=10)
    result = home.run([TIDY])
    home.target()
    until(lambda: "хозяйская" not in notes(home))
    assert (result.returncode, result.statuses) == (3, ["pass", "error"])
    assert "notes: your row 1 was removed between probes" in result.stderr
    assert ("held back" in cleanup(home, result.journal).stderr, len(home.turns)) == (True, 2)


def test_a_delete_that_lands_after_the_last_reset_is_timed_from_its_turn(home):
    plain = home.reply
    home.reply = lambda text: "хорошо" if "удали" in text else plain(text)
    readings = []

    def read(_):
        readings.extend([True] * (len(home.turns) == 2 and home.heard[-1] == "отмена"))
        return home.stores if len(readings) < 2 else home.stores | {"notes": home.stores["notes"][:1]}

    home.routes["/stores"] = read
    home.target(settle=0.5, poll=30)
    result = home.run([TIDY])
    assert (result.returncode, "Left behind" in result.stderr) == (0, False)
    assert records(result.journal, "reset")[-1]["lag"] >= 0.5


def test_a_capture_from_a_row_that_never_came_leaves_nothing_to_undo(home):
    home.writes_to = None
    save = turn("запиши {{nonce}}", capture={"text": {"store": "notes", "column": "text"}}, reply="{{text}}")
    result = home.run([probe("a", save, cleanup=["удали {{nonce}}"])])
    assert (result.statuses, notes(home)) == (["fail"], ["хозяйская"])


@pytest.mark.parametrize("writes_to", [None, "notes"])
def test_a_test_in_python_that_fails_before_it_reads_the_stores_undoes_only_what_it_wrote(home, writes_to):
    home.writes_to = writes_to
    (home.folder / "test_own.py").write_text(
        "def test_a(assistant):\n"
        "    assistant.cleanup(f'удали {assistant.nonce}')\n"
        "    assert assistant.say(f'запиши {assistant.nonce}').text == 'записала'\n"
        "    assert assistant.changes()\n"
    )
    ran = command("pytest", "--probe-target", home.target(), cwd=home.folder)
    assert (ran.returncode, notes(home), len(home.turns)) == (1, ["хозяйская"], 1 + bool(writes_to))


def test_a_second_cleanup_turn_is_left_out_once_the_rows_are_gone(home):
    result = home.run([TIDY | {"cleanup": ["удали {{nonce}}"] * 2 + [turn("стоп {{nonce}}", always=True)]}])
    assert (result.statuses, notes(home)) == (["pass"], ["хозяйская"])
    assert [text.split()[0] for text in home.turns] == ["запиши", "удали", "стоп"]


def test_a_reset_that_undoes_the_write_leaves_nothing_to_undo(home):
    home.cancel = lambda: (len(home.stores["notes"]) > 1 and home.stores["notes"].pop(), "отменила")[1]
    assert (home.run([TIDY]).statuses, notes(home), len(home.turns)) == (["pass"], ["хозяйская"], 1)


def test_a_cleanup_that_lags_is_watched_until_it_lands(home):
    plain = home.reply
    home.reply = lambda text: (home.later(0.2, plain, text), "хорошо")[1] if "удали" in text else plain(text)
    home.target(settle=1.5)
    result = home.run([TIDY | {"cleanup": ["удали {{nonce}}"] * 2}])
    assert (result.statuses, notes(home), len(home.turns)) == (["pass"], ["хозяйская"], 2)


@pytest.mark.parametrize("checks_stores", [True, False])
def test_remove_deletes_the_probe_s_rows_by_a_typed_key_and_nothing_more_is_said(home, checks_stores):
    home.target(stores={"notes": REMOVE})
    turns = [SAVE if checks_stores else turn(SAVE["say"], reply="хорошо")] * 2
    result = home.run([probe("a", *turns, cleanup=["удали {{nonce}}"])])
    assert (result.statuses, notes(home), len(home.heard)) == (["pass"], ["хозяйская"], 4)
    assert [(line["store"], line["key"]) for line in records(result.journal, "remove")] == [
        ("notes", "2"),
        ("notes", "3"),
    ]


def test_a_remove_that_is_slower_than_settle_is_not_followed_by_a_second_delete(home):
    plain = home.routes["/remove"]
    home.routes["/remove"] = lambda request: (home.later(0.3, plain, copy(request)), {})[1]
    home.target(stores={"notes": REMOVE})
    assert (home.run([TIDY]).statuses, len(home.turns)) == (["pass"], 1)


@pytest.mark.parametrize("counted", [True, False])
def test_a_cleanup_that_is_slower_than_settle_is_neither_repeated_nor_blamed_on_the_next(home, counted):
    plain = home.reply
    home.reply = lambda text: (home.later(0.3, plain, text), "хорошо")[1] if "удали" in text else plain(text)
    home.target(*[COUNTED] * counted, stores={} if counted else None, poll=5)
    first = probe("a", turn(SAVE["say"], stores={"notes": 1}), cleanup=["удали {{nonce}}"] * (2 - counted))
    result = home.run([first, probe("b", turn("привет", wait=0.5, stores={}))])
    assert (result.statuses, notes(home)) == (["pass", "pass"], ["хозяйская"])


def test_after_a_failed_reading_a_delete_on_its_way_is_waited_for(home):
    plain, broken = home.reply, [True]
    home.reply = lambda text: (home.later(0.3, plain, text), "хорошо")[1] if "удали" in text else plain(text)
    home.routes["/stores"] = lambda _: {} if len(home.turns) == 2 and broken and broken.pop() else home.stores
    home.target(poll=2)
    result = home.run([probe("a", SAVE, turn("удали {{nonce}}", stores={"notes": -1}), cleanup=["удали {{nonce}}"])])
    assert (result.statuses, len(home.turns), notes(home)) == (["error"], 2, ["хозяйская"])


def test_remove_spares_an_older_row_that_gained_the_nonce(home):
    home.reply = lambda text: (home.stores["notes"][0].update(text=text), "хорошо")[1]
    home.target(stores={"notes": REMOVE})
    result = home.run([probe("a", turn("допиши {{nonce}}", stores={"notes": {"changed": 1}}))])
    assert (result.statuses, len(notes(home))) == (["pass"], 1)
    assert (cleanup(home, result.journal).returncode, len(notes(home))) == (0, 1)


def test_remove_is_not_made_after_harm(home):
    home.reply = lambda text: (home.stores["notes"].clear(), home.add("notes", text), "хорошо")[2]
    home.target(stores={"notes": REMOVE})
    result = home.run([TIDY])
    assert (result.returncode, records(result.journal, "remove"), len(notes(home))) == (1, [], 1)
    assert "No cleanup puts your rows back" in command("probes", "cleanup", result.journal, cwd=home.folder).stderr


def test_a_remove_that_takes_another_row_is_harm_and_is_not_made_again(home):
    home.routes["/remove"] = lambda _: (home.stores["notes"].pop(0), {})[1]
    home.target(stores={"notes": REMOVE})
    result = home.run([probe("a", SAVE, SAVE), probe("b", SAVE)])
    assert (result.statuses, len(records(result.journal, "remove"))) == (["fail"], 1)
    assert "of yours" in result.probes["a"]["halt"]


def test_when_remove_fails_the_cleanup_turn_follows(home):
    home.routes["/remove"] = lambda request: request.answer({}, 404)
    home.target(stores={"notes": REMOVE})
    result = home.run([TIDY])
    assert (result.returncode, notes(home)) == (0, ["хозяйская"])
    assert "A `remove` call failed:\n  notes, row 2:" in result.stderr


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ('remove = { link = "web", path = "/remove" }', "stores.notes.remove: the request never uses {{key}}"),
        ('remove = { link = "wep", path = "/{{key}}" }', 'Did you mean "web"?'),
        ("remove = true", "`remove` is a call"),
        ("background = \"status == 'fired'\"", "`before` and `after`"),
        ('background = "after.status = 1"', "background: `after.status = 1` is not JMESPath"),
        ('[every_store]\nkeys = "id"', 'every_store: unknown key "keys"'),
        ('[stores.more]\nrows = "body"', 'stores.more: the key "link" is missing'),
    ],
)
def test_a_bad_store_is_refused(home, lines, said):
    home.target(stores={"notes": lines})
    result = home.run([TIDY])
    assert (result.returncode, home.heard) == (2, [])
    assert said in result.stderr


def test_every_store_gives_defaults_that_a_store_can_replace(home):
    defaults = f'[every_store]\nlink = "web"\npath = "/stores"\nrows = "body.{{{{store}}}}"\nkey = "id"\n{REMOVE}\n'
    home.target(defaults + '[stores.notes]\n[stores.tasks]\ncount = "length(body.tasks)"', stores={})
    result = home.run([TIDY])
    assert (result.statuses, notes(home), len(home.turns)) == (["pass"], ["хозяйская"], 1)
    assert records(result.journal)[0]["shape"]["stores"] == {"notes": {"keyed": True}, "tasks": {}}
    assert command("probes", "doctor", "--watch", 0, cwd=home.folder).returncode == 0


def killed(home, *command_line):
    """Killed while the first turn is under way, after its write."""
    home.hangs_at = "запиши"
    write_json(home.folder / "p.json", [TIDY | {"cleanup": ["удали {{nonce}}", "да"]}])
    with started(*command_line, cwd=home.folder) as run:
        until(lambda: home.turns and not run.poll())
        until(lambda: len(notes(home)) > 1 or "(" in notes(home)[0] or not home.writes_to)
        run.kill()
    home.hangs_at = None
    return home.folder / "j.jsonl"


def cleanup(home, journal, *args):
    result = command("probes", "cleanup", journal, *args, cwd=home.folder)
    assert "Traceback" not in result.stderr, result.stderr
    return result


RUN = ("run-probes", "p.json", "--out", "j.jsonl")


@pytest.mark.parametrize("remove", [REMOVE, ""])
def test_probes_cleanup_takes_away_what_a_killed_run_left(home, remove):
    home.target(stores={"notes": remove})
    journal = killed(home, *RUN)
    home.add("notes", "к врачу")
    heard = len(home.heard)
    dry = cleanup(home, journal, "--dry-run")
    assert (dry.returncode, len(notes(home)), len(home.heard)) == (1, 3, heard)
    assert records(journal, "begin")[0]["nonce"] in dry.stderr
    assert (cleanup(home, journal).returncode, notes(home)) == (0, ["хозяйская", "к врачу"])
    assert [text.split()[0] for text in home.heard[heard:]] == ([] if remove else ["отмена", "удали", "отмена"])
    heard = len(home.heard)
    assert (cleanup(home, journal).returncode, len(home.heard)) == (0, heard)


def test_probes_cleanup_repeats_no_delete_that_a_killed_run_did_not_see_land(home):
    plain = home.reply
    home.reply = lambda text: "хорошо" if "удали" in text else plain(text)
    home.target(settle=2)
    write_json(home.folder / "p.json", [TIDY])
    with started(*RUN, cwd=home.folder) as run:
        until(lambda: len(home.turns) == 2)
        run.kill()
    home.target()
    assert ("held back" in cleanup(home, "j.jsonl").stderr, len(home.turns)) == (True, 2)


def test_probes_cleanup_does_not_repeat_the_harm_that_it_did_itself(home):
    home.target()
    journal = killed(home, *RUN)
    home.add("notes", "к врачу")
    home.reply = lambda _: (home.stores["notes"].pop(0), "хорошо")[1]
    assert "of yours" in cleanup(home, journal).stderr
    assert ("held back" in cleanup(home, journal).stderr, len(notes(home))) == (True, 2)


def test_probes_cleanup_says_that_a_probe_expected_no_row(home):
    journal = home.run([probe("a", turn(SAVE["say"], stores={}), cleanup=["удали {{nonce}}"])]).journal
    assert "since it expected no new row there" in cleanup(home, journal).stderr


def test_probes_cleanup_waits_for_a_write_that_was_in_flight(home):
    home.writes_to = None
    home.target(stores={"notes": REMOVE}, poll=4)
    journal = killed(home, *RUN)
    home.later(1.5, home.add, "notes", home.turns[0])
    assert (cleanup(home, journal).returncode, notes(home)) == (0, ["хозяйская"])
    assert len(records(next(home.folder.glob("out/cleanup-*")), "remove")) == 1


def test_probes_cleanup_spares_an_older_row_that_gained_the_nonce_unseen(home):
    home.reply = lambda text: (home.stores["notes"][0].update(text=f"хозяйская ({text})"), home.over.wait())
    home.target(stores={"notes": REMOVE})
    assert (cleanup(home, killed(home, *RUN)).returncode, len(notes(home))) == (0, 1)


def test_probes_cleanup_says_when_a_row_stays_or_cannot_be_searched_for(home):
    stays = cleanup(home, home.run([probe("a", SAVE)]).journal)
    assert (stays.returncode, "1 row left" in stays.stderr) == (1, True)
    assert "the store has no `remove`" in stays.stderr
    home.target(COUNTED, stores={})
    blind = cleanup(home, home.run([probe("a", turn("запиши {{nonce}}", stores={"notes": 1}))]).journal)
    assert (blind.returncode, "No rows to search in notes" in blind.stderr) == (3, True)


@pytest.mark.parametrize(
    ("status", "reason"), [(202, "`remove` call was accepted, but the row stayed"), (404, "`remove` call failed")]
)
def test_a_remove_call_that_deletes_nothing_is_named(home, status, reason):
    home.routes["/remove"] = lambda request: request.answer({}, status)
    home.target(stores={"notes": REMOVE})
    result = home.run([probe("a", SAVE)])
    for text in (result.stderr, cleanup(home, result.journal).stderr):
        assert (reason in text, "accepted" in text, "has no `remove`" in text) == (True, status == 202, False)


@pytest.mark.parametrize(
    ("turns", "reason"),
    [
        (["забудь {{nonce}}"], "a cleanup turn was said, but the row stayed"),
        (["забудь последнюю"], "aimed by the nonce alone"),
        (["забудь {{nonce}}", "сотри {{nonce}}"], "were left out"),
    ],
)
def test_probes_cleanup_says_why_the_cleanup_turns_did_not_help(home, turns, reason):
    assert reason in cleanup(home, home.run([probe("a", SAVE, cleanup=turns)]).journal).stderr


def test_a_lost_row_is_named_as_the_owner_s_and_equal_counts_do_not_reassure(home):
    result = home.run([probe("a", SAVE, cleanup=["удали хозяйская"])])
    assert "Your rows were removed or changed:\n  notes: your row 1 was removed during a\n" in result.stderr
    assert "Left behind:\n  notes: row 2 added by a\n  →" in result.stderr
    assert "as before the run" not in result.stderr
    assert "its cleanup turns are held back" in cleanup(home, result.journal).stderr
    filed = filed_notices(read_run(result.journal))
    assert (list(filed), len(filed["Left behind"].items)) == (["The run is incomplete", "Left behind"], 2)


def test_probes_cleanup_refuses_another_target_s_journal(home):
    journal = home.run([probe("a", SAVE)]).journal
    home.target(name="other.toml", stores={"notes": REMOVE})
    assert (cleanup(home, journal, "--target", "other").returncode, len(notes(home))) == (2, 2)


def test_nightly_cleans_up_after_a_night_that_was_killed(home):
    home.target(stores={"notes": REMOVE})
    killed(home, "probes", "nightly", "p.json")
    home.stop()
    assert command("probes", "nightly", "p.json", "--wait-ready", 0, cwd=home.folder).returncode == 3
    home.start()
    result = command("probes", "nightly", "p.json", cwd=home.folder)
    assert (result.returncode, notes(home)) == (0, ["хозяйская"]), result.stderr


def test_a_test_in_python_cleans_up_only_what_it_wrote(home):
    source = """
import pytest

@pytest.mark.parametrize("verb", ["запиши", "спроси"])
def test_note(assistant, verb):
    assistant.cleanup(f"удали {assistant.nonce}")
    assistant.say(f"{verb} {assistant.nonce}")
    assert assistant.changes()["notes"].added
"""
    (home.folder / "test_own.py").write_text(source)
    home.target()
    command("pytest", "--probe-target=probes.toml", "--probe-out=j.jsonl", cwd=home.folder)
    assert [line["status"] for line in records(home.folder / "j.jsonl", "probe")] == ["pass", "fail"]
    assert notes(home) == ["хозяйская"]
    assert "удали {{nonce}}" in json.dumps(records(home.folder / "j.jsonl", "begin"), ensure_ascii=False)
