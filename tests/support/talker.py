"""An assistant that answers word by word, on every wire that streams: talker.py WIRE [SOCKET]."""

import itertools
import json
import socketserver
import struct
import sys
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def messages(request):
    text, mine = request["text"], {"id": request["id"]}
    yield {"id": 0, "word": "чужое "}
    if text == "без конца":
        yield from itertools.repeat(mine | {"word": "ещё "})
    while text == "по капле":
        yield mine | {"word": "кап "}
        time.sleep(0.05)
    for word in ["я"] * 10_000 if text == "много" else text.split(" "):
        yield mine | {"word": word + " "}
    if text == "оборви":
        raise ConnectionAbortedError
    yield mine | {"done": True}
    yield {"id": 0, "word": "лишнее "}


def encoded(request):
    return (json.dumps(message, ensure_ascii=False).encode() for message in messages(json.loads(request)))


def serve_frames(source, sink, framing):
    with suppress(OSError):
        while head := source.readline() if framing == "lines" else source.read(4):
            for body in encoded(head if framing == "lines" else source.read(struct.unpack(">I", head)[0])):
                sink.write(body + b"\n" if framing == "lines" else struct.pack(">I", len(body)) + body)
                sink.flush()


def serve_websocket(connection):
    from websockets.exceptions import ConnectionClosed

    with suppress(ConnectionClosed, OSError):
        connection.send('{"hello": true}')
        for request in connection:
            for body in encoded(request):
                # In two fragments, with a letter cut between them.
                connection.send([body[:-4], body[-4:]], text=True)


class Frames(socketserver.StreamRequestHandler):
    def handle(self):
        serve_frames(self.rfile, self.wfile, sys.argv[1].removeprefix("socket-"))


class Http(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        is_sse, self.close_connection = sys.argv[1] == "sse", True
        request = self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if is_sse else "application/x-ndjson")
        self.send_header("transfer-encoding", "chunked")
        self.send_header("connection", "close")
        self.end_headers()
        with suppress(OSError):
            for body in encoded(request):
                piece = b": wait\r\n\r\ndata: " + body + b"\r\n\r\n" if is_sse else body + b"\n"
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


def main(wire, path=None):
    if wire == "held":
        return serve_frames(sys.stdin.buffer, sys.stdout.buffer, "lines")
    if wire == "ws":
        from websockets.sync.server import serve

        server = serve(serve_websocket, "127.0.0.1", 0)
    elif wire in ("sse", "ndjson"):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Http)
    else:
        socketserver.ThreadingUnixStreamServer.daemon_threads = True
        server = socketserver.ThreadingUnixStreamServer(path, Frames)
    print(0 if wire.startswith("socket") else server.socket.getsockname()[1], flush=True)
    return server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
