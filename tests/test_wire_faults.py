"""A stack that drops, hangs, goes down, or answers with something hostile."""

import base64
import gzip
import json
import socket
import time

import pytest

from harness.target import stack as assistant
from harness.target.loading import load_target
from tests.support.cli import records
from tests.support.stack import probe, turn

HELLO = turn("привет", reply="хорошо")
HELLOS = [probe(f"p{number}", HELLO) for number in range(8)]


@pytest.mark.parametrize("how", ["drop", "502"])
def test_a_turn_with_an_unknown_outcome_is_sent_once_and_its_write_is_recorded(stack, how):
    def reply(text):
        stack.add("notes", text)
        return stack.request.hang_up() if how == "drop" else stack.request.answer({}, 502)

    stack.reply = reply
    result = stack.run([probe("a", turn("запиши", stores={"notes": 1}), "да")])
    assert (result.returncode, result.statuses, stack.turns) == (3, ["error"], ["запиши"])
    assert result.probes["a"]["stores"] == {"notes": 1}
    assert "outcome unknown" in result.probes["a"]["reason"]


@pytest.mark.parametrize("drips", [True, False])
def test_the_timeout_is_a_total(stack, drips):
    def stall(text):
        if text == "привет":
            return "хорошо"
        request = stack.request
        request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n" if drips else b"")
        while not stack.over.wait(0.05):
            request.wfile.write(b" " if drips else b"")
        return None

    stack.reply = stall
    stack.target(timeout=0.7)
    result = stack.run([probe("slow", turn("думай", reply="хорошо")), probe("next", HELLO)])
    assert result.statuses == ["error", "pass"]
    assert "no whole answer in 0.7 s" in result.probes["slow"]["reason"]


def test_a_write_within_poll_of_a_timeout_is_that_probe_s(stack):
    stack.reply = lambda text: (time.sleep(0.8), stack.add("notes", text), "записала")[2]
    stack.target(timeout=0.6, poll=1.5)
    assert stack.run([probe("a", "запиши")]).probes["a"]["stores"] == {"notes": 1}


@pytest.mark.parametrize("expected", [1, {"match": {"text": {"contains": "{{nonce}}"}}}])
def test_a_still_later_write_passes_no_other_probe(stack, expected):
    stack.reply = lambda text: (
        (stack.add("notes", stack.turns[0]), "да")[1] if stack.turns[1:] else stack.request.hang_up()
    )
    saves = turn("запиши {{nonce}}", stores={"notes": expected})
    result = stack.run([probe("late", saves), probe("liar", saves)])
    assert result.statuses == ["error", "fail"]
    assert "row 1 added by late" in result.stderr


def test_a_stack_that_is_down_at_the_start_says_what_to_check(stack):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        stack.target(url=f"http://127.0.0.1:{unused.getsockname()[1]}", patience=3600)
        result = stack.run(HELLOS)
    assert (result.returncode, result.statuses) == (3, ["error"] * 8)
    assert "Connection refused. Check that it is running" in result.stderr


@pytest.mark.parametrize("path", ["/chat", "/stores", "/idle"])
def test_a_refused_token_is_tried_once(stack, path):
    tries = []
    stack.routes |= {"/idle": lambda _: {"ok": True}}
    stack.routes[path] = lambda request: (tries.append(path), request.answer({}, 401))[1]
    stack.target('[checks.idle]\nlink = "web"\npath = "/idle"\nok = "body.ok"\nready = true')
    result = stack.run(HELLOS)
    assert (result.statuses, tries) == (["error"] * 8, [path])
    assert "refuses the credentials" in result.stderr


def goes_down(stack):
    def reply(text):
        if len(stack.turns) != 2:
            return "хорошо"
        stack.stop()
        return stack.request.answer({"reply": "хорошо"}, 200, {"connection": "close"})

    stack.reply = reply


def test_a_stack_that_goes_down_midway_is_given_up_on(stack):
    goes_down(stack)
    stack.target(stores={})
    result = stack.run(HELLOS)
    assert (result.returncode, result.statuses) == (3, ["pass"] * 2 + ["error"] * 6)
    assert len(records(result.journal, "reset")) <= 4


def test_a_stack_that_comes_back_in_time_costs_no_probe(stack):
    goes_down(stack)
    stop = stack.stop
    stack.stop = lambda: (stop(), stack.later(0.5, stack.start))
    stack.target(patience=20)
    result = stack.run(HELLOS)
    stack.stop = stop
    assert result.statuses == ["pass"] * 8
    assert len(stack.turns) == 8


@pytest.mark.parametrize("resets_hang", [True, False])
def test_a_hung_stack_does_not_time_out_once_for_every_probe(stack, resets_hang):
    stack.reply = lambda text="": (stack.over.wait(), None)[1]
    stack.cancel = stack.reply if resets_hang else stack.cancel
    stack.target(timeout=0.4, poll=0)
    result = stack.run(HELLOS)
    assert (result.returncode, result.statuses) == (3, ["error"] * 8)
    assert len(stack.heard if resets_hang else stack.turns) <= 3


def test_timeouts_with_whole_probes_answered_between_them_do_not_end_a_run(stack):
    stack.reply = lambda text: (text == "убери" and stack.over.wait(), "хорошо")[1]
    stack.target(timeout=0.4, poll=0)
    stack.run([probe(f"p{number}", HELLO, cleanup=["убери"]) for number in range(4)])
    assert stack.turns.count("привет") == 4


@pytest.mark.parametrize("idle_seconds", [0, 0.15])
def test_closing_idle_connections_gives_no_error(stack, idle_seconds):
    def reply(text="отмена"):
        request = stack.request
        # Corked, the answer and the close leave together, however busy this machine is.
        request.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, not idle_seconds)
        request.answer({"reply": "хорошо"})
        request.connection.settimeout(idle_seconds) if idle_seconds else request.hang_up()

    stack.reply = stack.cancel = reply
    stack.target(stores={})
    probes = [probe(f"p{n}", HELLO | {"wait": 0.14 + n * 0.002}, HELLO) for n in range(10)]
    assert stack.run(probes).statuses == ["pass"] * 10


def test_a_link_s_first_connection_is_watched_for_a_close_that_lags_its_answer(stack, monkeypatch):
    def reply(text):
        stack.request.answer({"reply": text})
        time.sleep(0.05)
        stack.request.hang_up()

    stack.reply = reply
    # The real watch is a few milliseconds, too short for a test to aim at.
    monkeypatch.setattr("harness.links.dialer._PROBATION_SECONDS", 30)
    monkeypatch.setattr("harness.links.http.FRESH_SECONDS", 30)
    with assistant.Stack(load_target(stack.target())) as target:
        assert [target.say(text).reply for text in ("раз", "два")] == ["раз", "два"]


def test_a_list_of_messages_is_one_reply(stack):
    stack.reply = lambda text: ["Раз.", "Два."]
    assert stack.run([probe("a", turn("считай", reply={"exact": "Раз.\nДва."}))]).statuses == ["pass"]


@pytest.mark.parametrize(("messages", "status"), [([], "pass"), ([{"text": "ошибка"}], "error")])
def test_a_misspelt_projection_is_not_silence(stack, messages, status):
    stack.reply = lambda text: {"messages": messages}
    stack.cancel = lambda: {"messages": []}
    target = stack.target()
    target.write_text(target.read_text().replace("body.reply", "body.messages[*].txt"))
    assert stack.run([probe("a", turn("раз", reply={"not": "ошибка"}))]).statuses == [status]


@pytest.mark.parametrize(
    "body",
    [{}, {"reply": None}, {"reply": 5}, {"reply": ["a", None]}, b"", b"<html>", {"reply": "", "error": "model down"}],
)
def test_a_reply_that_is_not_text_is_an_error(stack, body):
    stack.reply = lambda text: body
    assert stack.run([probe("a", turn("раз", reply={"not": "ошибка"}))]).statuses == ["error"]


def test_a_redirect_s_own_body_is_no_reply(stack):
    stack.routes["/chat"] = lambda request: request.answer(b"Found.", 302, {"location": "/login"})
    target = stack.target()
    target.write_text(target.read_text().replace("body.reply", "body"))
    assert stack.run([probe("a", turn("раз", stores={}))]).statuses == ["error"]


def test_an_ok_of_its_own_says_what_a_failure_is(stack):
    stack.reply = lambda text: {"reply": "хорошо", "success": False}
    target = stack.target()
    target.write_text(target.read_text().replace("[chat]", '[chat]\nok = "`true`"'))
    assert stack.run([probe("a", HELLO)]).statuses == ["pass"]


def test_a_plain_reply_that_is_only_a_number_is_text(stack):
    stack.routes["/chat"] = lambda _: b"42"
    target = stack.target()
    target.write_text(target.read_text().replace("body.reply", "body"))
    assert stack.run([probe("a", turn("сколько", reply={"exact": "42"}))]).statuses == ["pass"]


def test_missing_false_zero_and_empty_are_told_apart(stack):
    values = ["missing", "false", "0", '""']
    stack.reply = lambda text: {"reply": "да"} | ({} if text == "missing" else {"intent": json.loads(text)})
    expectations = {"false": False, "0": 0, '""': "", "not": {"not": "x"}}
    probes = [
        probe(f"{sent} {name}", turn(sent, fields={"intent": expected}))
        for sent in values
        for name, expected in expectations.items()
    ]
    passed = [name for name, record in stack.run(probes).probes.items() if record["status"] == "pass"]
    assert passed == ["false false", "false not", "0 0", "0 not", '"" ""', '"" not']


def test_hostile_bytes_stay_text(stack):
    body = rb'{"reply": "\u001b[2J\u0000\u2028\u0085\ud800 \\ud800 \ud83d\ude00 ' + b'\xff<script>[red]|\\nPASS x"}'
    stack.reply = lambda text: body
    result = stack.run([probe("a", turn("раз", reply="нет")), probe("b", turn("два", reply="<script>"))])
    assert result.statuses == ["fail", "pass"]
    expected = "\x1b[2J\0\u2028\x85\ufffd \\ud800 😀 \ufffd<script>[red]|\nPASS x"
    assert records(result.journal, "turn")[0]["reply"] == expected
    assert all(json.loads(line) for line in result.journal.read_text().splitlines())
    assert not set(result.stderr) & set("\x1b\0\u2028\x85")
    assert "\nPASS x" not in result.stderr


@pytest.mark.parametrize(
    ("body", "headers", "said"),
    [
        (gzip.compress(b"0" * 40_000_000), {"content-encoding": "gzip"}, "past the limit of 32 MiB"),
        (b'{"reply": "a", "intent": ' + b"[" * 500 + b"]" * 500 + b"}", {}, "nested deeper than the limit"),
        (b"{}", {f"x-{n}": "y" * 60_000 for n in range(30)}, "headers are past the limit"),
    ],
    ids=["gzip bomb", "nesting", "headers"],
)
def test_a_response_past_a_limit_is_an_error(stack, body, headers, said):
    stack.reply = lambda text: stack.request.answer(body, 200, headers)
    assert said in stack.run([probe("a", HELLO)]).probes["a"]["reason"]


def test_a_regex_that_backtracks_without_end_is_an_error(stack):
    stack.reply = lambda text: "а" * 60 + "!"
    result = stack.run([probe("a", turn("раз", reply={"not": {"regex": "^(а|аа)+$"}})), probe("b", "два")])
    assert result.statuses == ["error", "unchecked"]
    assert "ran past 1 s" in result.probes["a"]["reason"]


def test_no_secret_appears_in_any_output(stack):
    env = {"PLAIN": 'he"ad/er+ключ', "WORD": "url-credential", "MY_TOKEN": "named-secret", "SHORT_PASSWORD": "pass"}
    basic = base64.b64encode(b"me:url-credential").decode()

    def echo(text):
        everything = f"{env['PLAIN']} {stack.request.headers['authorization']} URL-Credential {stack.request.path}"
        stack.add("notes", everything)
        if text == "ошибка":
            return stack.request.answer({"error": "x" * 170 + everything}, 401)
        return {"reply": everything, "intent": [everything]}

    stack.reply = echo
    url = stack.url.replace("//", "//me:${WORD}@") + "?k=${MY_TOKEN}&p=${SHORT_PASSWORD}"
    stack.target(url=url, link='headers = { X-Who = "${PLAIN}" }')
    failing = turn("эхо", fields={"intent": "нет"}, stores={})
    result = stack.run([probe("a", "ошибка"), probe("b", failing), probe("c", turn("эхо", reply="basic"))], env=env)
    assert result.statuses == ["error", "fail", "pass"]
    output = result.stdout + result.stderr + result.journal.read_text()
    assert "[secret]" in output
    for piece in ("ad/er", "ключ", "url-cred", "named-sec", basic):
        assert piece.lower() not in output.lower()


def test_a_latin_letter_in_a_russian_word_is_pointed_out(stack):
    stack.reply = lambda text: "Лампa включена"
    reason = stack.run([probe("a", turn("свет", reply="лампа"))]).probes["a"]["reason"]
    assert '"Лампa" mixes Latin and Cyrillic letters' in reason


@pytest.mark.parametrize(("writes_anyway", "status", "sends"), [(False, "pass", 2), (True, "error", 1)])
def test_a_turn_is_sent_again_after_429_only_if_it_changed_nothing(stack, writes_anyway, status, sends):
    def limited(answer):
        def reply(*text):
            if stack.heard.count(stack.heard[-1]) > 1:
                return answer(*text)
            if writes_anyway and text:
                answer(*text)
            return stack.request.answer({}, 429, {"retry-after": 0})

        return reply

    stack.reply, stack.cancel = limited(lambda text: (stack.add("notes", text), "да")[1]), limited(lambda: "отменила")
    result = stack.run([probe("a", turn("запиши", stores={"notes": 1}))])
    assert (result.statuses, len(stack.turns), len(stack.stores["notes"])) == ([status], sends, 1)


def test_a_rate_limit_past_the_timeout_is_an_error_at_once(stack):
    stack.reply = lambda _: stack.request.answer({}, 429, {"retry-after": 3600})
    assert (stack.run([probe("a", HELLO)]).statuses, stack.turns) == (["error"], ["привет"])
