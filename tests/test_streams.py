"""Answers that come as messages, on real sockets."""

import json
import re
import ssl
import subprocess
import sys
import sysconfig
import time
from contextlib import ExitStack

import pytest

from harness.target.expressions import evaluate
from harness.target.loading import load_target
from tests.support.cli import ROOT, command, records
from tests.support.docs import blocks
from tests.support.engine import python_inside
from tests.support.nginx import certify
from tests.support.stack import probe, run_probes, turn
from tests.support.streams import event, stream, websocket_server, write_target
from tests.test_links import proxy  # noqa: F401

WIRES = ["sse", "ndjson", "ws", "socket-lines", "socket-length", "held"]
TALKER = "tests/support/talker.py"
CHAT = """
[chat]
link = "main"
json = { id = "{{seq}}", text = "{{say}}" }
until = "body.id == request.id && body.done"
reply = "join('', messages[?body.id == request.id].body.word)"
"""


def link_to(wire, port, socket, argv):
    if wire == "held":
        return f'[links.main]\ncommand = {json.dumps([*argv, wire])}\nframing = "lines"\n'
    if wire.startswith("socket"):
        return f'[links.main]\nsocket = "{socket}"\nframing = "{wire.removeprefix("socket-")}"\n'
    return f'[links.main]\nurl = "{"ws" if wire == "ws" else "http"}://127.0.0.1:{port}"\n'


def echo(text):
    return turn(text, reply={"exact": text + " "})


def assert_streams(folder, link, env=None):
    write_target(folder, link + CHAT)
    probes = [
        probe("whole", echo("столица Франции — Париж"), echo("ещё раз"), turn("много", reply="я я")),
        probe("across messages", turn("это Париж", reply={"not": "это Париж"})),
        probe("cut", turn("оборви", reply="оборви")),
        probe("endless", turn("без конца", reply="ещё")),
        probe("after", echo("раз")),
    ]
    result = run_probes(folder, probes, env=env)
    assert result.statuses == ["pass", "fail", "error", "error", "pass"], result.stderr
    assert "limit of 100,000 messages" in result.probes["endless"]["reason"]
    turns = records(result.journal, "turn")
    assert turns[2]["reply"] == "я " * 10_000
    assert 0 < turns[2]["first_ms"] < turns[2]["ms"]

    write_target(folder, link + CHAT + "timeout = 2")
    result = run_probes(folder, [probe("drip", turn("по капле", reply="кап"))], env=env, journal="drip.jsonl")
    assert "no whole answer in 2 s. It sent" in result.probes["drip"]["reason"]


@pytest.mark.parametrize("wire", WIRES)
def test_each_wire_carries_a_streamed_reply(tmp_path, wire):
    argv, port = [sys.executable, "-X", str(tmp_path), str(ROOT / TALKER)], 0
    with ExitStack() as running:
        if wire != "held":
            server = running.enter_context(subprocess.Popen([*argv, wire, "s"], cwd=tmp_path, stdout=subprocess.PIPE))
            running.callback(server.kill)
            port = int(server.stdout.readline())
        assert_streams(tmp_path, link_to(wire, port, "s", argv))


@pytest.mark.parametrize("wire", WIRES)
def test_each_wire_streams_from_inside_a_container(engine, tmp_path, wire):
    talker, libraries = f"/hidden/project/{TALKER}", {sysconfig.get_path("purelib"): "/hidden/libraries"}
    start = f"import runpy, sys; sys.path.append('/hidden/libraries'); runpy.run_path('{talker}', run_name='__main__')"
    serving = engine.python("-c", start, wire, "/tmp/s", mounts=libraries)
    with engine.container("sleep", "600") if wire == "held" else serving as container:
        port = 0 if wire == "held" else int(container.logs(stderr=False))
        link = link_to(wire, port, "/tmp/s", [python_inside(), talker])
        assert_streams(tmp_path, f'{link}container = "{container.name}"\n', engine.env)


def streaming_chat(stack, keys, *events):
    stack.routes["/chat"] = lambda request: stream(request, *events)
    chat = '[chat]\nlink = "web"\npath = "/chat"\njson = { text = "{{say}}" }\n'
    reply = "reply = \"join('', messages[].body.word)\"\n"
    write_target(stack.folder, f'[links.web]\nurl = "{stack.url}"\n{chat}{reply}{keys}')
    return stack.run([probe("a", turn("раз", reply="да"))], "--no-reset").probes["a"]


YES, DONE, FAULT = event({"word": "да"}), event("[DONE]"), event({"error": "перегрев"})
UNTIL = "until = \"body == '[DONE]'\"\n"


@pytest.mark.parametrize(
    ("keys", "events", "problem"),
    [
        (UNTIL, [YES, DONE], ""),
        ("quiet = 30", [YES], ""),
        ("quiet = 30", [YES, b"data: {"], "ended before it fell quiet"),
        ("", [YES, DONE], "Give the call an `until`"),
        (UNTIL, [YES, FAULT], "ended before `body == '[DONE]'` was true. It sent 2 messages, the last: {\"error\""),
        (UNTIL, [YES, FAULT, DONE], '"error": "перегрев"'),
        (UNTIL, [YES, event("перегрев", "error"), DONE], 'the event "error"'),
        (UNTIL + "ok = \"body == '[DONE]'\"", [YES, FAULT, DONE], "an `ok` that names that key"),
        (UNTIL + 'ok = "length(messages) > `1`"', [YES, FAULT, DONE], "an `ok` that names that key"),
        (UNTIL + 'ok = "length(messages[?body.error]) < `2`"', [YES, FAULT, DONE], ""),
        ("until = \"event == 'end'\"\nok = \"body == 'good'\"", [YES, event("bad", "end")], "is false"),
        (
            UNTIL,
            [event({"wrd": "да"}), DONE],
            "found nothing for join() to work on. The response is a stream of 2 messages",
        ),
    ],
)
def test_a_failure_inside_http_200_is_an_error(stack, keys, events, problem):
    verdict = streaming_chat(stack, keys, *events)
    assert (verdict["status"], problem in verdict["reason"]) == ("error" if problem else "pass", True), verdict


def test_a_stream_of_comments_ends_at_the_size_limit(stack):
    def flood(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        while True:
            request.wfile.write(b": still here\n\n" * 5000)

    stack.routes["/chat"] = flood
    stack.target(UNTIL, stores={}, timeout=60)
    assert "limit of 32 MiB" in stack.run([probe("a", "раз")], "--no-reset").probes["a"]["reason"]


def ws_target(folder, host, keys='until = "body.reply"', *, link="", scheme="ws", top=""):
    chat = f'[chat]\nlink = "ws"\njson = {{ text = "{{{{say}}}}" }}\nreply = "messages[].body.reply"\n{keys}'
    write_target(folder, f'[links.ws]\nurl = "{scheme}://{host}"\n{link}\n{chat}', top)


def parrot(connection):
    for message in connection:
        connection.send(json.dumps({"reply": json.loads(message)["text"]}))


def test_pings_are_answered_while_the_runner_sleeps(tmp_path):
    connections = []
    with websocket_server(lambda c: (connections.append(c), parrot(c)), ping_interval=0.1, ping_timeout=1) as host:
        ws_target(tmp_path, host)
        result = run_probes(tmp_path, [probe("a", turn("раз", wait=2.5), turn("два", reply="два"))])
    assert (result.statuses, len(connections)) == (["pass"], 1), result.stderr


def test_what_came_before_the_request_is_no_part_of_its_answer(tmp_path):
    def chatter(connection):
        for message in connection:
            connection.send(json.dumps({"reply": json.loads(message)["text"]}))
            connection.send(json.dumps({"reply": "вдогонку"}))

    with websocket_server(chatter) as host:
        ws_target(tmp_path, host)
        turns = [turn(text, reply={"exact": text}, wait=0.3) for text in ("раз", "два")]
        assert run_probes(tmp_path, [probe("a", *turns)], "--no-reset").statuses == ["pass"]


def test_quiet_ends_a_call_and_silence_is_a_timeout(tmp_path):
    def in_parts(connection):
        for message in connection:
            for word in json.loads(message)["text"].removeprefix("молчи").split():
                connection.send(json.dumps({"reply": word}))
                time.sleep(0.05)

    with websocket_server(in_parts) as host:
        ws_target(tmp_path, host, "quiet = 1\ntimeout = 2.5")
        probes = [probe("a", turn("раз два три", reply={"exact": "раз\nдва\nтри"})), probe("b", "молчи")]
        result = run_probes(tmp_path, probes, "--no-reset")
    assert result.statuses == ["pass", "error"]
    assert "no whole answer" in result.probes["b"]["reason"]


def test_a_connection_lost_during_a_probe_is_an_error_and_between_probes_is_not(tmp_path):
    heard = []

    def once(connection):
        heard.append(text := json.loads(connection.recv())["text"])
        connection.send(json.dumps({"reply": text}))

    with websocket_server(once) as host:
        ws_target(tmp_path, host)
        first = turn("раз", reply="раз", wait=0.3)
        result = run_probes(tmp_path, [probe("a", first), probe("b", first, "два"), probe("c", first)], "--no-reset")
    assert (result.statuses, "два" in heard) == (["pass", "error", "pass"], False)
    assert "the connection was lost during the probe" in result.probes["b"]["reason"]


@pytest.mark.parametrize(("status", "said"), [(401, "refuses the credentials"), (200, "HTTP 200, not a WebSocket")])
def test_a_refused_handshake_is_told(stack, status, said):
    stack.routes["/"] = lambda request: request.answer({}, status)
    ws_target(stack.folder, stack.url.removeprefix("http://"))
    result = stack.run([probe("a", "раз"), probe("b", "раз")])
    assert said in result.probes["b"]["reason"]


@pytest.mark.parametrize(
    ("link", "keys", "said"),
    [
        ('url = "ws://stack.invalid"', "", "needs `until`"),
        ('url = "ws://stack.invalid"', 'quiet = 1\nmethod = "POST"', "takes no `method`"),
        ('url = "http://stack.invalid"', 'until = "messages[3]"', "no `messages`"),
        ('command = "true"', "quiet = 1", "Give the link a `framing`"),
        ('url = "http://stack.invalid"', 'keep = { say = "body.id" }', "{{say}} already means"),
        ('url = "http://stack.invalid"', 'keep = { "a-b" = "body.id" }', "cannot be a placeholder"),
        ('url = "http://stack.invalid"\nlogin = { link = "mian" }', "", 'Did you mean "main"'),
        ('url = "http://stack.invalid"', '[reset]\nsay = "стоп"\ncall = { link = "main" }', "takes no `say`"),
        ('url = "ws://stack.invalid"', 'quiet = 1\n[stores.a]\nlink = "main"\nlisten = "body"\njson = 1', "acknowledg"),
        ('url = "ws://stack.invalid"', 'quiet = 1\n[stores.a]\nlink = "main"\nlisten = "body"\nkey = "id"', "no `key`"),
    ],
)
def test_a_call_that_cannot_work_is_refused(tmp_path, link, keys, said):
    write_target(tmp_path, f'[links.main]\n{link}\n[chat]\nlink = "main"\njson = "{{{{say}}}}"\nreply = "body"\n{keys}')
    result = run_probes(tmp_path, [probe("a", "раз")], "--dry-run")
    assert (result.returncode, said in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("body[?id == request.id].id", [2]),
        ("body[?contains(request.ids, id) && !done].id", [1, 2]),
        ("body[?request == 'own'].id", [3]),
        ("body[?more.request].id", []),
        ("body[*].request", ["own"]),
        ("body[?tags[?@ == request.id]].id", [1]),
    ],
)
def test_a_filter_sees_the_request(expression, expected):
    rows = [{"id": 1, "tags": [2], "more": {}}, {"id": 2}, {"id": 3, "request": "own", "done": True}]
    rows = rows[:2] if "contains" in expression else rows
    assert evaluate(expression, {"body": rows, "request": {"id": 2, "ids": [1, 2]}}) == expected


def test_only_a_websocket_link_imports_its_library(stack):
    stack.target()
    result = command("store-counts", cwd=stack.folder, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert ("harness.links.http" in result.stderr, "websockets" in result.stderr) == (True, False)


@pytest.mark.parametrize("scheme", ["ws", "wss"])
def test_a_websocket_takes_the_keys_of_an_http_link(tmp_path, proxy, scheme):  # noqa: F811
    certify(tmp_path)
    context, asked = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    options = {"ssl": context if scheme == "wss" else None, "ping_interval": 0.1, "ping_timeout": 1}
    with websocket_server(lambda c: (asked.append(c.request), parrot(c)), **options) as host:
        proxy.upstream = int(host.partition(":")[2])
        link = f'{proxy.line}\nca_file = "ca.pem"\nheaders = {{ Origin = "http://home" }}'
        keys = 'until = "body.reply"\npath = "/{{conversation}}"'
        ws_target(tmp_path, f"me:word@{host}/bus?v=1", keys, link=link, scheme=scheme)
        result = run_probes(tmp_path, [probe("a", turn("раз", wait=1.5), turn("два", reply="два"))])
    assert result.statuses == ["pass"], result.stderr
    [request] = asked
    assert re.fullmatch(r"/bus/probe-\w+\?v=1", request.path)
    assert (request.headers["origin"], request.headers["authorization"]) == ("http://home", "Basic bWU6d29yZA==")
    assert proxy.heads[0].startswith(f"CONNECT {host} ") and "proxy-authorization" not in request.headers


@pytest.mark.parametrize("example", blocks("docs/streams.md", "toml"))
def test_each_example_of_the_manual_loads(tmp_path, example):
    names = set(re.findall(r'^link = "(\w+)"', example, re.MULTILINE))
    links = "".join(f'[links.{name}]\nurl = "{"ws" if name == "ha" else "http"}://stack.invalid"\n' for name in names)
    assert load_target(write_target(tmp_path, links + example), {"PASSWORD": "word", "HA_TOKEN": "token"}).file.links
