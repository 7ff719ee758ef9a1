"""The two protocols: HTTP for chat and feeds, JSON lines on a Unix socket for readback."""

import json
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from queue import Empty, SimpleQueue
from socketserver import StreamRequestHandler
from typing import Any

from harness.sandbox.assistant import RuleAssistant
from harness.sandbox.router import route
from harness.sandbox.stores import COLUMNS
from harness.sandbox.tools import ATTENTION

MAX_REQUEST_BYTES = 1 << 20
MAX_TEXT_CHARACTERS = 10_000
Json = dict[str, Any]


class BadRequest(Exception):
    pass


class Service:
    """What both protocols serve. One lock guards the conversation and the stores."""

    def __init__(self, assistant: RuleAssistant, delay_seconds: float) -> None:
        self.pushes = assistant.pushes
        self.lock = assistant.pushes.lock
        self._assistant = assistant
        self._delay_seconds = delay_seconds

    def chat(self, request: Json) -> Json:
        text = _text(request)
        if self._delay_seconds:
            time.sleep(self._delay_seconds)
        with self.lock:
            reply, taken = self._assistant.hear(text)
        fields = taken.fields()
        return {"reply": reply, **{name: fields[name] for name in ("intent", "source", "reach")}}

    def feed(self, path: str) -> Json | None:
        match path:
            case "/health":
                return {"status": "ok"}
            case "/api/v1/tools/attention":
                return {"items": ATTENTION}
            case "/api/v1/tools/changes":
                with self.lock:
                    acts = self._assistant.stores.personal("acts")
                return {"items": [act for act in acts if act["reach"] == "praxis"]}
        return None

    def call(self, request: Json) -> Json:
        assistant = self._assistant
        with self.lock:
            assistant.catch_up()
            match request.get("method"):
                case "counts":
                    return assistant.stores.counts()
                case "parked":
                    return {"parked": assistant.parked is not None}
                case "about":
                    model = "reworded rules" if assistant.phrases.rewords else "rules"
                    return {"build": "+".join(["sandbox", *sorted(assistant.defects)]), "model": model}
                case "route":
                    return route(_text(request), assistant.defects).fields()
                case "delete" if request.get("store") in list(COLUMNS):
                    assistant.stores.remove(request["store"], [{"id": _number(request, "id", 0, 0)}])
                    return {"ok": True}
                case str(store) if store in COLUMNS:
                    limit = _number(request, "limit", least=1, default=1000)
                    rows = assistant.stores.page(store, _number(request, "after", 0, 0), limit + 1)
                    return {"rows": rows[:limit], "more": len(rows) > limit}
        raise BadRequest(f'"method" must be one of: counts, parked, about, route, delete, {", ".join(COLUMNS)}')


def _decode(data: bytes) -> Json:
    try:
        request = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"the request is not JSON: {error}") from error
    if not isinstance(request, dict):
        raise BadRequest("the request must be a JSON object")
    return request


def _encode(response: Json) -> bytes:
    return json.dumps(response, ensure_ascii=False).encode() + b"\n"


def _text(request: Json) -> str:
    text = request.get("text")
    if not isinstance(text, str) or len(text) > MAX_TEXT_CHARACTERS:
        raise BadRequest(f'"text" must be a string of at most {MAX_TEXT_CHARACTERS} characters')
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise BadRequest('"text" holds half of a surrogate pair') from error
    return text


def _number(request: Json, name: str, least: int, default: int) -> int:
    number = request.get(name)
    if number is None:
        return default
    if type(number) is not int or not least <= number < 2**53:
        raise BadRequest(f'"{name}" must be null or a whole number, {least} or more')
    return number


class IpcHandler(StreamRequestHandler):
    server: Any

    def handle(self) -> None:
        while line := self.rfile.readline(MAX_REQUEST_BYTES + 1):
            if len(line) > MAX_REQUEST_BYTES:
                self.wfile.write(_encode({"error": f"a request is at most {MAX_REQUEST_BYTES} bytes"}))
                return
            try:
                response = self.server.service.call(_decode(line))
            except BadRequest as error:
                response = {"error": str(error)}
            self.wfile.write(_encode(response))


class HttpHandler(BaseHTTPRequestHandler):
    server: Any
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if path == "/events":
            self._push_events()
        elif feed := self.server.service.feed(path):
            self._respond(200, feed.get("items", feed) if "limit=" in query else feed)
        else:
            self.send_error(404, "GET serves /health, /events, /api/v1/tools/attention and /api/v1/tools/changes")

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            return self.send_error(411, "send a Content-Length")
        if float(length) > MAX_REQUEST_BYTES:
            return self.send_error(413, f"a request is at most {MAX_REQUEST_BYTES} bytes")
        body = self.rfile.read(int(float(length)))
        if self.path.partition("?")[0] != "/api/chat":
            return self.send_error(404, "POST serves /api/chat")
        try:
            return self._respond(200, self.server.service.chat(_decode(body)))
        except BadRequest as error:
            return self._respond(400, {"error": str(error)})

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        # The base class blames the server for an unknown method (501) or HTTP version (505).
        status = {501: 405, 505: 400}.get(code, code)
        self.close_connection = True  # a body may be left unread
        self._respond(status, {"error": message or HTTPStatus(status).phrase})

    def _push_events(self) -> None:
        pushes, queue = self.server.service.pushes, SimpleQueue[Json]()
        self.close_connection = True
        pushes.listeners.append(queue)
        try:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
            while True:
                try:
                    self.wfile.write(b"event: push\ndata: " + _encode(queue.get(timeout=10)) + b"\n")
                except Empty:
                    # Only a write shows that the listener has gone.
                    self.wfile.write(b": still here\n\n")
        finally:
            with pushes.lock:
                pushes.listeners.remove(queue)

    def _respond(self, status: int, response: Json) -> None:
        body = _encode(response)
        head = (
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
            f"Connection: {'close' if self.close_connection else 'keep-alive'}\r\n\r\n"
        )
        self.wfile.write(head.encode() + body)
