"""A stack whose stores and router are slow, and that streams. It needs only the standard library, to run anywhere."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

STORE_SECONDS, ROUTE_SECONDS = 0.05, 0.2


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        _, kind, argument = self.path.split("/")
        text = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}").get("text")
        with suppress(ConnectionError):
            getattr(self, kind)(argument, text)

    do_POST = do_GET

    def chat(self, _, text):
        self._answer({"reply": text})

    def store(self, name, _):
        time.sleep(STORE_SECONDS)
        self._answer([{"id": number, "text": f"{name} {number}"} for number in range(20)])

    def route(self, _, text):
        time.sleep(ROUTE_SECONDS)
        self._answer({"intent": "query" if "?" in text else "act"})

    def stream(self, count, text):
        self._events([*({"piece": f"слово {number}, "} for number in range(int(count))), {"piece": text}, "done"])
        self.close_connection = True

    def pushes(self, count, _):
        self._events([*({"text": f"сообщение {number}"} for number in range(int(count) - 1)), {"text": "last"}])
        threading.Event().wait()

    def _answer(self, body):
        data = json.dumps(body).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(data), data))

    def _events(self, bodies):
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
        for body in bodies:
            event = f"data: {json.dumps(body)}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        print(server.server_port, flush=True)
        server.serve_forever()
