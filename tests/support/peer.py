"""An echoing assistant for every kind of link: peer.py http|unix-http|socket|held|once FRAMING [ADDRESS or TEXT]."""

import json
import os
import socketserver
import struct
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def answer(text):
    if text == "зависни":
        time.sleep(60)
    if text == "опоздай":
        time.sleep(1.3)
    if text == "умри":
        print("паника", file=sys.stderr, flush=True)
        os._exit(9)
    reply = "я" * 500_000 if text == "много" else text
    return json.dumps({"reply": reply, "pid": os.getpid()}, ensure_ascii=False).encode()


def serve_frames(source, sink, framing):
    lag = 0
    while head := source.readline() if framing == "lines" else source.read(4):
        text = json.loads(head if framing == "lines" else source.read(struct.unpack(">I", head)[0]))["text"]
        body = answer(text)
        if text == "дважды":
            sink.write(answer("секунду") + b"\n")
            sink.flush()
            time.sleep(0.2)
        if text == "отстань":
            sink.write(answer("новость") + b"\n")
            sink.flush()
            lag = 0.2
        time.sleep(lag)
        if text == "лавина":
            sink.write(b"\xff\xff\xff\xff")
            while True:
                sink.write(b"x" * 65536)
        sink.write(body + b"\n" if framing == "lines" else struct.pack(">I", len(body)) + body)
        sink.flush()


class Frames(socketserver.StreamRequestHandler):
    def handle(self):
        serve_frames(self.rfile, self.wfile, sys.argv[2])


class Http(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["content-length"])))["text"]
        body = answer(text)
        self.send_response(200)
        self.send_header("content-length", 2**30 if text == "лавина" else len(body))
        self.end_headers()
        while text == "лавина":
            self.wfile.write(b"x" * 65536)
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def main(kind, framing, argument=None):
    if kind == "once":
        argument = os.fsencode(argument).decode()
        while argument == "лавина":
            sys.stdout.buffer.write(b"x" * 65536)
        sys.stdout.buffer.write(answer(argument))
    elif kind == "held":
        serve_frames(sys.stdin.buffer, sys.stdout.buffer, framing)
    else:
        socketserver.ThreadingUnixStreamServer.daemon_threads = True
        if kind == "http":
            server = ThreadingHTTPServer(("127.0.0.1", 0), Http)
        else:
            server = socketserver.ThreadingUnixStreamServer(argument, Frames if kind == "socket" else Http)
        print(server.server_address[1] if kind == "http" else 0, flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
