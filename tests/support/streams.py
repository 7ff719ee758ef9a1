"""Streams that a test scripts: a WebSocket server, and server-sent events on the test's assistant."""

import json
import threading
from contextlib import contextmanager, suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve


@contextmanager
def websocket_server(handle, **options):
    """Gives its host and port."""

    def handler(connection):
        with suppress(ConnectionClosed):
            handle(connection)

    with serve(handler, "127.0.0.1", 0, **options) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.socket.getsockname()[1]}"


def event(body, name=""):
    data = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
    return (f"event: {name}\n" * bool(name) + f"data: {data}\n\n").encode()


def stream(request, *events):
    request.answer(b"".join(events), headers={"content-type": "text/event-stream; charset=utf-8"})


class Pushes:
    """Serves /events, and holds it open."""

    def __init__(self, stack):
        self.listeners = []
        self.subscriptions = 0
        self._stack = stack
        stack.routes["/events"] = self._subscribe

    def send(self, *events):
        for request, _ in self.listeners:
            with suppress(OSError, ValueError):
                request.wfile.write(b"".join(events))

    def drop(self):
        listeners, self.listeners = self.listeners, []
        for request, released in listeners:
            request.connection.shutdown(2)
            released.set()

    def _subscribe(self, request):
        self.subscriptions += 1
        self.listeners.append((request, released := threading.Event()))
        request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        while not (released.wait(0.05) or self._stack.over.is_set()):
            pass
        request.hang_up()


def write_target(folder, text, top=""):
    (folder / "probes.toml").write_text(f'evidence = "live"\nsettle = 0\npoll = 0.5\npatience = 0.3\n{top}\n{text}')
    return folder / "probes.toml"
