"""Each kind of link, from this machine."""

import gzip
import select
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from bench.measure import once
from tests.support import links
from tests.support.cli import BIN, ROOT, command, records, started, until, write_json
from tests.support.nginx import nginx
from tests.support.stack import probe, run_probes, turn

PEER = str(ROOT / "tests/support/peer.py")


@contextmanager
def peer(folder, kind):
    place = {"python": sys.executable, "peer": PEER}
    if kind.split()[0] in ("held", "once"):
        yield links.write_target(folder, kind, **place)
        return
    with tempfile.TemporaryDirectory() as short:
        argv = [sys.executable, PEER, *kind.split(), f"{short}/s"]
        with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                yield links.write_target(folder, kind, **place, port=int(server.stdout.readline()), socket=f"{short}/s")
            finally:
                server.kill()


def processes_in(folder):
    def works_there(process):
        try:
            return (process / "cwd").readlink() == folder
        except OSError:
            return False

    return [process for process in Path("/proc").glob("[0-9]*") if works_there(process)]


@pytest.mark.parametrize("kind", links.KINDS)
def test_link_carries_any_text_and_recovers_from_floods_and_late_replies(tmp_path, kind):
    with peer(tmp_path, kind):
        links.assert_carries_any_text(tmp_path, kind, env={"LC_ALL": "C", "PYTHONUTF8": "0"})
        links.assert_survives_a_flood(tmp_path)
        links.assert_drops_a_late_reply(tmp_path)
    until(lambda: not processes_in(tmp_path))


@pytest.mark.parametrize("kind", ["held lines", "once -"])
def test_a_program_that_dies_is_an_error_with_its_last_words(tmp_path, kind):
    with peer(tmp_path, kind):
        result = run_probes(tmp_path, [probe("a", links.echo("умри")), probe("b", links.echo("раз"))])
    assert result.statuses == ["error", "pass"]
    assert "паника" in result.probes["a"]["reason"]


@pytest.mark.parametrize("kind", ["held lines", "once -"])
def test_kill_9_leaves_no_hung_program_behind(tmp_path, kind):
    write_json(tmp_path / "p.json", [probe("a", "зависни")])
    with peer(tmp_path, kind), started("run-probes", "p.json", "--out", "j.jsonl", cwd=tmp_path) as run:
        until(lambda: (tmp_path / "j.jsonl").exists() and records(tmp_path / "j.jsonl", "reset"))
        until(lambda: len(processes_in(tmp_path)) == 3)
        run.send_signal(signal.SIGKILL)
    assert until(lambda: not processes_in(tmp_path))


def test_a_second_message_never_reaches_the_next_turn_on_a_socket(tmp_path):
    with peer(tmp_path, "socket lines"):
        result = run_probes(tmp_path, [probe("a", "дважды", turn("раз", reply="дважды"))])
    assert (result.statuses, records(result.journal, "turn")[1]["reply"]) == (["fail"], "раз")


@pytest.mark.parametrize("kind", ["held lines", "socket lines"])
def test_a_second_message_on_a_held_stream_is_never_green(tmp_path, kind):
    with peer(tmp_path, kind):
        target = tmp_path / "probes.toml"
        target.write_text(target.read_text().replace("socket =", "hold = true\nsocket ="))
        result = run_probes(tmp_path, [probe("a", turn("дважды", reply="секунду", wait=1))])
    assert result.returncode == 3
    assert "sent a second message" in result.stderr


@pytest.mark.parametrize("kind", ["held lines", "socket lines"])
def test_replies_on_a_held_stream_do_not_stay_one_behind(tmp_path, kind):
    """After its stray message the peer is slow, so no answer is ever found waiting before a request."""
    behind = probe("behind", "отстань", turn("ошибка", reply={"not": "ошибка"}))
    with peer(tmp_path, kind):
        target = tmp_path / "probes.toml"
        target.write_text(target.read_text().replace("socket =", "hold = true\nsocket ="))
        result = run_probes(tmp_path, [behind, probe("next", links.echo("раз"))])
    assert result.statuses == ["error", "pass"]


@pytest.mark.parametrize("text", ["а\0б", "я" * 90_000], ids=["NUL", "long"])
def test_an_argument_that_cannot_be_passed_is_that_probe_s_error_alone(tmp_path, text):
    with peer(tmp_path, "once -"):
        result = run_probes(tmp_path, [probe("a", text), probe("b", links.echo("раз"))])
    assert result.statuses == ["error", "pass"]
    assert result.probes["a"]["reason"].startswith("turn 1: not sent")
    assert "outcome_unknown" not in result.probes["a"]


def test_one_flood_after_another_does_not_add_up_in_memory(tmp_path):
    write_json(tmp_path / "p.json", [probe(f"p{number}", "лавина") for number in range(10)])
    with peer(tmp_path, "once -"):
        assert once([BIN / "run-probes", "p.json"], tmp_path, expect=3).mib < 150


def test_a_missing_program_is_named(tmp_path):
    links.write_target(tmp_path, "once -", python="/no/such/helper", peer="x")
    result = run_probes(tmp_path, [probe("a", links.echo("раз"))])
    assert result.returncode == 3
    assert "cannot reach /no/such/helper: No such file or directory" in result.stderr


def test_text_stays_text_in_a_path_a_query_and_a_form(stack):
    def repeat(request):
        url = urlsplit(request.path)
        query, form = parse_qs(url.query), parse_qs(request.body.decode())
        return {"reply": [unquote(url.path.split("/")[2]), query["q"][0], form["f"][0], query["own"][0]]}

    class Any(dict):
        def get(self, path):
            return repeat

    stack.routes = Any()
    (stack.folder / "probes.toml").write_text(
        f'evidence = "live"\n[links.web]\nurl = "{stack.url}/base?own=1&q=old"\n[chat]\nlink = "web"\n'
        'path = "/{{say}}"\nquery = { q = "{{say}}" }\nform = { f = "{{say}}" }\nreply = "body.reply"\n'
    )
    texts = [links.AWKWARD + "/../?#", ".."]
    result = stack.run([probe("a", *(turn(text, reply={"exact": f"{text}\n{text}\n{text}\n1"}) for text in texts))])
    assert result.statuses == ["pass"], result.stderr


def test_a_line_break_never_becomes_a_second_header(stack):
    stack.target(link='headers = { X-Said = "{{say}}" }', stores={})
    result = stack.run([probe("a", turn("раз\r\nX-Admin: 1", reply="хорошо")), probe("b", turn("два", reply="хорошо"))])
    assert result.statuses == ["error", "pass"]
    assert stack.turns == ["два"]


def test_a_redirect_is_read_and_not_followed(stack):
    stack.routes["/chat"] = lambda request: request.answer(b"", 303, {"location": "/next?r=%D0%B4%D0%B0+%26"})
    stack.routes["/next"] = lambda request: stack.heard.append("followed")
    target = stack.target()
    target.write_text(target.read_text().replace('"body.reply"', '"redirect.r"'))
    assert stack.run([probe("a", turn("раз", reply={"exact": "да &"}))]).statuses == ["pass"]
    assert stack.heard == []


@pytest.mark.parametrize(
    "raw",
    [
        b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\n{"rep\r\na\r\nly": "ok"}\r\n0\r\n\r\n',
        b'HTTP/1.0 200 OK\r\n\r\n{"reply": "ok"}',
        b'HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 15\r\n\r\n{"reply": "ok"}',
        b'HTTP/1.1 200 OK\r\nContent-Length: 18\r\n\r\n\xef\xbb\xbf{"reply": "ok"}',
        b'HTTP/1.1 200 OK\nContent-Length: 15\n\n{"reply": "ok"}',
    ],
)
def test_each_way_to_delimit_a_response(stack, raw):
    stack.routes["/chat"] = lambda request: (request.wfile.write(raw), request.hang_up())[1]
    stack.target(stores={})
    result = stack.run([probe("a", turn("раз", reply={"exact": "ok"}))])
    assert result.statuses == ["pass"], result.stderr


def test_a_response_cut_short_is_never_read_as_whole(stack):
    cut = b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"reply": "ok"}'
    stack.reply = lambda text: (stack.request.wfile.write(cut), stack.request.hang_up())[1]
    assert stack.run([probe("a", turn("раз", reply="ok"))]).statuses == ["error"]


def test_a_declared_charset_and_gzip_are_honoured(stack):
    headers = {"content-type": "application/json; charset=windows-1251", "content-encoding": "gzip"}
    stack.reply = lambda text: stack.request.answer(gzip.compress('{"reply": "ёж"}'.encode("cp1251")), 200, headers)
    assert stack.run([probe("a", turn("раз", reply={"exact": "ёж"}))]).statuses == ["pass"]


@pytest.fixture
def secure(stack):
    with nginx(stack, tls=True) as url:
        yield url


def test_tls_is_verified(stack, secure):
    probes = [probe("a", turn("раз", reply="хорошо", stores={}), turn("два", reply="хорошо"))]
    stack.target(url=secure)
    refused = stack.run(probes)
    assert (refused.returncode, stack.heard) == (3, [])
    assert "certificate verify failed" in refused.stderr
    stack.target(url=secure, link='ca_file = "ca.pem"')
    assert stack.run(probes).statuses == ["pass"]


def test_the_doctor_tells_one_tls_fault_from_another(stack, secure):
    for url, advice in ((secure, "as `ca_file`"), (stack.url.replace("http", "https"), "does not speak TLS")):
        stack.target(url=url)
        assert advice in command("probes", "doctor", cwd=stack.folder).stdout


@pytest.fixture
def proxy():
    """Passes bytes on to loopback, and keeps each connection's first request head."""

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            head = self.request.recv(65536)
            server.heads.append(head.decode())
            with socket.create_connection(("127.0.0.1", server.upstream)) as upstream:
                tunnel = head.startswith(b"CONNECT")
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n") if tunnel else upstream.sendall(head)
                other = {self.request: upstream, upstream: self.request}
                while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as server:
        server.heads, server.daemon_threads = [], True
        server.line = f'proxy = "http://me:secret@127.0.0.1:{server.server_address[1]}"'
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_link_may_name_a_proxy(stack, proxy):
    proxy.upstream = stack.port
    stack.target(link=proxy.line, stores={})
    assert stack.run([probe("a", turn("раз", reply="хорошо"))]).statuses == ["pass"]
    assert proxy.heads[0].startswith(f"POST {stack.url}/chat HTTP/1.1")
    assert "proxy-authorization: Basic bWU6c2VjcmV0" in proxy.heads[0]


def test_tls_goes_through_a_proxy_by_tunnel(stack, secure, proxy):
    proxy.upstream = urlsplit(secure).port
    stack.target(url=secure, link=f'{proxy.line}\nca_file = "ca.pem"')
    assert stack.run([probe("a", turn("раз", reply="хорошо"))]).statuses == ["pass"]
    assert proxy.heads[0].startswith(f"CONNECT 127.0.0.1:{proxy.upstream} HTTP/1.1")


def test_a_proxy_in_the_environment_is_ignored(stack, proxy):
    address = f"http://127.0.0.1:{proxy.server_address[1]}"
    env = {"http_proxy": address, "HTTP_PROXY": address, "ALL_PROXY": address, "no_proxy": "[::1]"}
    assert stack.run([probe("a", turn("раз", reply="хорошо"))], env=env).statuses == ["pass"]
    assert proxy.heads == []
