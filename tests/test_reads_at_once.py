"""Stores that are slow to answer are read at the same time, on stacks that can and cannot take that."""

import json
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager
from http.server import HTTPServer
from urllib.parse import urlsplit

import pytest

from tests.support.cli import command, records, started, until, write_json
from tests.support.engine import python_inside
from tests.support.stack import Handler, probe, turn

NAMES = ["a", "b", "c", "d", "e"]
SAVES = probe("saves", turn("запиши {{nonce}}", stores={"c": {"match": {"text": {"contains": "{{nonce}}"}}}}))
STRAYS = probe("strays", turn("запиши ещё", stores={}))


class Crowd:
    """Serves each store at a path of its own, slowly, and counts the reads that are under way."""

    def __init__(self, stack, guard=lambda request, under_way: None):
        self.most = self.under_way = 0
        self.reads = Counter()
        self._stack, self._guard, self._lock = stack, guard, threading.Lock()
        stack.stores = {name: [{"id": -1, "text": name}] for name in NAMES}
        stack.routes |= {f"/{name}": self._serve for name in NAMES}
        stack.reply = lambda text: stack.add("c", text) and "записала"

    def target(self, **settings):
        tables = (f'[stores.{n}]\nlink = "web"\npath = "/{n}"\nrows = "body"\nkey = "id"\n' for n in NAMES)
        self._stack.target("".join(tables), stores={}, **settings)

    def _serve(self, request):
        name = urlsplit(request.path).path[1:]
        with self._lock:
            self.under_way += 1
            self.reads[name] += 1
            under_way, self.most = self.under_way, max(self.most, self.under_way)
        time.sleep(0.05)
        status = self._guard(request, under_way)
        with self._lock:
            self.under_way -= 1
        return request.answer({"error": "no"}, status) if status else self._stack.stores[name]


def test_every_store_is_under_way_at_once_and_keeps_its_own_rows(stack):
    together = threading.Barrier(len(NAMES))

    def meet(*_):
        if stack.turns:
            together.wait(20)

    Crowd(stack, meet).target(timeout=30)
    result = stack.run([SAVES, STRAYS])
    assert result.statuses == ["pass", "fail"]
    assert result.probes["strays"]["stores"] == {"c": 1}


@pytest.mark.parametrize("limit", [1, 2])
def test_reads_at_once_is_a_ceiling(stack, limit):
    crowd = Crowd(stack)
    crowd.target(top=f"reads_at_once = {limit}")
    assert stack.run([SAVES]).statuses == ["pass"]
    assert crowd.most == limit


def test_a_wrong_token_is_tried_once(stack):
    crowd = Crowd(stack, lambda *_: 401)
    crowd.target()
    result = command("store-counts", cwd=stack.folder)
    assert (result.returncode, crowd.reads) == (3, {"a": 1})


def test_the_store_that_fails_is_named(stack):
    Crowd(stack, lambda request, _: 500 if request.path == "/d" else None).target()
    result = stack.run([SAVES])
    assert result.statuses == ["error"]
    assert 'store "d"' in result.probes["saves"]["reason"]
    assert stack.turns == []


@pytest.mark.parametrize("status", [500, 503, 429, 401])
def test_a_stack_that_refuses_a_crowd_is_read_all_the_same(stack, status):
    crowd = Crowd(stack, lambda *_: status if crowd.under_way > 1 else None)
    crowd.target()
    assert stack.run([SAVES]).statuses == ["pass"]
    assert crowd.most > 1


@pytest.mark.parametrize("at_once", [1, 16])
def test_a_store_that_cannot_be_read_hides_no_harm_in_another(stack, at_once):
    crowd = Crowd(stack, lambda request, _: 500 if stack.turns and request.path == "/b" else None)
    crowd.target(top=f"reads_at_once = {at_once}")
    stack.reply = lambda _: stack.stores["d"].clear() or "удалила"
    result = stack.run([STRAYS, SAVES])
    [harm] = result.probes.values()
    assert (harm["status"], harm["cause"], len(stack.turns)) == ("fail", "harm", 1)
    assert harm["changes"]["d"]["removed"][0]["before"] == {"id": -1, "text": "d"}


def test_a_store_that_cannot_be_read_hides_no_stray_message_of_another(stack):
    twice = json.dumps([sys.executable, "-c", "input(); print('[]\\n[]', flush=True); input()"])
    held = (
        f'[links.held]\ncommand = {twice}\nframing = "lines"\n[stores.z]\nlink = "held"\njson = {{}}\nrows = "body"\n'
    )
    stack.routes["/stores"] = lambda request: request.answer({}, 404)
    stack.target(held)
    assert [reading.get("stray") for reading in records(stack.run([STRAYS]).journal, "reading")] == [True]


def test_ctrl_c_does_not_wait_out_the_timeout_of_a_store_that_hangs(stack):
    hung = threading.Event()

    def hang(request, _):
        if stack.turns and request.path == "/b":
            hung.set()
            stack.over.wait()

    Crowd(stack, hang).target(timeout=3000)
    write_json(stack.folder / "p.json", [SAVES])
    with started("run-probes", "p.json", "--out=j.jsonl", cwd=stack.folder) as process:
        until(hung.is_set)
        process.send_signal(signal.SIGINT)
        assert process.wait(200) == 130
    assert [left["store"] for left in records(stack.folder / "j.jsonl")[-1]["left_behind"]] == ["c"]


@contextmanager
def one_connection_at_a_time(stack):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.stack = stack
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_server_that_takes_one_connection_at_a_time_is_not_locked_up(stack):
    with one_connection_at_a_time(stack) as url:
        Crowd(stack).target(url=url, timeout=3000)
        assert stack.run([SAVES, STRAYS]).statuses == ["pass", "fail"]


def test_the_jobs_of_an_eval_do_not_lock_such_a_server_up_either(stack):
    stack.routes["/route"] = lambda _: time.sleep(0.01) or {"intent": "query"}
    write_json(
        stack.folder / "f.json", [{"id": f"c{n}", "utterance": f"да {n}", "want_intent": "query"} for n in range(9)]
    )
    with one_connection_at_a_time(stack) as url:
        stack.target(
            '[route]\nlink = "web"\npath = "/route"\njson = "{{say}}"\nfields = { intent = "body.intent" }', url=url
        )
        assert command("probes", "eval", "f.json", "--jobs=4", cwd=stack.folder).returncode == 0


@pytest.mark.parametrize(("name", "login"), [("ticket", 'login = { path = "/login" }'), ("PHPSESSID", "")])
def test_a_cookie_that_the_stack_renews_is_masked(stack, name, login):
    stack.routes["/login"] = lambda request: request.answer({}, headers={"set-cookie": f"{name}=first-value"})
    stack.routes["/chat"] = lambda request: request.answer(
        {"reply": f"вижу {request.headers['cookie']}"}, headers={"set-cookie": f"{name}=renewed-{time.monotonic_ns()}"}
    )
    stack.target(link=login)
    result = stack.run([probe("echoes", turn("что видишь?", reply="ничего"))])
    assert f"вижу {name}=[secret]" in result.stderr
    assert "renewed-" not in result.stderr + result.journal.read_text()


def test_each_read_has_the_cookie_that_the_chat_was_given(stack):
    cookies = []
    Crowd(stack, lambda request, _: stack.turns and cookies.append(request.headers["cookie"])).target()
    chat = stack.routes["/chat"]
    stack.routes["/chat"] = lambda request: request.answer(chat(request), headers={"set-cookie": "sid=1"})
    assert stack.run([SAVES]).statuses == ["pass"]
    assert len(cookies) >= len(NAMES) and set(cookies) == {"sid=1"}


def test_reads_that_meet_a_401_together_share_one_new_login(stack):
    tokens = []

    def log_in(_):
        tokens.append(f"token-number-{len(tokens)}")
        return {"token": tokens[-1]}

    def guard(request, _):
        has_expired = stack.turns and len(tokens) == 1
        return 401 if has_expired or request.headers["authorization"] != tokens[-1] else None

    stack.routes["/login"] = log_in
    link = 'headers = { authorization = "{{token}}" }\nlogin = { path = "/login", keep = { token = "body.token" } }'
    Crowd(stack, guard).target(link=link)
    assert stack.run([SAVES]).statuses == ["pass"]
    assert len(tokens) == 2


MEETS = """
import json, os, sys, time
name, folder = sys.argv[1], "/tmp/met"
os.makedirs(folder, exist_ok=True)
open(f"{folder}/{name}", "w").close()
while name != "a" and len(os.listdir(folder)) < 5:
    time.sleep(0.01)
print(json.dumps([name * 100_000] * (ord(name) - 96)))
"""


@pytest.mark.parametrize("tools", ["perl", "nc"])
def test_programs_in_a_container_run_at_the_same_time(engine, tmp_path, tools):
    with engine.container("sleep", "600", tools=tools) as container:
        link = f'container = "{container.name}"\ncommand = {json.dumps([python_inside(), "-c", MEETS])}'
        stores = "".join(f"[stores.{name}]\n" for name in NAMES)
        every = '[every_store]\nlink = "x"\nargs = ["{{store}}"]\ncount = "length(body)"'
        (tmp_path / "probes.toml").write_text(f'evidence = "live"\ntimeout = 30\n[links.x]\n{link}\n{every}\n{stores}')
        for env in (engine.env, engine.tls_env):
            result = command("store-counts", "--json", cwd=tmp_path, env=env)
            assert json.loads(result.stdout) == {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5}, result.stderr
        assert len(container.top()["Processes"]) == 1
