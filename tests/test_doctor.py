import itertools
import socketserver
import sys
import threading
from pathlib import Path

import pytest

from tests.support.cli import command, sandbox, started, until
from tests.support.engine import SANDBOX_PORT, SANDBOX_SOCKET

PEER = Path(__file__).parent / "support" / "peer.py"
PROOF = '[reset]\nreply = "отменила"\n'
TOKEN = "tok'en/with+odd=signs-0123456789"
PAGE = '<!doctype html><title>Дом</title><p class="menu">Меню</p><p class="bot">Готово</p>'.encode()


def doctor(folder, *args, env=None):
    result = command("probes", "doctor", "--watch", 0, *args, cwd=folder, env=env, timeout=50)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def assert_says(result, code, *texts):
    assert result.returncode == code, result.stdout + result.stderr
    for text in texts:
        assert text in result.stdout, result.stdout


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def store(lines, path="/stores"):
    return f'{PROOF}[stores.mine]\nlink = "web"\npath = "{path}"\n{lines}\n'


def framed_target(folder, link):
    read = 'link = "ipc"\njson = { text = "раз" }\nfields = { build = "body.reply" }'
    (folder / "probes.toml").write_text(f'evidence = "live"\ntimeout = 600\n[links.ipc]\n{link}\n[about]\n{read}\n')


def test_the_sandbox_is_healthy(tmp_path):
    assert_says(doctor(tmp_path), 0, "stores.facts: 3 rows", "ok   route", "reset: proven", "0 failures, 0 warnings")


def test_only_the_reset_phrase_is_said_and_no_alert_is_sent(stack):
    sent = []
    stack.routes["/alert"] = lambda request: sent.append(request.path) or {}
    program = f'[links.mail]\ncommand = ["touch", "{stack.folder}/mailed"]\n[alerts.mail]\nlink = "mail"\n'
    stack.target(
        PROOF + program + '[alerts.a]\nlink = "web"\npath = "/alert"\n[heartbeat]\nlink = "web"\npath = "/alert"'
    )
    assert_says(doctor(stack.folder), 0, "skip alerts.a", "skip heartbeat", "ok   links.mail")
    assert (set(stack.heard), sent) == ({"отмена"}, [])
    assert not (stack.folder / "mailed").exists()


def test_it_keeps_out_of_a_conversation_in_use(stack):
    stack.target()
    with started("probes", "chat", cwd=stack.folder, stdin=-1):
        until(lambda: stack.heard)
        result = doctor(stack.folder)
        assert (result.returncode, len(stack.heard)) == (3, 1)
    assert "another run holds" in result.stderr


def test_a_bad_file_is_exit_2(stack):
    stack.target(top="timeuot = 3")
    result = doctor(stack.folder)
    assert (result.returncode, stack.heard) == (2, [])
    assert 'Did you mean "timeout"' in result.stderr


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (({}, 404), ["nothing at this path", "HTTP 404", "Correct `path`"]),
        (({}, 405, {"allow": "PUT"}), ["wrong method", "one of PUT"]),
        (({}, 401), ["wants a token", "Authorization"]),
        (({"error": "no message"}, 400), ["refused the request's content", "no message", "`form`"]),
        (({}, 502), ["failed on this request, or is busy"]),
        ((PAGE,), ["HTML page where JSON was expected", 'titled "Дом"', "reply = \"select(body, '.bot')[-1]\""]),
        ((b"", 303, {"location": "/chat?r=%D0%B4%D0%B0"}), ["a redirect", 'reply = "redirect.r"']),
        ((b"", 302, {"location": "/login?next=/chat"}), ["redirect to a login page"]),
        ((b"plain",), ["not JSON", 'reply = "body"']),
        (({"id": "a", "out": [{"say-it": "да"}]},), ['try     reply = "body.out[].\\"say-it\\""']),
        (({"result": '{"text": "да"}'},), ['try     reply = "from_json(body.result).text"']),
    ],
)
def test_a_chat_that_does_not_fit(stack, answer, expected):
    stack.routes["/chat"] = lambda request: request.answer(*answer)
    stack.target(PROOF)
    sent = f'POST {stack.url}/chat {{"text":"отмена"}}'
    assert_says(doctor(stack.folder), 3, "FAIL chat", sent, "skip reset", *expected)


def test_a_stack_that_is_down_is_reported_once(stack):
    stack.target()
    stack.stop()
    assert_says(doctor(stack.folder), 3, "Connection refused", "skip stores.notes, stores.tasks, chat: ", "1 failure")


def test_a_refused_token_is_tried_once(stack):
    tries = []
    stack.routes["/stores"] = lambda request: tries.append(request.path) or request.answer({}, 401)
    stack.target(link='headers = { Authorization = "Bearer ${TOKEN}" }')
    result = doctor(stack.folder, env={"TOKEN": "expired-token"})
    assert_says(result, 3, "FAIL links.web: the token was refused; it depends on TOKEN", "skip stores.tasks, chat: ")
    assert ("ok   links" in result.stdout, result.stdout.count("not tried until links")) == (False, 1)
    assert (len(tries), stack.heard) == (1, [])


@pytest.mark.parametrize(
    ("body", "ok", "cause"),
    [
        ({"ok": False, "message": "Model is not loaded"}, "", "Model is not loaded"),
        ({"status": "error", "message": "Model is not loaded"}, "", "Model is not loaded"),
        ({"error": "Model is not loaded"}, 'ok = "status == `200`"', "Model is not loaded"),
    ],
)
def test_a_failure_is_not_suggested_as_the_reply(stack, body, ok, cause):
    stack.routes["/chat"] = lambda _: body
    stack.target(ok, stores={})
    result = doctor(stack.folder)
    assert_says(result, 3, "FAIL chat", cause)
    assert "reply = " not in result.stdout and "does not hold" not in result.stdout


def test_a_stream_that_is_read_as_text_is_a_failure(stack):
    stack.routes["/chat"] = lambda request: request.answer(b"data: a\n\n", 200, {"content-type": "text/event-stream"})
    edit(stack.target(), '"body.reply"', '"body"')
    assert_says(doctor(stack.folder), 3, "FAIL chat: the answer is a stream")


def test_a_failing_call_names_its_variables_and_a_check_its_hint(stack):
    check = '[checks.lamp]\nlink = "web"\npath = "/${LAMP:-stores}"\nok = "body.notes == `1`"\nhint = "no lamp"\n'
    stack.target(check)
    assert_says(doctor(stack.folder, env={"LAMP": "nope"}), 3, "depends on LAMP\n", "hint    no lamp", "ok   links")
    assert_says(doctor(stack.folder), 0, "depends on LAMP (not set)", "hint    no lamp")


def test_404_for_every_call_is_put_down_to_the_url(stack):
    stack.target(url="${BASE}")
    result = doctor(stack.folder, env={"BASE": f"{stack.url}/api"})
    assert_says(result, 3, "FAIL links.web: all 3 calls gave 404, so `url`", "depends on BASE", "1 failure")


def test_a_variable_without_braces(stack):
    stack.target(link='headers = { X-Key = "$MY_LONG_KEY", X-Price = "a$BC $5" }')
    result = doctor(stack.folder)
    assert_says(result, 0, "WARN links.web: headers: MY_LONG_KEY has no braces", "literally", "${MY_LONG_KEY}")
    assert result.stdout.count("no braces") == 1


def test_a_reply_filtered_by_a_text_in_double_quotes(stack):
    stack.cancel = lambda: {"said": [{"by": "bot", "text": "да"}]}
    edit(stack.target(), '"body.reply"', """'body.said[?by == "bot"].text | [-1]'""")
    assert_says(doctor(stack.folder), 3, """reply = "body.said[?by == 'bot'].text | [-1]\"""")


def test_an_id_is_not_suggested_as_the_reply(stack):
    stack.cancel = lambda: {"speech": {}, "language": "ru", "conversation_id": "a1"}
    stack.target()
    result = doctor(stack.folder)
    assert_says(result, 3, "met with silence")
    assert "reply = " not in result.stdout


def test_tls_to_a_plain_port(stack):
    stack.target(url=stack.url.replace("http", "https"), timeout=2)
    assert_says(doctor(stack.folder), 3, "FAIL links.web", "http://")


def test_no_secret_is_shown_even_when_cut(stack):
    stack.routes["/chat"] = lambda request: request.answer(b"x" * 170 + request.headers["authorization"].encode(), 401)
    stack.routes["/stores"] = lambda _: {"error": "x" * 185 + TOKEN}
    helper = '[links.p]\ncommand = ["false"]\n[about]\nlink = "p"\nargs = ["${TOKEN}"]\nfields = { a = "body" }\n'
    helper += '[links.s]\nsocket = "${TOKEN}"\nframing = "lines"\n'
    query = 'query = { t = "${TOKEN}", api_key = "typed-in-the-file" }'
    stack.target(helper, link='headers = { Authorization = "Bearer ${TOKEN}" }', stores={"notes": query})
    result = doctor(stack.folder, env={"TOKEN": TOKEN})
    assert_says(result, 3, "the token was refused", "Bearer [secret]", "the program failed", "api_key=[secret]")
    assert not any(piece in result.stdout + result.stderr for piece in ("tok'", "0123456789", "typed-in"))


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ('rows = "body.note"', ["body.notes[].text", 'try     rows = "body.notes"']),
        ('count = "body.notes"', ["gave a list", 'try     count = "length(body.notes)"']),
        ('rows = "body.nil"', ['rows = "body.nil || `[]`"']),
        ('rows = "body.notes"\nkey = "uid"', ['try     key = "id"']),
        ('rows = "body.notes"\ntruncated = "`true`"', ["cut short"]),
    ],
)
def test_a_store_that_does_not_fit_shows_its_shape_and_not_its_rows(stack, lines, expected):
    stack.add("notes", "пароль от сейфа", tags={"анализы": 1})
    stack.stores["nil"] = None
    stack.target(store(lines), stores={})
    result = doctor(stack.folder)
    assert_says(result, 3, "FAIL stores.mine", "reset: proven", *expected)
    assert "сейф" not in result.stdout and "анализы" not in result.stdout


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("rows = \"body.notes[?status != 'done']\"", ['names "status"']),
        ("""rows = 'body.notes[?text == "раз"]'""", ["try     rows = \"body.notes[?text == 'раз']\""]),
        ("""rows = 'body.tasks[?origin == "user"]'""", ["try     rows = \"body.tasks[?origin == 'user']\""]),
        ('rows = "body.notes[?text != user]"', ["[?text != 'user']"]),
        ('rows = "body.notes"\nkey = "id"\nignore = ["text", "sen", "id.at"]', ['no row has "sen", "id.at"\n']),
        ('count = "body.totl || `0`"', ['names "totl"']),
        ("rows = \"body.notes[?text == 'нет']\"", ["drops every row"]),
        ('count = "body.notes[1].id"\nquery = { limit = 2 }', ["the count is exactly the request's limit"]),
        ('rows = "body.notes"\nquery = { after = "{{cursor}}" }\nnext = "body.nxt"', ['names "nxt"']),
    ],
)
def test_a_silent_misfit_is_a_warning(stack, lines, expected):
    stack.add("notes", "раз"), stack.add("notes", "два")
    stack.target(store(lines), stores={})
    assert_says(doctor(stack.folder), 0, "WARN stores.mine", *expected)


def test_what_fits_or_cannot_be_told_gets_no_warning(stack):
    stack.add("notes", "раз"), stack.add("notes", "два", done=True)
    stack.cancel = lambda: {"reply": "отменила", "intent": "chat", "id": 1}
    stack.target(store('rows = "body.notes[?!done && text != id]"\nkey = "id"'), stores={"tasks": ""})
    assert_says(doctor(stack.folder), 0, "still untried", "0 warnings")


def test_a_store_that_moves_by_itself(stack):
    ticks = itertools.count()
    stack.routes["/clock"] = lambda _: [{"id": 1, "state": "on", "seen": {"at": next(ticks)}}]
    stack.routes["/feed"] = lambda _: [{"id": next(ticks)}]
    stack.target(store('rows = "body"\nkey = "id"', "/clock"), stores={})
    assert_says(doctor(stack.folder), 0, "moved by itself", 'ignore = ["seen.at"]')
    edit(stack.folder / "probes.toml", "/clock", "/feed")
    assert_says(doctor(stack.folder), 0, "1 added, 1 removed", "try     noisy = true")
    edit(stack.folder / "probes.toml", 'key = "id"', 'key = "id"\nnoisy = true')
    assert "moved" not in doctor(stack.folder).stdout


def test_a_proof_that_holds_only_at_times_is_a_warning(stack):
    replies = iter(["нечего отменять"] * 2)
    stack.cancel = lambda: next(replies, "отменила")
    stack.target(PROOF)
    assert_says(doctor(stack.folder), 0, "WARN reset: the proof held only at reset 2", '"нечего отменять"')


def test_reset_proofs_and_a_reply_that_echoes(stack):
    stack.cancel = lambda: ["отмена", "ладно"]
    stack.target()
    assert_says(doctor(stack.folder), 0, "WARN reset: there is no proof", "holds the utterance itself")
    stack.target(PROOF)
    assert_says(doctor(stack.folder), 3, "FAIL reset", 'contains "отменила"', "4 times", "ладно")


def test_checks_and_the_route(stack):
    stack.routes["/health"] = lambda _: {"status": "starting"}
    check = '[checks.up]\nlink = "web"\npath = "/health"\nok = "body.status == \'ok\'"\n'
    stack.target(check)
    assert_says(doctor(stack.folder), 0, "WARN checks.up", "would be blocked")
    route = '[route]\nlink = "web"\npath = "/health"\nquery = { q = "{{say}}" }\nfields = { intent = "body.intent" }'
    stack.target(check + "ready = true\n" + route)
    assert_says(doctor(stack.folder), 3, "FAIL checks.up", "FAIL route", 'fields.intent = "body.status"')


@pytest.mark.parametrize(
    ("kind", "spoken", "written", "expected"),
    [
        ("socket", "lines", "length", 'try     framing = "lines"'),
        ("unix-http", "-", "lines", "this socket speaks HTTP"),
    ],
)
def test_wrong_framing_is_named_without_waiting_out_the_timeout(tmp_path, kind, spoken, written, expected):
    with started(sys.executable, PEER, kind, spoken, "peer.sock", cwd=tmp_path) as peer:
        peer.stdout.readline()
        framed_target(tmp_path, f'socket = "peer.sock"\nframing = "{written}"')
        assert_says(doctor(tmp_path), 3, "wrong framing", expected, "skip about")


def test_wrong_framing_of_a_held_program(tmp_path):
    framed_target(tmp_path, f'command = ["{sys.executable}", "-S", "{PEER}", "held", "length"]\nframing = "lines"')
    assert_says(doctor(tmp_path), 3, 'try     framing = "length"')


def test_a_slow_socket_is_not_blamed_on_its_framing(tmp_path, monkeypatch):
    class Slow(socketserver.StreamRequestHandler):
        def handle(self):
            if self.rfile.readline().startswith(b"{") and not over.wait(2):
                self.wfile.write(b'{"reply": "1.0"}\n')

    over = threading.Event()
    monkeypatch.chdir(tmp_path)
    with socketserver.ThreadingUnixStreamServer("slow.sock", Slow) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        framed_target(tmp_path, 'socket = "slow.sock"\nframing = "lines"')
        result = doctor(tmp_path)
        server.shutdown()
    assert_says(result, 0, 'about: {"build":"1.0"}')


def test_a_wrong_socket_method_or_program(tmp_path):
    with sandbox(tmp_path / "probes.toml") as target:
        edit(target, "[stores.notes]", '[stores.notes]\njson = { method = "note", after = "{{cursor}}" }')
        assert_says(doctor(tmp_path), 3, 'FAIL stores.notes: the response has "error"', "must be one of")
        edit(target, "ipc.sock", "icp.sock")
        assert_says(doctor(tmp_path), 3, "no such socket", 'ipc.sock"')
    framed_target(tmp_path, 'command = "./helper"\nframing = "lines"')
    assert_says(doctor(tmp_path), 3, "no such program")


def test_what_a_container_has_is_listed(engine, tmp_path):
    with engine.sandbox() as container:
        inside = f'container = "{container.name}"\n'
        for link, expected in [
            (f'container = "mavend"\nsocket = "{SANDBOX_SOCKET}"\nframing = "lines"', f"has: {container.name}"),
            (inside + 'socket = "/run/no.sock"\nframing = "lines"', f"sockets in the container: {SANDBOX_SOCKET}\n"),
            (inside + 'url = "http://127.0.0.1:18081"', f"ports open in the container: {SANDBOX_PORT}\n"),
            (inside + f'socket = "{SANDBOX_SOCKET}"\nframing = "length"', 'try     framing = "lines"'),
        ]:
            framed_target(tmp_path, link)
            assert_says(doctor(tmp_path, env=engine.env), 3, "FAIL links.ipc", expected)
