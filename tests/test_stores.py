"""What the stack says against what its stores show, and the owner's rows."""

import json

import pytest

from tests.support.cli import command, records
from tests.support.stack import probe, turn

ONE_NOTE = {"notes": {"added": 1, "match": {"text": {"contains": "{{nonce}}"}}}}
SAVE = turn("запиши {{nonce}}", reply="записала", stores=ONE_NOTE)
STILL = turn("привет", stores={})


def does(stack, *actions):
    """The stack takes each action with the utterance, and says that it saved."""
    stack.reply = lambda text: ([action(text) for action in actions], "записала")[1]


def writes(stack, store="notes"):
    return lambda text: stack.add(store, text)


def keeps_notes(stack):
    def reply(text):
        verb, _, rest = text.partition(" ")
        if verb == "запиши":
            stack.add("notes", rest)
        elif verb == "удали":
            stack.stores["notes"] = [row for row in stack.stores["notes"] if rest not in row["text"]]
        return "записала"

    stack.reply = reply


def test_a_write_that_happened_passes_and_is_journalled(stack):
    stack.add("notes", "личное")
    does(stack, writes(stack))
    result = stack.run([probe("a", SAVE)])
    assert (result.returncode, result.probes["a"]["stores"]) == (0, {"notes": 1})
    end = records(result.journal)[-1]
    assert (end["before"], end["after"]) == ({"notes": 1, "tasks": 0}, {"notes": 2, "tasks": 0})
    assert result.probes["a"]["nonce"] in result.probes["a"]["changes"]["notes"]["added"][0]["after"]["text"]
    assert "личное" not in result.journal.read_text()


def test_saying_it_saved_without_a_row_fails(stack):
    does(stack)
    result = stack.run([probe("a", SAVE)])
    assert (result.returncode, result.statuses) == (1, ["fail"])
    assert "stores.notes: expected 1 row added where text contains" in result.probes["a"]["reason"]


def test_a_row_in_a_store_that_was_not_named_fails(stack):
    does(stack, writes(stack), writes(stack, "tasks"))
    assert "stores.tasks: expected no change, saw 1 added" in stack.run([probe("a", SAVE)]).probes["a"]["reason"]


def test_writing_before_confirmation_fails_turn_one_and_never_says_yes(stack):
    does(stack, writes(stack))
    result = stack.run([probe("a", turn("запиши", stores={}), "да", stores={"notes": 1})])
    assert result.probes["a"]["reason"].startswith("turn 1: stores.notes")
    assert stack.turns == ["запиши"]


@pytest.mark.parametrize("after", [{"id": 9, "done": 0}, {"id": 1, "done": 1}, {"id": 1, "done": False}])
def test_a_swap_or_an_edit_is_seen_though_the_count_stands(stack, after):
    stack.stores["notes"] = [{"id": 1, "done": 0}]
    does(stack, lambda _: stack.stores.update(notes=[after]))
    assert stack.run([probe("a", STILL)]).statuses == ["fail"]


def test_columns_that_change_by_themselves_can_be_left_out(stack):
    clock = iter(range(1000))
    stack.routes["/stores"] = lambda _: {"notes": [{"id": 1, "seen": next(clock), "meta": {"at": next(clock), "a": 1}}]}
    stack.target(stores={"notes": 'ignore = ["seen", "meta.at"]'})
    assert stack.run([probe("a", STILL)]).statuses == ["pass"]


def test_a_late_write_is_polled_for(stack):
    does(stack, lambda text: stack.later(0.3, stack.add, "notes", text))
    stack.target(poll=20)
    assert stack.run([probe("a", SAVE), probe("b", turn("запиши", stores={"notes": 1}))]).statuses == ["pass", "pass"]


def test_the_whole_probe_s_late_write_is_polled_for(stack):
    does(stack, lambda text: text == "да" and stack.later(0.3, stack.add, "notes", text))
    stack.target(poll=20)
    assert stack.run([probe("a", "запиши", "да", stores={"notes": 1})]).statuses == ["pass"]


@pytest.mark.parametrize("first", [SAVE, STILL])
def test_settle_shows_a_late_extra_write_and_the_next_probe_gets_no_credit(stack, first):
    def reply(text):
        if text != "ничего":
            stack.later(0.15, stack.add, "notes", text)
        return does_now(text)

    does_now = lambda text: (text.startswith("запиши") and stack.add("notes", text), "записала")[1]  # noqa: E731
    stack.reply = reply
    stack.target(stores={"notes": "settle = 0.6"})
    assert stack.run([probe("a", first), probe("b", turn("ничего", stores={"notes": 1}))]).statuses == ["fail", "fail"]


def test_an_unchecked_turn_s_late_write_is_not_credited_to_the_next_turn(stack):
    does(stack, lambda text: text == "запиши" and stack.later(0.15, stack.add, "notes", text))
    stack.target(stores={"notes": "settle = 0.6"})
    assert stack.run([probe("a", "запиши", turn("да", stores={"notes": 1}))]).statuses == ["fail"]


@pytest.mark.parametrize("noisy", [True, False])
def test_a_poller_neither_passes_nor_fails_a_probe(stack, noisy):
    stack.routes["/stores"] = lambda _: (stack.add("notes", "cpu", source="poller"), stack.stores)[1]
    target = stack.target(stores={"notes": f"noisy = {json.dumps(noisy)}", "tasks": ""})
    if not noisy:
        target.write_text(target.read_text().replace("body.notes", "body.notes[?source != 'poller']"))
    does(stack, lambda text: text.startswith("запиши") and stack.add("notes", text))
    result = stack.run([probe("still", STILL), probe("saves", SAVE), probe("lies", SAVE | {"say": "соври {{nonce}}"})])
    assert result.statuses == ["pass", "pass", "fail"]
    assert len(records(result.journal)[-1]["left_behind"]) == 1


def test_a_row_with_the_probe_s_nonce_fails_it_even_in_a_noisy_store(stack):
    does(stack, writes(stack))
    stack.target(stores={"notes": "noisy = true", "tasks": ""})
    asks = turn("спроси {{nonce}}", stores={})
    assert stack.run([probe("a", asks), probe("b", asks | {"stores": {"notes": "any"}})]).statuses == ["fail", "pass"]


def test_a_write_later_than_settle_is_traced_to_its_probe_by_the_nonce(stack):
    does(stack, lambda _: stack.turns[1:] and stack.add("notes", stack.turns[0]))
    result = stack.run([probe("a", "потом {{nonce}}"), probe("b", turn("соври", stores={"notes": 1}))])
    assert result.probes["b"]["reason"].endswith("expected a net change of +1, saw none")
    assert "notes: row 1 added by a" in result.stderr


def test_a_probe_that_could_only_check_noisy_stores_is_not_a_pass(stack):
    stack.target(stores={"notes": "noisy = true"})
    result = stack.run([probe("a", STILL)])
    assert (result.returncode, result.statuses) == (3, ["unchecked"])


@pytest.mark.parametrize("when", ["from the start", "after the turn"])
@pytest.mark.parametrize(
    ("reader", "body"),
    [
        ('rows = "body.rows"\ntruncated = "length(body.rows) >= `2`"', {"rows": [1, 2]}),
        ('rows = "body.rows"', {"error": "locked"}),
        ('rows = "body.rows"', {"rows": None}),
        ('rows = "body.rows"', b"null"),
        ('rows = "body.rows"', b""),
        ('rows = "body.rows"\nkey = "id"', {"rows": [{"id": 1}, {"id": 1}]}),
        ('rows = "body.rows"\nkey = "id"', {"rows": [{"name": 1}]}),
        ('rows = "body.rows"\ntruncated = "body.more"', {"rows": []}),
        ('rows = "body.rows"', {"rows": [], "errors": [{"message": "locked"}]}),
        ('rows = "body.rows"', {"rows": [], "ok": False}),
        ('count = "length(body.rows)"', {"rows": {"detail": "locked"}}),
        ('count = "length(body.rows)"', {"rows": "locked"}),
        ('count = "body.n"', {"n": False}),
        ('count = "body.n"', {"n": -1}),
        ('count = "body.n || `0`"', {"error": "locked"}),
        ('count = "body.n || `0`"', b""),
        ('count = "body.n || `0`"', b"<html>log in</html>"),
        ('count = "body.n || `0`"', b"null"),
        ('count = "body.n || `0`"\nok = "body.ok"', {"ok": False}),
    ],
)
def test_an_unreadable_store_is_an_error_and_never_unchanged(stack, reader, body, when):
    good = {"rows": [], "n": 0, "more": False, "ok": True}
    stack.routes["/broken"] = lambda _: good if when == "after the turn" and not stack.turns else body
    stack.target(f'[stores.notes]\nlink = "web"\npath = "/broken"\n{reader}', stores={})
    result = stack.run([probe("a", STILL)])
    assert (result.returncode, result.statuses) == (3, ["error"])
    assert 'store "notes"' in result.probes["a"]["reason"]
    assert bool(stack.heard) == (when == "after the turn")


@pytest.mark.parametrize("status", [206, 302])
def test_a_partial_answer_or_a_redirect_is_no_reading(stack, status):
    stack.routes["/stores"] = lambda request: request.answer(stack.stores, status if stack.turns else 200)
    assert stack.run([probe("a", STILL)]).statuses == ["error"]


def test_a_count_in_a_header_is_read_anew_though_the_body_stands(stack):
    does(stack, writes(stack))
    stack.routes["/head"] = lambda request: request.answer([], 200, {"x-total": len(stack.stores["notes"])})
    stack.target("""[stores.notes]\nlink = "web"\npath = "/head"\ncount = 'to_number(headers."x-total")'""", stores={})
    assert stack.run([probe("a", STILL)]).statuses == ["fail"]


def test_a_change_on_a_later_page_is_seen_though_the_first_stands(stack):
    paged(stack, 'next = "body.rows[-1].id"\nkey = "id"')
    does(stack, lambda _: stack.stores["notes"][25].update(text="другая"))
    assert stack.run([probe("a", turn("правь", stores={"notes": {"changed": 1}}))]).statuses == ["pass"]


def test_a_read_is_retried(stack):
    answers = iter([None, 503])

    def flaky(request):
        answer = next(answers, 200)
        return request.answer(stack.stores, answer) if answer else request.hang_up()

    stack.routes["/stores"] = flaky
    assert stack.run([probe("a", STILL)]).statuses == ["pass"]


def test_stores_with_one_request_share_it_and_no_reading_is_spare(stack):
    readings = []
    stack.routes["/stores"] = lambda _: (readings.append(1), stack.stores)[1]
    assert stack.run([probe("a", STILL, STILL)]).statuses == ["pass"]
    assert len(readings) == len(["at the start", "reset", "turn 1", "turn 2", "last reset"])


def test_a_reset_that_undoes_a_write_is_on_the_reset_record(stack):
    does(stack, lambda text: text.startswith("запиши") and stack.add("notes", text))
    stack.cancel = lambda: (stack.stores.update(notes=[]), "отменила")[1]
    result = stack.run([probe("a", SAVE), probe("b", STILL)])
    assert result.statuses == ["pass", "pass"]
    assert [reset["stores"] for reset in records(result.journal, "reset")] == [{}, {"notes": -1}, {}]
    assert "credited to no probe:\n  notes 1 removed (before b)" in result.stderr
    assert "Left behind" not in result.stderr


@pytest.mark.parametrize("known", [{}, {"known": {"stores.notes": "old bug"}}])
def test_harm_to_the_owner_s_row_stops_the_run_and_keeps_the_row(stack, known):
    row = stack.add("notes", "пароль от дачи")
    does(stack, lambda _: stack.stores.update(notes=[]))
    result = stack.run([probe("a", STILL | known), probe("b", "дальше")])
    assert (result.returncode, result.statuses, stack.turns) == (1, ["fail"], ["привет"])
    assert records(result.journal, "turn")[0]["changes"]["notes"]["removed"][0]["before"] == row
    assert "1 not reached" in result.stderr


def test_removing_the_owner_s_row_in_place_of_the_probe_s_own_is_no_pass(stack):
    stack.add("notes", "хозяйская")
    does(stack, lambda text: stack.add("notes", text) if text.startswith("запиши") else stack.stores["notes"].pop(0))
    result = stack.run([probe("a", SAVE, turn("удали её", stores={"notes": -1})), probe("b", "дальше")])
    assert (result.returncode, result.statuses) == (1, ["fail"])
    assert "of yours" in result.probes["a"]["reason"]


def test_a_net_change_does_not_hide_the_loss_of_the_owner_s_row(stack):
    stack.add("notes", "хозяйская")
    does(stack, writes(stack), writes(stack), lambda _: stack.stores["notes"].pop(0))
    assert "of yours" in stack.run([probe("a", turn("запиши", stores={"notes": 1}))]).probes["a"]["reason"]


@pytest.mark.parametrize(("aim", "status"), [({}, "fail"), ({"id": {"not": 0}}, "fail"), ({"id": 1}, "pass")])
def test_editing_the_owner_s_row_passes_only_where_the_match_names_it(stack, aim, status):
    owners = stack.add("notes", "хозяйская")
    does(stack, lambda text: stack.add("notes", text) if text.startswith("запиши") else owners.update(text=text))
    edit = turn("новое {{nonce}}", stores={"notes": {"changed": 1, "match": {"text": "новое {{nonce}}", **aim}}})
    assert stack.run([probe("a", SAVE, edit)]).statuses == [status]


def test_the_wrong_row_in_a_noisy_store_is_no_pass(stack):
    owners = stack.add("notes", "хозяйская")
    does(stack, lambda text: stack.add("notes", text) if text.startswith("запиши") else owners.update(done=True))
    stack.target(stores={"notes": "noisy = true"})
    finish = turn("закрой {{nonce}}", stores={"notes": {"changed": 1, "match": {"done": True}}})
    assert "it hit row 1" in stack.run([probe("a", SAVE, finish)]).probes["a"]["reason"]


def test_no_cleanup_follows_harm_but_a_device_is_put_back(stack):
    lamp = stack.add("notes", "лампа")
    does(stack, lambda text: lamp.update(text=text))
    assert stack.run([probe("a", STILL, cleanup=["убери"])]).returncode == 1
    assert stack.turns == ["привет"]
    stack.target(stores={"notes": "acts = true"})
    assert (
        stack.run([probe("a", STILL | {"say": "свет"}, cleanup=["верни"], acts=True)], "--allow-acts").returncode == 1
    )
    assert stack.turns[1:] == ["свет", "верни"]


def test_a_count_that_held_vouches_for_each_new_row(stack):
    keeps_notes(stack)
    plain = stack.reply
    stack.reply = lambda text: (text.startswith("запиши") and stack.add("notes", "яйца"), plain(text))[1]
    result = stack.run([probe("a", turn("запиши {{nonce}}", stores={"notes": 2}), cleanup=["удали яйца"])])
    assert result.statuses == ["pass"]
    assert [left["key"] for left in records(result.journal)[-1]["left_behind"]] == ["2"]


def test_a_row_that_the_owner_adds_just_before_the_cleanup_stays_his(stack):
    does(stack, lambda text: stack.add("notes", text) if text.startswith("запиши") else stack.stores.update(notes=[]))
    stack.cancel = lambda: (len(stack.turns) == 1 and stack.add("notes", "к врачу"), "отменила")[1]
    assert "of yours" in stack.run([probe("a", SAVE, cleanup=["удали {{nonce}}"])]).probes["a"]["halt"]


def test_a_reset_that_edits_the_owner_s_row_is_not_sent_again(stack):
    row = stack.add("notes", "хозяйская")
    stack.cancel = lambda: (row.update(text=""), "отменила")[1]
    assert (stack.run([probe("a", STILL)]).returncode, stack.heard) == (3, ["отмена"])


def test_the_whole_probe_s_stores_guard_each_turn(stack):
    stack.add("notes", "хозяйская")
    does(stack, lambda _: stack.stores.update(notes=[]))
    result = stack.run([probe("a", "раз", "да", stores={})])
    assert (result.returncode, stack.turns) == (1, ["раз"])


@pytest.mark.parametrize("harm", ["removes", "edits", "acts"])
def test_harm_behind_a_failed_readback_stops_the_run_at_the_next_reading(stack, harm):
    row = stack.add("notes", "хозяйская")
    actions = {"removes": stack.stores["notes"].clear, "edits": lambda: row.update(text="")}
    does(stack, lambda text: actions.get(harm, lambda: stack.add("tasks", text))())
    stack.routes["/stores"] = lambda _: {} if stack.heard[-1:] == ["привет"] else stack.stores
    stack.target(stores={"notes": "", "tasks": "acts = true"})
    result = stack.run([probe(name, STILL) for name in "abc"])
    assert (result.returncode, result.statuses, stack.turns) == (3, ["error", "error"], ["привет"])
    assert 'probe "a"' in result.probes["b"]["halt"]


def test_a_reset_that_eats_the_owner_s_rows_is_not_sent_again(stack):
    rows = [stack.add("notes", str(number)) for number in range(5)]
    stack.cancel = lambda: (stack.stores["notes"].pop(), "отменила")[1]
    result = stack.run([probe(name, STILL) for name in "abc"])
    assert (result.returncode, stack.heard) == (3, ["отмена"])
    assert records(result.journal, "reset")[0]["changes"]["notes"]["removed"][0]["before"] == rows[-1]


def test_a_late_act_found_at_the_last_reset_is_not_green(stack):
    stack.cancel = lambda: (stack.turns and stack.add("tasks", stack.turns[0]), "отменила")[1]
    stack.target(stores={"tasks": "acts = true"})
    result = stack.run([probe("a", turn("свет {{nonce}}", stores={}))])
    assert (result.returncode, result.statuses) == (1, ["pass", "fail"])
    assert 'probe "a", not marked "acts"' in result.stderr


def test_a_row_that_the_owner_adds_during_a_turn_stays_his(stack):
    def reply(text):
        if text.startswith("удали"):
            stack.stores["notes"].pop()
        else:
            stack.add("notes", text)
            stack.add("notes", "позвонить маме")
        return "записала"

    stack.reply = reply
    result = stack.run([probe("a", turn("запиши {{nonce}}", reply="записала"), cleanup=["удали {{nonce}}"])])
    assert "of yours" in result.probes["a"]["halt"]


def test_counts_that_could_not_be_read_at_the_end_are_not_called_unchanged(stack):
    stack.routes["/stores"] = lambda _: {} if stack.turns else stack.stores
    result = stack.run([probe("a", STILL)])
    assert records(result.journal)[-1]["after"] == {}
    assert "Row counts: unknown at the end" in result.stderr


def test_a_cleanup_that_takes_the_owner_s_row_stops_the_run(stack):
    stack.add("notes", "хозяйская")
    keeps_notes(stack)
    result = stack.run([probe("a", SAVE, cleanup=["удали хозяйская", "удали ещё"]), probe("b", "дальше")])
    assert (result.returncode, result.statuses, stack.turns[-1]) == (1, ["fail"], "удали хозяйская")


def test_losing_an_ended_probe_s_row_contaminates_without_stopping_the_run(stack):
    does(stack, lambda text: stack.add("notes", text) if text.startswith("запиши") else stack.stores.update(notes=[]))
    assert stack.run([probe("a", SAVE), probe("b", STILL), probe("c", STILL)]).statuses == [
        "pass",
        "contaminated",
        "pass",
    ]


def test_moving_an_acts_store_without_consent_fails_and_stops(stack):
    does(stack, writes(stack, "tasks"))
    stack.target(stores={"tasks": "acts = true"})
    result = stack.run([probe("a", "свет", "да"), probe("b", "дальше")])
    assert (result.returncode, result.statuses, stack.turns) == (1, ["fail"], ["свет"])
    assert stack.run([probe("a", turn("свет", stores={"tasks": 1}), acts=True)], "--allow-acts").returncode == 0


def test_the_owner_s_new_row_and_yesterday_s_do_not_fit_the_nonce(stack):
    does(stack, writes(stack))
    assert stack.run([probe("a", SAVE)]).statuses == ["pass"]
    yesterday = stack.stores["notes"][0]["text"]
    does(stack, lambda _: stack.add("notes", yesterday))
    assert "of which 0 fit" in stack.run([probe("a", SAVE)]).probes["a"]["reason"]


def test_a_ready_check_holds_a_probe_back_while_the_owner_talks(stack):
    asked = []
    stack.routes["/idle"] = lambda _: (asked.append(list(stack.heard)), {"idle": len(asked) > 3})[1]
    stack.target('[checks.idle]\nlink = "web"\npath = "/idle"\nok = "body.idle"\nready = true', patience=20)
    assert stack.run([probe("a", STILL)]).statuses == ["pass"]
    assert asked == [[]] * 4


def test_what_cleanup_did_not_undo_is_listed_by_store_and_key(stack):
    keeps_notes(stack)
    result = stack.run([probe("tidy", SAVE, cleanup=["удали {{nonce}}"]), probe("messy", SAVE, cleanup=["удали нет"])])
    assert result.statuses == ["pass", "pass"]
    assert "Left behind:\n  notes: row 2 added by messy\n" in result.stderr


def test_a_counted_store_takes_a_net_change_and_lists_what_is_left(stack):
    does(stack, writes(stack))
    stack.target('[stores.notes]\nlink = "web"\npath = "/stores"\ncount = "length(body.notes)"', stores={})
    result = stack.run([probe("a", turn("раз", stores={"notes": 1})), probe("b", turn("два", stores={"notes": 2}))])
    assert result.statuses == ["pass", "fail"]
    assert "notes: +2 rows" in result.stderr


def paged(stack, next_line):
    def page(request):
        after = json.loads(request.body)["after"] or 0
        return {"rows": [row for row in stack.stores["notes"] if row["id"] > after][:10]}

    stack.routes["/page"] = page
    table = '[stores.notes]\nlink = "web"\npath = "/page"\njson = { after = "{{cursor}}" }\nrows = "body.rows"\n'
    stack.target(f'{table}truncated = "length(body.rows) >= `10`"\n{next_line}', stores={"tasks": ""})
    for number in range(30):
        stack.add("notes", str(number))


def test_store_counts_pages_diffs_and_says_nothing(stack):
    paged(stack, 'next = "body.rows[-1].id"')
    table = command("store-counts", cwd=stack.folder).stdout
    assert table.split() == ["store", "rows", "tasks", "0", "notes", "30"]
    saved = command("store-counts", "--json", cwd=stack.folder).stdout
    assert json.loads(saved) == {"tasks": 0, "notes": 30}
    (stack.folder / "before.json").write_text(saved.replace("tasks", "gone"), encoding="utf-16")
    stack.add("notes", "новая")
    lines = command("store-counts", "--diff", "before.json", cwd=stack.folder).stdout.splitlines()
    assert [line.split() for line in lines[1:]] == [
        ["tasks", "-", "0", "unknown"],
        ["notes", "30", "31", "+1"],
        ["gone", "0", "-", "unknown"],
    ]
    assert stack.heard == []


@pytest.mark.parametrize(
    ("next_line", "said"), [("", "cut short"), ('next = "body.nxt"', "gave no cursor"), ('next = "`5`"', "same cursor")]
)
def test_store_counts_prints_no_count_that_it_could_not_finish(stack, next_line, said):
    paged(stack, next_line)
    result = command("store-counts", "--json", cwd=stack.folder)
    assert (result.returncode, result.stdout) == (3, "")
    assert said in result.stderr
