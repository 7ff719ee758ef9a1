"""The shipped `openai` target on a real llama-server. The model is tiny, so only the wire is judged."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import pytest

from tests.agno.runs import SECONDS, TOO_LONG, call, edit, run, start_from
from tests.support.cli import command

CAPITAL = "What is the capital of France?"
ANYTHING = {"regex": "\\S"}


@pytest.fixture
def tap(tmp_path):
    """Passes each request on, and notes the messages that went in and the pieces that came out."""
    start_from("openai", tmp_path)
    seen = []

    class Relay(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            answer = httpx.post(os.environ["LLM_URL"] + self.path, content=body, trust_env=False, timeout=SECONDS)
            chunks = [json.loads(line[6:]) for line in answer.text.split("\n") if line.startswith("data: {")]
            pieces = [piece for chunk in chunks if (piece := chunk["choices"][0]["delta"].get("content"))]
            seen.append(SimpleNamespace(messages=json.loads(body)["messages"], pieces=pieces))
            self.send_response(answer.status_code)
            self.send_header("content-type", answer.headers["content-type"])
            self.end_headers()
            self.wfile.write(answer.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield SimpleNamespace(env={"LLM_URL": f"http://127.0.0.1:{server.server_port}"}, seen=seen)
        server.shutdown()


def test_a_streamed_reply_is_checked_whole(tap, tmp_path):
    [turn] = run(tmp_path, tap.env, first=[{"say": CAPITAL, "reply": ANYTHING}]).turns
    [pieces] = [exchange.pieces for exchange in tap.seen]
    assert len(pieces) > 2
    assert turn["reply"] == "".join(pieces)

    # No one piece holds this text. The same reply is judged again, since a model need not repeat itself.
    across = [{"id": "first", "turns": [{"say": CAPITAL, "reply": {"not": "".join(pieces[:3])}}]}]
    (tmp_path / "probes.json").write_text(json.dumps(across))
    done = command("probes", "rescore", "first.jsonl", "probes.json", cwd=tmp_path)
    assert done.returncode == 1, done.stdout + done.stderr


def test_the_second_turn_is_sent_with_the_first_and_the_next_probe_without_them(tap, tmp_path):
    asked = {"say": CAPITAL, "reply": ANYTHING}
    result = run(tmp_path, tap.env, first=[asked, asked | {"say": "And of Italy?"}], second=[asked])
    opening = {"role": "user", "content": CAPITAL}
    answer = {"role": "assistant", "content": "".join(tap.seen[0].pieces)}
    history = [opening, answer, {"role": "user", "content": "And of Italy?"}]
    assert [exchange.messages for exchange in tap.seen] == [[opening], history, [opening]], result.output


def test_a_reply_that_was_cut_off_or_refused_is_an_error(tmp_path):
    start_from("openai", tmp_path)
    edit(tmp_path, "stream = true", "stream = true, max_tokens = 2")
    lenient = {"reply": {"not": "Berlin"}}
    result = run(tmp_path, cut=[lenient | {"say": CAPITAL}], refused=[lenient | {"say": TOO_LONG}])
    assert result.statuses == {"cut": "error", "refused": "error"}, result.output
    assert "is false" in result.turns[0]["error"] and "HTTP 400" in result.turns[1]["error"]


def test_doctor_suggests_how_to_read_the_stream(tmp_path):
    start_from("openai", tmp_path)
    edit(tmp_path, "until = ", "# until = ")
    edit(tmp_path, "reply = ", 'reply = "body.reply"\n# ')
    printed = call(tmp_path, "probes", "doctor").stdout
    assert """try     until = "body == '[DONE]'"\n""" in printed
    assert "body.choices[].delta.content)" in printed
