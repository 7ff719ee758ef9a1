"""facebook/bart-large-mnli as a [judge] for English replies, on loopback. It needs torch and transformers.

It prints its address, and answers {"reply": ..., "claim": ...} with {"holds": ...}. A target for it has:

    language = "en"
    links.nli.url = "${JUDGE_URL}"
    judge = { link = "nli", json = { reply = "{{reply}}", claim = "{{claim}}" }, value = "body.holds" }
"""

import argparse
import json
from http.server import BaseHTTPRequestHandler, HTTPServer

from transformers import pipeline


class EntailmentHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        best = self.server.classify({"text": asked["reply"], "text_pair": asked["claim"]}, truncation=True)
        body = json.dumps({"holds": best["label"] == "entailment"}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="default: a free one")
    with HTTPServer(("127.0.0.1", parser.parse_args().port), EntailmentHandler) as server:
        server.classify = pipeline("text-classification", "facebook/bart-large-mnli")
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
