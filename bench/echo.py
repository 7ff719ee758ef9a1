"""An assistant that costs next to nothing: echo.py [SECONDS A TURN [ROWS IN ITS STORE]]."""

import json
import socket
import sys
import threading
import time

import httptools

DELAY = float(sys.argv[1]) if sys.argv[1:] else 0
ROWS = [{"id": n, "text": f"заметка номер {n}", "done": False} for n in range(int(sys.argv[2]) if sys.argv[2:] else 0)]
STORED = [json.dumps(row, ensure_ascii=False) for row in ROWS]


class Client:
    def __init__(self, connection):
        self.connection, self.body = connection, b""

    def serve(self):
        parser = httptools.HttpRequestParser(self)
        with self.connection:
            while data := self.connection.recv(65536):
                parser.feed_data(data)

    def on_body(self, data):
        self.body += data

    def on_message_complete(self):
        body = (self.reply(json.loads(self.body)["text"]) if self.body else f"[{','.join(STORED)}]").encode()
        head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n" % len(body)
        self.body = b""
        self.connection.sendall(head + body)

    def reply(self, text):
        if DELAY:
            time.sleep(DELAY)
        if text.startswith("запиши"):
            STORED.append(json.dumps({"id": len(STORED), "text": text}))
        return json.dumps({"reply": "Слово, да? " * 60_000 + text if text == "много" else text}, ensure_ascii=False)


with socket.create_server(("127.0.0.1", 0)) as listener:
    print(listener.getsockname()[1], flush=True)
    while True:
        accepted = listener.accept()[0]
        accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=Client(accepted).serve, daemon=True).start()
