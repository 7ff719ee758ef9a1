"""The sandbox as a process, over its real sockets."""

import json
import re
import signal
import socket
import stat
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta, timezone
from http.client import HTTPConnection
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

PROBES = Path(__file__).parent.parent / "probes"
COMMAND = [sys.executable, "-m", "harness.sandbox"]
DAY_QUESTION = r"Сейчас \d\d:\d\d\. В какой день\?"
# The sandbox runs in a zone where it is about noon, so that midnight cannot fall inside a test.
HOURS_EAST = 12 - datetime.now(UTC).hour
TODAY = datetime.now(timezone(timedelta(hours=HOURS_EAST))).date()


class Sandbox:
    def __init__(self, stack, options):
        command = [*COMMAND, "--exit-with-stdin", *map(str, options)]
        self.process = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        )
        self.address = json.loads(self.process.stdout.readline())
        host = self.address["url"].removeprefix("http://")
        self.web = stack.enter_context(closing(HTTPConnection(host, timeout=10)))
        ipc = stack.enter_context(socket.socket(socket.AF_UNIX))
        ipc.settimeout(10)
        ipc.connect(self.address["socket"])
        self.ipc = stack.enter_context(ipc.makefile("rwb"))

    def http(self, method, path, body=None, **headers):
        self.web.request(method, path, body, headers)
        response = self.web.getresponse()
        return response.status, json.loads(response.read())

    def say(self, text):
        status, body = self.http("POST", "/api/chat", json.dumps({"text": text}).encode())
        assert status == 200
        return body["reply"]

    def send_line(self, line):
        self.ipc.write(line + b"\n")
        self.ipc.flush()
        return json.loads(self.ipc.readline())

    def call(self, method, **request):
        return self.send_line(json.dumps({"method": method, **request}).encode())

    def said(self, store):
        return [row for row in self.call(store)["rows"] if row["source"] == "chat"]


@pytest.fixture
def start(monkeypatch):
    monkeypatch.setenv("TZ", f"NOON{-HOURS_EAST:+}")
    with ExitStack() as stack:
        yield lambda *options: Sandbox(stack, ["--poll-every", "0", *options])


@pytest.fixture
def sandbox(start):
    return start()


def test_a_parked_question_follows_every_client_until_cancelled(sandbox):
    assert re.fullmatch(DAY_QUESTION, sandbox.say("напомни выгулять собаку в 18:00"))
    sandbox.web.close()
    assert re.fullmatch(f"Пожалуйста! {DAY_QUESTION}", sandbox.say("спасибо"))
    assert re.search(DAY_QUESTION, sandbox.say("какие планы на завтра?"))
    assert sandbox.call("parked") == {"parked": True}
    assert [sandbox.say("отмена"), sandbox.say("Отмена!")] == ["Отменила.", "Нечего отменять."]
    assert sandbox.call("parked") == {"parked": False}
    assert sandbox.said("reminders") == []


@pytest.mark.parametrize(
    ("turns", "days", "hour"),
    [
        (["Напомни, пожалуйста, ЗАВТРА в 7 вечера Полить фикус."], 1, "19:00"),
        (["напомни Полить фикус через 3 дня в 9"], 3, "09:00"),
        (["напомни Полить фикус в 6:05", "ну давай послезавтра"], 2, "06:05"),
        (["напомни Полить фикус", "сегодня", "23:10"], 0, "23:10"),
        (["напомни Полить фикус в среду в 8:00"], (2 - TODAY.weekday()) % 7 or 7, "08:00"),
        ([f"напомни {TODAY + timedelta(300):%d.%m} в 8:00 Полить фикус"], 300, "08:00"),
        (["напомни Полить фикус в 8:00", "31.02", "завтра"], 1, "08:00"),
    ],
)
def test_reminders_follow_rules(sandbox, turns, days, hour):
    for turn in turns:
        sandbox.say(turn)
    rows = [(row["text"], row["day"], row["time"]) for row in sandbox.said("reminders")]
    assert rows == [("Полить фикус", str(TODAY + timedelta(days)), hour)]


def test_clearing_a_list_waits_for_a_yes(sandbox):
    for answer, left in [("нет", 3), ("отмена", 3), ("да нет", 3), ("да", 0)]:
        assert "Точно удалить?" in sandbox.say("очисти список покупок")
        sandbox.say(answer)
        assert sandbox.call("counts")["shopping"] == left


def test_a_removal_that_names_nothing_known_removes_nothing(sandbox):
    before = sandbox.call("counts")
    for text in ["забудь", "забудь про это", "вычеркни бакутимелол", "удали все заметки про", "да"]:
        sandbox.say(text)
    assert sandbox.call("counts") == before


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("перезагрузи роутер", ("act", "", False, "hexis", "host.reboot", "router")),
        ("перезагрузи контейнер nginx", ("act", "", False, "hexis", "container.restart", "nginx")),
        ("перезагрузи", ("act", "", True, "none", "host.reboot", "")),
        ("перезагрузил роутер", ("fact", "", False, "none", "", "")),
        ("закрепи алерт про диск", ("act", "", False, "praxis", "attention.pin", "disk")),
        ("напомни, где моё пальто", ("query", "recall", False, "none", "", "")),
        ("мой поезд уходит с третьего пути", ("fact", "", False, "none", "", "")),
        ("напомни поесть в 13:00", ("reminder", "", True, "none", "", "")),
    ],
)
def test_route_decides_without_acting_and_chat_agrees(sandbox, text, expected):
    before = sandbox.call("counts")
    decision = sandbox.call("route", text=text)
    assert decision == dict(zip(["intent", "source", "clarify", "reach", "tool", "argv"], expected, strict=True))
    assert (sandbox.call("counts"), sandbox.call("parked")) == (before, {"parked": False})
    _, turn = sandbox.http("POST", "/api/chat", json.dumps({"text": text}).encode())
    assert all(turn[field] == decision[field] for field in ["intent", "source", "reach"])


@pytest.mark.parametrize(
    ("defect", "fixture"), [("no-praxis", "reach"), ("english-tools", "reach"), ("no-recall", "routing")]
)
def test_a_routing_defect_lowers_a_fixtures_score(start, defect, fixture):
    cases = json.loads((PROBES / f"{fixture}.json").read_bytes())["cases"]

    def score(sandbox):
        decisions = [sandbox.call("route", text=case["utterance"]) for case in cases]
        return sum(
            all(case.get(f"want_{field}", value) == value for field, value in decision.items())
            for case, decision in zip(cases, decisions, strict=True)
        )

    assert score(start("--defect", defect)) < score(start()) < len(cases)


def test_feeds(sandbox):
    assert sandbox.http("GET", "/health") == (200, {"status": "ok"})
    assert len(sandbox.http("GET", "/api/v1/tools/attention")[1]["items"]) == 3
    assert sandbox.http("GET", "/api/v1/tools/changes") == (200, {"items": []})
    sandbox.say("закрой алерт про бэкап")
    assert [item["argv"] for item in sandbox.http("GET", "/api/v1/tools/changes")[1]["items"]] == ["backup"]


def test_rows_come_in_pages(sandbox):
    first = sandbox.call("shopping", limit=2, after=None)
    last = sandbox.call("shopping", limit=1, after=first["rows"][-1]["id"])
    assert ([row["id"] for row in first["rows"]], first["more"]) == ([1, 2], True)
    assert ([row["id"] for row in last["rows"]], last["more"]) == ([3], False)


def test_the_poller_keeps_writing_facts(start):
    sandbox = start("--poll-every", "0.01")
    deadline = time.monotonic() + 10
    while sum(row["source"] == "poller" for row in sandbox.call("facts")["rows"]) < 3:
        assert time.monotonic() < deadline
    assert sandbox.say("какая нагрузка сервера?") == "Не знаю."


def test_data_outlives_a_kill_and_ids_are_never_reused(start, tmp_path):
    first = start("--data", tmp_path)
    for text in ["запиши: первая", "запиши: вторая", "удали заметку вторая"]:
        first.say(text)
    first.process.kill()
    first.process.wait()
    second = start("--data", tmp_path, "--socket", first.address["socket"])
    second.say("запиши: третья")
    assert [(row["id"], row["text"]) for row in second.said("notes")] == [(3, "первая"), (5, "третья")]
    second.process.terminate()
    second.process.wait()
    Path(first.address["socket"]).parent.rmdir()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, None])
def test_it_stops_cleanly_with_clients_connected(sandbox, number):
    path = Path(sandbox.address["socket"])
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
    sandbox.say("привет")
    if number:
        sandbox.process.send_signal(number)
    else:
        sandbox.process.stdin.close()
    assert (sandbox.process.wait(10), sandbox.process.stderr.read()) == (0, b"")
    assert not path.parent.exists()


def test_it_refuses_a_place_that_is_taken(sandbox, tmp_path):
    precious = tmp_path / "precious"
    precious.write_text("keep")
    for option, value in [
        ("--port", sandbox.web.port),
        ("--socket", sandbox.address["socket"]),
        ("--socket", precious),
        ("--data", precious),
        ("--defect", "no-such"),
        ("--delay", "-1"),
    ]:
        command = [*COMMAND, "--exit-with-stdin", option, str(value)]
        result = subprocess.run(command, input="", capture_output=True, text=True)
        assert result.returncode == 2
        assert option in result.stderr.splitlines()[-1]
    assert precious.read_text() == "keep"
    assert Path(sandbox.address["socket"]).is_socket()


def test_bad_requests_get_errors_and_it_carries_on(sandbox):
    bodies = [b"", b"{", b"\xff", b"[]", b"{}", b'{"text": 1}', b'{"text": "\\ud800"}', b"[" * 100_000]
    for body in bodies:
        status, response = sandbox.http("POST", "/api/chat", body)
        assert (status, list(response)) == (400, ["error"])
        assert list(sandbox.send_line(body)) == ["error"]
    assert sandbox.http("GET", "/nothing")[0] == 404
    assert sandbox.http("PUT", "/api/chat")[0] == 405
    assert sandbox.http("POST", "/api/chat", **{"Content-Length": "9999999"})[0] == 413
    for request in [{"limit": 0}, {"limit": "5"}, {"after": 10**30}, {"after": True}]:
        assert list(sandbox.call("facts", **request)) == ["error"]
    assert list(sandbox.call("sqlite_sequence")) == list(sandbox.call([])) == ["error"]
    assert sandbox.say("отмена") == "Нечего отменять."


FRAGMENTS = re.split(
    r"\s*\|\s*",
    """напомни | запомни | запиши | забудь | удали все заметки | вычеркни | перенеси | нет, не | а | лучше
    | завтра | в 7 | 29.02 | 31.12.9999 | через 999 недель | да | отмена | включи | свет | что | ? | , | №1
    | отметь задачу | привет | {now} | ' | İ | надо купить | и""",
)


@settings(max_examples=200, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=5), max_size=5))
def test_any_conversation_gets_replies(sandbox, turns):
    assert all(sandbox.say(" ".join(words)) for words in turns)
