"""The doctor on streams, logins, sessions, reset calls and stores that listen."""

import json
import threading
from contextlib import contextmanager

import pytest
from websockets.sync.server import serve

from harness.setup.streams import outline_messages, suggest_until
from tests.support.stack import REMOVE
from tests.test_doctor import assert_says, doctor, edit

PIECES = [{"type": "piece", "id": "a1", "delta": piece} for piece in ("Нечего", " отмен", "ять")]
TOOL = [{"type": "tool", "delta": piece} for piece in ('{"a": ', "1}")]
END = {"type": "finished"}
JOINED = "join('', messages[?body.type == 'piece'].body.delta)"
LOGIN = 'login = { path = "/login", json = { password = "${PASSWORD}" }, keep = { token = "body.token" } }'
SESSION = '[session]\nlink = "web"\npath = "/open"\njson = {}\nkeep = { chat = "body.id" }\n'
RESET = '[reset]\ncall = { link = "web", path = "/clear", json = {} }\n'


def streaming(stack, bodies, keys, reply="body.reply"):
    text = "".join(f"data: {json.dumps(body)}\n\n" for body in bodies)
    stack.routes["/chat"] = lambda request: request.answer(text.encode(), 200, {"content-type": "text/event-stream"})
    edit(stack.target(), 'reply = "body.reply"', f'reply = "{reply}"\n{keys}')
    edit(stack.folder / "probes.toml", "fields = ", "# ")
    return doctor(stack.folder)


def suggested(result, key):
    lines = [line.removeprefix("     try").strip() for line in result.stdout.splitlines()]
    return [json.loads(line.partition(" = ")[2]) for line in lines if line.startswith(f"{key} = ")]


@contextmanager
def bus(folder, talk, keys):
    with serve(talk, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        link = f'links.bus.url = "ws://127.0.0.1:{server.socket.getsockname()[1]}"'
        chat = '[chat]\nlink = "bus"\njson = { text = "{{say}}" }\nreply = "body.reply"'
        (folder / "probes.toml").write_text(f'evidence = "live"\ntimeout = 2\n{link}\n{chat}\n{keys}')
        yield


@pytest.mark.parametrize(
    ("bodies", "request_sent", "expected"),
    [
        ([{"choices": []}, "[DONE]"], None, ["body == '[DONE]'"]),
        ([{"done": False}, {"done": True}], None, ["body.done"]),
        ([{"type": "text_end"}, {"type": "text_end"}, END], None, ["body.type == 'finished'"]),
        ([END, {"type": "noise"}], None, ["body.type == 'finished'"]),
        ([{"type": "a"}, {"type": "b"}], None, ["body.type == 'b'"]),
        ([{"id": 6}, {"id": 7}, {"id": 8}], {"id": 7}, ["body.id == request.id"]),
        ([*PIECES, {"type": "RUN_ERROR"}], None, []),
        (PIECES, None, []),
        ([{"k": "bit", "s": "Hi"}, {"k": "bit", "s": "ya"}, {"k": "fin", "s": "ok"}], None, ["body.k == 'fin'"]),
        ([{"by": "me", "op": "a"}, {"by": "it", "op": "b"}, {"by": "it", "op": "c"}], None, ["body.op == 'c'"]),
        ([{"id": "a1", "model": "big"}, {"id": "a2", "model": "big"}], None, []),
        ([{"s": "Not"}, {"s": " a th"}, {"s": "ing"}], None, []),
        ([{"type": "it's mine"}], None, []),
    ],
)
def test_what_could_end_a_stream(bodies, request_sent, expected):
    assert suggest_until([{"body": body, "event": None} for body in bodies], request_sent) == expected


def test_messages_are_listed_without_their_content():
    bodies = [{"type": "пароль", "молоко": "сейф"}, "мой секрет", *PIECES, END]
    assert outline_messages([{"body": body, "event": None} for body in bodies]) == [
        "2 × of no clear kind: body.type, body.*",
        "3 × body.type == 'piece': body.id, body.delta",
        "1 × body.type == 'finished'",
    ]


def test_a_stream_with_keys_of_its_own_is_understood_and_its_ends_are_quoted(stack):
    bits = [{"k": "bit", "s": piece["delta"]} for piece in PIECES]
    result = streaming(stack, [{"k": "think", "s": "хм, думаю"}, *bits, {"k": "fin", "waiting": False}], "")
    assert suggested(result, "until") == ["body.k == 'fin'"]
    assert suggested(result, "reply") == ["join('', messages[?body.k == 'bit'].body.s)"]
    assert_says(result, 3, 'first: {"k":"think","s":"хм, думаю"}', 'last: {"k":"fin","waiting":false}')


@pytest.mark.parametrize("keys", ["", "until = \"body.type == 'ended'\"", "quiet = 5"])
def test_what_is_suggested_for_a_stream_works(stack, keys):
    result = streaming(stack, [*TOOL, *PIECES, END], keys)
    assert_says(result, 3, "FAIL chat", "3 × body.type == 'piece'")
    until, reply = suggested(result, "until")[0], suggested(result, "reply")[0]
    assert (until, reply) == ("body.type == 'finished'", JOINED)
    mended = streaming(stack, [*TOOL, *PIECES, END], f'until = "{until}"', reply)
    assert_says(mended, 0, '→ "Нечего отменять"', "2 × body.type == 'tool'")
    assert "WARN chat" not in mended.stdout


def test_a_stream_that_reports_a_failure_gets_no_suggestion(stack):
    result = streaming(stack, [*PIECES, {"error": "Model is not loaded"}], "")
    assert_says(result, 3, "Model is not loaded")
    assert "try " not in result.stdout


@pytest.mark.parametrize(
    ("keys", "reply", "warning"),
    [
        ("until = \"body.delta == 'ять'\"", "body.delta", "reads only the last piece"),
        ("until = \"body.type == 'finished'\"", "messages[].body.delta", "puts a line break between the pieces"),
        ("quiet = 5", JOINED, "takes any pause for the end"),
    ],
)
def test_a_reply_that_may_not_be_whole_is_a_warning(stack, keys, reply, warning):
    assert_says(streaming(stack, [*PIECES, END], keys, reply), 0, "WARN chat", warning, "try ")


def test_a_last_message_that_holds_the_whole_reply_is_no_warning(stack):
    result = streaming(
        stack, [*PIECES, {"delta": "Нечего отменять", "done": True}], 'until = "body.done"', "body.delta"
    )
    assert (result.returncode, "WARN chat" in result.stdout) == (0, False)


def test_on_a_bus_the_echo_is_not_suggested_and_nothing_heard_is_quoted(tmp_path):
    def talk(socket):
        for asked in map(json.loads, socket):
            for body in ({"type": "heard", **asked}, {"type": "speak", "text": "Ладно"}, END, {"pin": "код сейфа"}):
                socket.send(json.dumps(body))

    with bus(tmp_path, talk, "until = \"body.type == 'ended'\""):
        result = doctor(tmp_path)
    assert suggested(result, "until") == ["body.type == 'finished'"]
    assert suggested(result, "reply")[0] == "messages[?body.type == 'speak'].body.text"
    assert "'heard']" not in result.stdout and "сейф" not in result.stdout


@pytest.fixture
def calls(stack):
    made = []
    answers = {"/login": {"token": "granted-0123456789"}, "/open": {"id": 7}, "/clear": {}, "/remove": {}}
    for path, answer in answers.items():
        stack.routes[path] = lambda request, answer=answer: made.append(request.path) or answer
    stack.reply = lambda text: made.append(text) or "здравствуйте"
    return made


def test_a_login_a_session_and_a_reset_call_are_tried_and_nothing_is_removed(stack, calls):
    stack.add("notes", "чай")
    stack.target(SESSION + RESET, link=LOGIN, stores={"notes": REMOVE})
    result = doctor(stack.folder, env={"PASSWORD": "simsim-simsim"})
    worked = ["ok   links.web.login", "ok   session: keeps chat", "ok   reset.call", "skip stores.notes.remove"]
    assert_says(result, 0, *worked)
    assert (calls, stack.heard) == (["/login", "/open", "/clear", "привет", "/clear"], ["привет"])
    assert "granted-" not in result.stdout and "simsim" not in result.stdout


def test_a_conversation_of_its_own_is_greeted_and_not_told_to_cancel(stack):
    edit(stack.target(top='conversation = "per-probe"'), '"{{say}}"', '"{{say}}", chat = "{{conversation}}"')
    assert_says(doctor(stack.folder), 0, "a conversation of its own")
    assert stack.heard == ["привет"]


def test_a_refused_login_is_tried_once(stack, calls):
    stack.routes["/login"] = lambda request: calls.append(request.path) or request.answer({}, 401)
    stack.target(link=LOGIN)
    result = doctor(stack.folder, env={"PASSWORD": "simsim-simsim"})
    assert_says(result, 3, "FAIL links.web: the login", "depends on PASSWORD", "1 failure")
    assert (calls, "accepted" in result.stdout) == (["/login"], False)


@pytest.mark.parametrize(("path", "place"), [("/open", "session"), ("/clear", "reset.call")])
def test_nothing_is_said_while_the_conversation_may_be_the_owner_s(stack, calls, path, place):
    del stack.routes[path]
    stack.target(SESSION + RESET)
    assert_says(doctor(stack.folder), 3, f"FAIL {place}: the server has nothing", f"skip chat: not tried until {place}")
    assert stack.heard == []


def test_a_store_that_listens(stack):
    def hold(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {}\n\n")
        stack.over.wait(60)

    stack.routes["/held"] = hold
    stack.routes["/cut"] = lambda request: request.answer(b"", 200, {"content-type": "text/event-stream"})
    stores = [
        ("held", "held", "listen"),
        ("cut", "cut", "listen"),
        ("gone", "gone", "listen"),
        ("read", "held", "rows"),
    ]
    tables = (f'[stores.{name}]\nlink = "web"\npath = "/{path}"\n{key} = "body.text"\n' for name, path, key in stores)
    stack.target("".join(tables), stores={})
    failures = ["FAIL stores.cut", "FAIL stores.gone: the server has nothing", "never ends, give `listen`"]
    assert_says(doctor(stack.folder), 3, "ok   stores.held: listening", *failures)


def test_long_names_on_a_bus_hide_no_kind():
    skill = "ovos.skills.fallback.ovos-skill-fallback-unknown.openvoiceos"
    kinds = [f"{skill}.request", f"{skill}.start", "speak", f"{skill}.response", "ovos.utterance.handled"]
    messages = [{"body": {"type": kind}, "event": None, "text": ""} for kind in kinds]
    assert suggest_until(messages, {}) == ["body.type == 'ovos.utterance.handled'"]
