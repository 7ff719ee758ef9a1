"""The tutorial's toy assistant. It streams its replies, saves notes after it has replied, and has one bug.

Usage: python3 notebot.py PORT
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Timer

LAG_SECONDS = 0.3
notes = {1: "ключи в коробке"}
ids = count(2)


def save_later(text: str) -> None:
    Timer(LAG_SECONDS, notes.__setitem__, (next(ids), text)).start()


def answer(text: str) -> str:
    if "запиши" in text or "записать" in text:  # The bug: a question about saving is saved too.
        save_later(text.removeprefix("запиши: "))
    if text == "отмена":
        return "Нечего отменять."
    if text.startswith("запиши: "):
        return "Записала."
    if text.startswith("найди "):
        found = [note for note in list(notes.values()) if text.removeprefix("найди ") in note]
        return f"Нашла: {'; '.join(found)}." if found else "Ничего не нашла."
    return "Решать вам." if text.endswith("?") else "Привет!"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        reply = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
        pieces = [json.dumps({"text": reply[start : start + 4]}) for start in range(0, len(reply), 4)]
        tokens = "".join(f"event: token\ndata: {piece}\n\n" for piece in pieces)
        self.respond("text/event-stream", tokens + "event: done\ndata: {}\n\n")

    def do_GET(self) -> None:
        rows = [{"id": key, "text": text} for key, text in list(notes.items())]
        self.respond("application/json", json.dumps({"items": rows}))

    def do_DELETE(self) -> None:
        notes.pop(int(self.path.removeprefix("/notes/")), None)
        self.respond("application/json", "{}")

    def respond(self, content_type: str, body: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler) as server:
    print(f"Listening on port {server.server_port}", flush=True)
    server.serve_forever()
