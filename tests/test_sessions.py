"""Logins, sessions, history, resets that say nothing, and pages by number."""

import itertools
import json
import uuid
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.cli import command, records
from tests.support.stack import probe, run_probes, turn
from tests.support.streams import websocket_server, write_target

PER_PROBE = 'conversation = "per-probe"'
NOTES = '[stores.notes]\nlink = "web"\npath = "/stores"\nrows = "body.notes"\nkey = "id"\n'


def chat_target(stack, body, extra="", *, top=PER_PROBE, link="", answer=lambda sent: {}):
    """Gives the list of the bodies that the chat gets."""
    bodies = []

    def chat(request):
        bodies.append(sent := json.loads(request.body))
        return {"reply": f"ответ {len(bodies)}"} | answer(sent)

    stack.routes["/chat"] = chat
    call = f'[chat]\nlink = "web"\npath = "/chat"\njson = {body}\nreply = "body.reply"\n'
    write_target(stack.folder, f'[links.web]\nurl = "{stack.url}"\n{link}\n{call}{extra}', top)
    return bodies


def two_turns(name, **keys):
    return probe(name, "раз {{{{say}}", turn("два", reply="ответ"), **keys)


def test_history_is_the_probes_own_and_nothing_is_said_between_probes(stack):
    bodies = chat_target(stack, '{ messages = [{ role = "system", content = "Кратко." }, "{{history}}"] }')
    result = stack.run([two_turns("a", cleanup=["убери"]), two_turns("b")])
    assert [[message["content"] for message in body["messages"][1:]] for body in bodies] == [
        ["раз {{say}}"],
        ["раз {{say}}", "ответ 1", "два"],
        ["убери"],
        ["раз {{say}}"],
        ["раз {{say}}", "ответ 4", "два"],
    ]
    assert [message["role"] for message in bodies[1]["messages"]] == ["system", "user", "assistant", "user"]
    assert [(line["status"], line["isolation"]) for line in result.probes.values()] == [("pass", "fresh")] * 2
    command("probes", "rescore", result.journal, "probes_test.json", "--out", "new.jsonl", cwd=stack.folder)
    assert records(stack.folder / "new.jsonl")[1:] == records(result.journal)[1:]
    script = stack.run([two_turns("a")], "--dry-run").stdout
    assert ("(a new conversation)" in script, "отмена" in script, len(bodies)) == (True, False, 5)


def test_a_reset_table_is_said_and_stays_out_of_the_history(stack):
    bodies = chat_target(stack, '"{{history}}"', "[reset]")
    assert stack.run([probe("a", turn("раз", reply="ответ"))]).probes["a"]["isolation"] == "sent"
    assert [[message["content"] for message in body] for body in bodies[:2]] == [["отмена"], ["раз"]]


SESSION = 'keep = { chat = "body.chat", last = "body.last" }\n[session]\nlink = "web"\npath = "/new"\n'


def with_sessions(stack, keep="body.id", extra=""):
    numbers = itertools.count(1)
    stack.routes["/new"] = lambda _: {"id": next(numbers)}

    def answer(sent):
        if sent["text"].startswith("запиши"):
            stack.add("notes", sent["text"])
        if sent["text"].startswith("удали"):
            stack.stores["notes"] = []
        return {"last": sent["text"]}

    body = '{ text = "{{say}}", chat = "{{chat}}", last = "{{last}}", n = "{{seq}}", id = "{{uuid}}" }'
    return chat_target(stack, body, f'{SESSION}keep = {{ chat = "{keep}" }}\n{extra}', answer=answer)


def test_kept_names_last_for_a_probe_and_a_null_keeps_the_value(stack):
    bodies = with_sessions(stack)
    assert stack.run([two_turns("a", cleanup=["убери"]), two_turns("b")]).statuses == ["pass", "pass"]
    kept = [(1, None), (1, "раз {{say}}"), (2, None), (3, None), (3, "раз {{say}}")]
    assert [(body["chat"], body["last"]) for body in bodies] == kept
    assert [body["n"] for body in bodies] == [1, 2, 3, 4, 5]
    assert len({uuid.UUID(body["id"]) for body in bodies}) == 5


def test_a_session_that_gives_no_value_sends_no_turn(stack):
    bodies = with_sessions(stack, keep="body.idd")
    verdict = stack.run([two_turns("a")]).probes["a"]
    assert (verdict["status"], bodies) == ("error", [])
    assert "session: keep.chat: `body.idd` found nothing" in verdict["reason"]


def test_chat_cleanup_and_the_fixture_get_sessions_too(stack):
    bodies = with_sessions(stack, extra=NOTES)
    assert command("probes", "chat", cwd=stack.folder, stdin="раз\nдва\n").returncode == 0
    (stack.folder / "test_own.py").write_text("def test_a(assistant): assert assistant.say('три').text")
    assert command("pytest", "--probe-target=probes.toml", cwd=stack.folder).returncode == 0
    journal = stack.run(
        [probe("a", turn("запиши {{nonce}}", stores={"notes": 1}), cleanup=["удали {{nonce}}"])]
    ).journal
    stack.add("notes", bodies[3]["text"])
    assert (command("probes", "cleanup", journal, cwd=stack.folder).returncode, stack.stores["notes"]) == (0, [])
    said = [(body["text"].split()[0], body["chat"]) for body in bodies]
    assert said == [("раз", 1), ("два", 1), ("три", 2), ("запиши", 3), ("удали", 4), ("удали", 5)]


def test_a_reset_may_be_a_call(stack):
    reset = '[reset]\ncall = { link = "web", path = "/clear", method = "POST" }\n'
    reset += 'parked = { link = "web", path = "/parked", value = "body" }'
    bodies = chat_target(stack, '"{{say}}"', reset, top="")
    stack.routes |= {"/clear": lambda _: bodies.append("clear") or {}, "/parked": lambda _: False}
    assert stack.run([probe("a", turn("раз", reply="ответ"))]).probes["a"]["isolation"] == "verified"
    assert bodies == ["clear", "раз", "clear"]


class Gate:
    """Lets in the newest token, and echoes every secret that it has ever given."""

    def __init__(self, stack, password="right"):
        self.logins, self.valid, self.secrets, self.heard = [], None, [], []
        stack.routes |= {"/login": self._login, "/chat": self._chat}
        link = 'headers = { Authorization = "Bearer {{token}}" }\n'
        link += f'login = {{ path = "/login", json = {{ word = "{password}" }}, keep = {{ token = "body.jwt" }} }}'
        stack.target(link=link, stores={})

    def _login(self, request):
        self.logins.append(request.headers["authorization"])
        token, refresh, self.cookie = (f"{kind}-{uuid.uuid4().hex}" for kind in "trc")
        self.secrets += [token, refresh, self.cookie]
        if json.loads(request.body)["word"] != "right":
            return request.answer({"refresh_token": refresh}, 401)
        self.valid = f"Bearer {token}"
        return request.answer({"jwt": token, "refresh_token": refresh}, 200, {"set-cookie": f"sid={self.cookie}"})

    def _chat(self, request):
        if (request.headers["authorization"], request.headers["cookie"]) != (self.valid, f"sid={self.cookie}"):
            return request.answer({"stale": self.secrets}, 401)
        self.heard.append(text := json.loads(request.body)["text"])
        self.valid = None if text == "истеки" else self.valid
        return request.answer({"reply": " ".join(self.secrets)}, 500 if text == "сломайся" else 200)

    def assert_hidden(self, folder, *results):
        outputs = [result.stdout + result.stderr for result in results]
        outputs += [path.read_text() for path in folder.rglob("*") if path.suffix in (".jsonl", ".html", ".xml")]
        assert "[secret]" in "".join(outputs)
        assert [secret for secret in self.secrets if secret in "".join(outputs)] == []


def test_a_login_is_made_once_and_again_after_a_401_and_its_tokens_are_in_no_output(stack):
    gate = Gate(stack)
    probes = [
        probe("a", "истеки", turn("раз", reply="t-")),
        probe("b", turn("два", reply="нет")),
        probe("c", "сломайся"),
    ]
    result = stack.run(probes, "--no-reset")
    assert (result.statuses, gate.logins) == (["pass", "fail", "error"], [None, None])
    assert gate.heard == ["истеки", "раз", "два", "сломайся", "отмена"]
    gate.assert_hidden(
        stack.folder, result, command("probes", "report", result.journal, "--html", "-", cwd=stack.folder)
    )


@pytest.mark.parametrize("argv", [["probes", "chat"], ["probes", "doctor"], ["pytest"], ["pytest", "-n", "1"]])
def test_no_command_shows_a_logins_token(stack, argv):
    gate = Gate(stack)
    (stack.folder / "test_own.py").write_text("def test_a(assistant): assert assistant.say('раз').text == 'нет'")
    options = ["--probe-target=probes.toml", "--showlocals", "-vv", "--junit-xml=j.xml"] * (argv[0] == "pytest")
    gate.assert_hidden(stack.folder, command(*argv, *options, cwd=stack.folder, stdin="раз\n"))


def test_a_refused_login_is_not_tried_again(stack):
    gate = Gate(stack, "wrong")
    result = stack.run([probe(name, "раз") for name in "abc"])
    assert (result.statuses, len(gate.logins), gate.heard) == (["error"] * 3, 1, [])
    assert 'the login of link "web" failed' in result.probes["c"]["reason"]
    gate.assert_hidden(stack.folder, result)


WEBSOCKET = """
[links.ws]
url = "ws://%s"
[links.ws.login]
json = { type = "auth", id = "{{seq}}", word = "%s" }
until = "body.type != 'auth_required'"
ok = "body.type == 'auth_ok'"
keep = { ticket = "body.ticket" }
[chat]
link = "ws"
json = { id = "{{seq}}", text = "{{say}}", ticket = "{{ticket}}" }
until = "body.id == request.id"
reply = "body.reply"
"""


@pytest.mark.parametrize("word", ["right", "wrong"])
def test_each_new_websocket_logs_in(tmp_path, word):
    connections = []

    def guarded(connection):
        connection.send('{"type": "auth_required"}')
        connections.append(heard := [json.loads(connection.recv())])
        ticket = f"ticket-number-{len(connections)}"
        connection.send(json.dumps({"type": "auth_ok" if heard[0]["word"] == "right" else "no", "ticket": ticket}))
        for message in map(json.loads, connection):
            heard.append(message)
            connection.send(
                json.dumps({"id": message["id"], "reply": f"ответ {ticket}" * (message["ticket"] == ticket)})
            )

    with websocket_server(guarded) as host:
        write_target(tmp_path, WEBSOCKET % (host, word), PER_PROBE)
        result = run_probes(tmp_path, [two_turns("a"), two_turns("b")])
    assert result.statuses == ["pass" if word == "right" else "error"] * 2, result.stderr
    assert [len(heard) for heard in connections] == ([3, 3] if word == "right" else [1])
    ids = [message["id"] for heard in connections for message in heard]
    assert ids == sorted(set(ids))
    assert "ticket-number" not in result.stderr + result.journal.read_text()


def test_a_websocket_may_log_in_over_http(stack):
    stack.routes["/login"] = lambda request: request.answer({"key": "k-123456789"}, 200, {"set-cookie": "sid=1"})

    def tell(connection):
        for _ in connection:
            connection.send(f"{connection.request.headers['x-key']} {connection.request.headers['cookie']}")

    with websocket_server(tell) as host:
        login = 'login = { link = "web", path = "/login", keep = { pass = "body.key" } }'
        links = f'[links.web]\nurl = "{stack.url}"\n[links.ws]\nurl = "ws://{host}"\n{login}\n'
        chat = '[chat]\nlink = "ws"\njson = "{{say}}"\nuntil = "body"\nreply = "body"'
        write_target(stack.folder, links + 'headers = { X-Key = "{{pass}}" }\n' + chat, PER_PROBE)
        result = stack.run([probe(name, turn("раз", reply={"exact": "k-123456789 sid=1"})) for name in "ab"])
    assert result.statuses == ["pass", "pass"], result.stderr


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('query = { page = "{{page}}" }', '{"notes":4}'),
        ('query = { page = "{{page}}" }\ntruncated = "body.page < body.pages"', '{"notes":4}'),
        ('query = { page0 = "{{page}}" }\nfirst_page = 0', '{"notes":4}'),
        ('query = { offset = "{{offset}}", limit = 3 }', '{"notes":4}'),
        ('query = { pgae = "{{page}}" }', "two pages in a row are the same"),
        ('query = { page = "{{page}}" }\ntruncated = "`true`"', "true of an empty page"),
    ],
)
def test_a_store_is_paged_by_number_or_offset(stack, keys, said):
    # The filter leaves nothing of the second page.
    rows = [{"id": n, "mine": n not in (1, 3, 4, 5)} for n in range(8)]

    def page(request):
        asked = {name: int(value) for name, [value] in parse_qs(urlsplit(request.path).query).items()}
        start = asked.get("offset", 3 * asked.get("page0", asked.get("page", 1) - 1))
        return {"data": rows[start : start + 3], "page": start // 3 + 1, "pages": 3}

    stack.routes["/paged"] = page
    stack.target(f'[stores.notes]\nlink = "web"\npath = "/paged"\nrows = "body.data[?mine]"\n{keys}', stores={})
    result = command("store-counts", "--json", cwd=stack.folder)
    assert said in result.stdout.replace(" ", "") + result.stderr


@pytest.mark.parametrize(("lands", "change"), [("added", 1), ("removed", -1)])
def test_a_write_between_two_pages_is_read_again(stack, lands, change):
    rows = [{"id": n} for n in range(6)]

    def page(request):
        start = int(parse_qs(urlsplit(request.path).query)["offset"][0])
        if stack.turns and start and len(rows) == 6:
            rows.insert(0, {"id": 9}) if lands == "added" else rows.pop(0)
        return {"data": rows[start : start + 3]}

    stack.routes["/paged"] = page
    table = '[stores.notes]\nlink = "web"\npath = "/paged"\nquery = { offset = "{{offset}}" }\n'
    table += 'rows = "body.data"\nkey = "id"'
    stack.target(table, stores={})
    result = stack.run([probe("a", turn("раз", stores={"notes": {lands: 1, "match": {"id": 9 * (change > 0)}}}))])
    assert result.statuses == ["pass"], result.stderr


def test_a_websocket_that_refuses_by_closing_is_not_asked_again(tmp_path):
    tries = []
    with websocket_server(lambda connection: (tries.append(connection.recv()), connection.close(1008))) as host:
        write_target(tmp_path, WEBSOCKET % (host, "wrong"), PER_PROBE)
        result = run_probes(tmp_path, [two_turns("a"), two_turns("b")])
    assert (result.statuses, len(tries)) == (["error"] * 2, 1)
    assert "1008 (policy violation)" in result.probes["b"]["reason"]
