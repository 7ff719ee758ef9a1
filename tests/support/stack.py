"""A small assistant on a real socket, which a test bends into the fault that it needs."""

import itertools
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.cli import command, records, write_json

TARGET = """
evidence = "{evidence}"
timeout = {timeout}
settle = {settle}
poll = {poll}
patience = {patience}
{top}

[links.web]
url = "{url}"
{link}

[chat]
link = "web"
path = "/chat"
json = {{ text = "{{{{say}}}}" }}
reply = "body.reply"
fields = {{ intent = "body.intent", id = "body.id" }}
"""
STORE = """
[stores.{name}]
link = "web"
path = "/stores"
rows = "body.{name}"
key = "id"
"""
REMOVE = 'remove = { link = "web", path = "/remove", json = { store = "{{store}}", id = "{{key}}" } }'


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        route = self.server.stack.routes.get(urlsplit(self.path).path)
        answer = route(self) if route else self.answer({"error": "no such path"}, 404)
        if answer is not None:
            self.answer(answer)

    do_POST = do_PUT = do_GET

    def handle_one_request(self):
        with suppress(OSError):
            super().handle_one_request()

    def answer(self, body, status=200, headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (("content-length", len(data)), *dict(headers).items()):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def hang_up(self):
        self.close_connection = True

    def log_message(self, *_):
        pass


class Stack:
    """`reply(text)` gives a text, a whole body, or None after answering through `stack.request` itself."""

    def __init__(self, folder):
        self.folder = folder
        self.heard = []
        self.stores = {"notes": [], "tasks": []}
        self.routes = {"/chat": self._chat, "/stores": lambda _: self.stores, "/remove": self._remove}
        self.reply = lambda text: "хорошо"
        self.cancel = lambda: "отменила"
        # A handler that hangs waits for this.
        self.over = threading.Event()
        self.port = 0
        self._ids = itertools.count(1)
        self._runs = itertools.count(1)
        self._local = threading.local()
        self.start()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def request(self):
        return self._local.request

    @property
    def turns(self):
        return [text for text in self.heard if text != "отмена"]

    def start(self, wrap=lambda listener: listener):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self._server.socket = wrap(self._server.socket)
        self._server.stack = self
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def add(self, store, text, **columns):
        row = {"id": next(self._ids), "text": text, **columns}
        self.stores[store] = [*self.stores.get(store, []), row]
        return row

    def later(self, seconds, action, *args):
        timer = threading.Timer(seconds, action, args)
        timer.daemon = True
        timer.start()

    def target(self, extra="", *, stores=None, name="probes.toml", **settings):
        """Writes a target file. `stores` maps a store to more lines for its table; `extra` is appended."""
        defaults = {"evidence": "live", "timeout": 10, "settle": 0, "poll": 0.1, "patience": 0.5, "top": "", "link": ""}
        text = TARGET.format(**{"url": self.url} | defaults | settings)
        for store, lines in (dict.fromkeys(self.stores, "") if stores is None else stores).items():
            text += STORE.format(name=store) + lines + "\n"
        (self.folder / name).write_text(text + extra, encoding="utf-8")
        return self.folder / name

    def run(self, probes, *args, **options):
        """Runs probes with the folder's probes.toml. The result also has `journal`, `probes` and `statuses`."""
        if not (self.folder / "probes.toml").exists():
            self.target()
        return run_probes(self.folder, probes, *args, journal=f"run-{next(self._runs)}.jsonl", **options)

    def _remove(self, request):
        asked = json.loads(request.body)
        self.stores[asked["store"]] = [row for row in self.stores[asked["store"]] if row["id"] != asked["id"]]
        return {}

    def _chat(self, request):
        self._local.request = request
        text = json.loads(request.body)["text"]
        self.heard.append(text)
        reply = self.cancel() if text == "отмена" else self.reply(text)
        return {"reply": reply} if isinstance(reply, str | list) else reply


def run_probes(folder, probes, *args, journal="run.jsonl", **options):
    write_json(folder / "probes_test.json", probes)
    result = command("run-probes", "probes_test.json", "--out", journal, *args, cwd=folder, **options)
    assert "Traceback" not in result.stderr, result.stderr
    result.journal = folder / journal
    results = records(result.journal, "probe") if result.journal.exists() else []
    result.probes = {record["id"]: record for record in results}
    result.statuses = [record["status"] for record in results]
    return result


def probe(name, *turns, **keys):
    return {"id": name, "turns": list(turns), **keys}


def turn(say, **keys):
    return {"say": say, **keys}
