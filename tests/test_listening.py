"""Stores of what the assistant says unprompted."""

import json
from contextlib import chdir

import pytest

from harness.base.errors import CallError
from harness.base.waiting import clock
from harness.target.loading import load_target
from harness.target.stack import Stack
from tests.support.cli import command, records, until, write_json
from tests.support.engine import SANDBOX_PORT
from tests.support.stack import probe, run_probes, turn
from tests.support.streams import Pushes, event, websocket_server, write_target

LISTEN = '[stores.pushes]\nlink = "web"\npath = "/events"\nlisten = "event == \'push\'"\n'
OWN = {"match": {"text": {"contains": "{{nonce}}"}}}
SILENT = probe("silent", turn("раз", stores={}))


@pytest.fixture
def pushes(stack):
    return Pushes(stack)


def opened(stack, keys=""):
    return Stack(load_target(stack.target(LISTEN + keys, stores={}, timeout=120)))


def heard(target, before, count):
    after = until(lambda: (now := target.read())["pushes"].size >= before["pushes"].size + count and now, 120)
    return target.changes(before, after)["pushes"].added


@pytest.mark.parametrize(
    ("keys", "bodies", "rows"),
    [
        ("", [{"a": 1}, {"a": 1}, "чай", "1.50"], [{"a": 1}, {"a": 1}, {"text": "чай"}, {"text": "1.50"}]),
        ('row = "body.a"', [{"a": {"b": 1}}, {"a": "чай"}], [{"b": 1}, {"text": "чай"}]),
    ],
)
def test_each_message_that_fits_is_a_row_with_its_arrival(stack, pushes, keys, bodies, rows):
    with opened(stack, keys) as target:
        before, sent_at = target.read(), clock()
        pushes.send(event("не то", "ping"), *(event(body, "push") for body in bodies))
        added = heard(target, before, len(rows))
    assert [row.after for row in added] == rows
    assert len({row.key for row in added}) == len(rows)
    assert all(sent_at <= row.at <= clock() for row in added)


def test_a_reading_and_its_diff_touch_only_what_is_new(stack, pushes):
    with opened(stack) as target:
        first = target.read()
        pushes.send(event("старое", "push") * 100_000)
        assert len(heard(target, first, 100_000)) == 100_000
        before = target.read()
        # Whatever looked at an older row would now raise.
        before["pushes"].log[:] = [None] * 100_000
        pushes.send(event("новое", "push"))
        assert [row.after for row in heard(target, before, 1)] == [{"text": "новое"}]


@pytest.mark.parametrize(
    ("keys", "sent", "said"),
    [
        ('row = "body.txet"', event({"text": "чай"}, "push"), "found nothing"),
        ("", event({"error": "подписка истекла"}), "подписка истекла"),
    ],
)
def test_a_message_that_cannot_be_read_is_not_silence(stack, pushes, keys, sent, said):
    with opened(stack, keys) as target:
        before = target.read()
        pushes.send(sent)
        with pytest.raises(CallError, match=said):
            heard(target, before, 1)


def test_a_lost_stream_is_an_error_and_the_next_probe_listens_anew(stack, pushes):
    def reply(text):
        pushes.drop() if text == "раз" else pushes.send(event(text, "push"))
        return "хорошо"

    stack.reply = reply
    stack.target(LISTEN, stores={}, settle=0.2)
    result = stack.run([SILENT, probe("heard", turn("{{nonce}}", stores={"pushes": OWN}))])
    assert (result.statuses, pushes.subscriptions) == (["error", "pass"], 2), result.stderr
    assert "messages may have been missed" in result.probes["silent"]["reason"]
    assert "left_behind" not in records(result.journal, "end")[0]
    assert command("probes", "cleanup", result.journal, cwd=stack.folder).returncode == 0


@pytest.mark.parametrize("answer", [(b"", 404), (b"<html>", 200), (b"", 302, {"location": "/login"})])
def test_a_stream_that_is_not_there_is_never_an_empty_store(stack, answer):
    stack.routes["/events"] = lambda request: request.answer(*answer)
    stack.target(LISTEN, stores={})
    assert (stack.run([SILENT]).statuses, stack.turns) == (["error"], [])


def test_a_listening_store_takes_no_list_keys_from_every_store(stack, pushes):
    remove = 'remove = { link = "web", path = "/remove", json = "{{key}}" }'
    defaults = f'[every_store]\nlink = "web"\npath = "/stores"\njson = 1\nrows = "body.notes"\nkey = "id"\n{remove}\n'
    file = load_target(stack.target(defaults + '[stores.pushes]\nlisten = "body"', stores={})).file
    assert (file.stores["pushes"].link, file.stores["pushes"].path, file.can_remove) == ("web", "", False)
    assert (file.shape().stores["pushes"].keyed, file.shape().listening) == (True, {"pushes"})


BUS = """
[links.bus]
url = "ws://%s"
[chat]
link = "bus"
json = { say = "{{say}}" }
until = "body.reply"
reply = "body.reply"
[stores.pushes]
link = "bus"
json = { topic = "%s" }
until = "body.type == 'ack'"
ok = "body.granted"
listen = "body.topic == request.topic"
"""


@pytest.mark.parametrize(("topic", "status"), [("reminders", "pass"), ("forbidden", "error")])
def test_a_subscription_is_acknowledged_and_outlives_each_probes_connection(stack, topic, status):
    subscribers = []

    def bus(connection):
        for message in map(json.loads, connection):
            if "topic" in message:
                subscribers.append(connection)
                connection.send(json.dumps({"type": "ack", "granted": message["topic"] == "reminders"}))
            else:
                connection.send('{"reply": "напомню"}')
                stack.later(0.8, subscribers[0].send, json.dumps({"topic": "reminders", "text": message["say"]}))

    step = {"within": 5, "not_before": 0.7, "stores": {"pushes": OWN}}
    with websocket_server(bus, ping_interval=0.1, ping_timeout=1) as host:
        write_target(stack.folder, BUS % (host, topic), 'conversation = "per-probe"')
        result = run_probes(stack.folder, [probe(name, "напомни {{nonce}}", step) for name in "ab"])
    assert result.statuses == [status] * 2, result.stderr
    assert len(subscribers) == 1 or status == "error"


def test_workers_on_one_conversation_do_not_report_each_others_messages(stack, pushes):
    stack.reply = lambda text: pushes.send(event("готово", "push")) or "хорошо"
    stack.target(LISTEN, stores={}, settle=0.2)
    write_json(stack.folder / "probes_x.json", [probe(name, turn("раз", stores={"pushes": 1})) for name in "abcdef"])
    result = command("pytest", "-n", "2", "--probe-target=probes.toml", "--probe-out=j.jsonl", cwd=stack.folder)
    assert (result.returncode, pushes.subscriptions) == (0, 2), result.stdout
    steps = [line for line in records(stack.folder / "j.jsonl") if line["type"] != "probe" and "changes" in line]
    assert [line["type"] for line in steps] == ["turn"] * 6


def test_a_program_that_only_prints_is_heard(tmp_path):
    printer = """["sh", "-c", "while [ ! -e due ]; do sleep 0.02; done; echo пора; cat"]"""
    store = '[stores.pushes]\nlink = "log"\nlisten = "body"'
    path = write_target(tmp_path, f'[links.log]\ncommand = {printer}\nframing = "lines"\n{store}')
    with chdir(tmp_path), Stack(load_target(path)) as target:
        before = target.read()
        (tmp_path / "due").touch()
        assert [row.after for row in heard(target, before, 1)] == [{"text": "пора"}]


def test_pushes_are_heard_from_inside_a_container_beside_the_chat(engine, tmp_path):
    chat = '[chat]\nlink = "web"\npath = "/api/chat"\njson = { text = "{{say}}" }\nreply = "body.reply"\n'
    step = {"within": 10, "not_before": 0.9, "stores": {"pushes": OWN}}
    with engine.sandbox() as container:
        link = f'[links.web]\nurl = "http://127.0.0.1:{SANDBOX_PORT}"\ncontainer = "{container.name}"\n'
        write_target(tmp_path, link + chat + LISTEN)
        result = run_probes(tmp_path, [probe("a", "напомни про чай {{nonce}} через 2 секунды", step)], env=engine.env)
        assert result.statuses == ["pass"], result.stderr
        assert len(container.top()["Processes"]) == 1
