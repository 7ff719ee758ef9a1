"""`probes eval` on a router that a test bends, on the sandbox, and on a model server in a container."""

import json
import signal
import threading
import time

import pytest

from tests.support import cli

ROUTE = """
[route]
link = "web"
path = "/route"
json = { text = "{{say}}" }
fields = { intent = "body.intent", source = "body.source", clarify = "body.clarify", room = "body.room" }
"""


def cases(count, **want):
    want = want or {"want_intent": "query"}
    return [{"id": f"c{n}", "utterance": f"фраза {n}", **want} for n in range(count)]


def serve(stack, decide, **settings):
    """Gives the list of utterances that the router was asked about."""
    asked = []

    def route(request):
        asked.append(json.loads(request.body)["text"])
        return decide(asked[-1], request)

    stack.routes["/route"] = route
    stack.target(ROUTE, **settings)
    return asked


def evaluate(folder, fixture, *args, **options):
    cli.write_json(folder / "f.json", fixture)
    result = cli.command("probes", "eval", "f.json", *args, cwd=folder, **options)
    assert "Traceback" not in result.stderr, result.stderr
    result.data = json.loads(result.stdout) if "--json" in args and result.stdout else None
    return result


def test_any_field_of_the_route_is_scored_and_chat_hears_nothing(stack, tmp_path):
    asked = serve(stack, lambda *_: {"intent": "Query", "room": "Детская"})
    fixture = [{"id": "a", "utterance": 'скажи "{{nonce}}"', "want_intent": "query", "want_room": "детская"}]
    result = evaluate(tmp_path, fixture, "--json")
    assert (result.returncode, result.data["full"]) == (0, [1, 1])
    assert result.data["fields"]["room"]["by_label"] == {"детская": [1, 1]}
    assert (asked, stack.heard) == (['скажи "{{nonce}}"'], [])
    assert result.data["ms"]["p95"] > 0


@pytest.mark.parametrize(
    ("fixture", "args", "message"),
    [
        (
            [*cases(1), {"id": "x", "utterance": "а", "want_intnet": "act"}],
            [],
            'want_intnet: unknown field "intnet". Did',
        ),
        ([{"id": "x", "utterance": "а", "wantintent": "act"}], [], 'Did you mean "want_intent"'),
        (cases(1, want_intent=None), [], "Leave the key out"),
        (cases(1, want_clarify="false"), [], 'case "c0": want_clarify: expected true or false'),
        (cases(1) * 2, [], "another case has this id"),
        ({"labels": {"intent": ["querry"]}, "cases": cases(1)}, [], 'unknown label "query"'),
        ({"labels": {"intnet": ["query"]}, "cases": cases(1)}, [], 'labels: unknown field "intnet"'),
        (cases(1), ["--min", "75"], "is not a share"),
        (cases(1), ["--min", "intnet=0.5"], 'Did you mean "intent"'),
        (cases(1), ["--html", "f.json"], "Choose another"),
        (cases(1), ["--markdown", "."], "not a regular file"),
        (cases(1), ["--out", "e.jsonl", "--html", "e.jsonl"], "same place"),
        (cases(1), ["--out", "probes.toml"], "never overwritten"),
        (cases(1), ["--defect", "no-recall"], "works only on the sandbox"),
        (cases(1), ["-t", "probes.toml", "-t", "mute.toml"], "mute.toml: has no [route]"),
    ],
)
def test_bad_input_is_refused_before_anything_is_sent(stack, tmp_path, fixture, args, message):
    asked = serve(stack, lambda *_: {"intent": "query"})
    stack.target(name="mute.toml")
    result = evaluate(tmp_path, fixture, *args)
    assert (result.returncode, asked, stack.heard) == (2, [], [])
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("fixture", [{"cases": []}, [{"id": "a", "utterance": "без метки"}]])
def test_a_fixture_that_checks_nothing_is_not_green(tmp_path, fixture):
    assert evaluate(tmp_path, fixture).returncode == 3


def test_a_shipped_fixture_never_stands_in_on_a_real_target(stack, tmp_path):
    asked = serve(stack, lambda *_: {})
    result = cli.command("probes", "eval", "reach.json", "-t", "sandbox", "-t", "probes.toml", cwd=tmp_path)
    assert (result.returncode, asked) == (2, [])
    assert "sandbox only" in result.stderr


def test_null_a_wrong_type_and_a_failed_call_are_errors_not_misses(stack, tmp_path):
    good = {"intent": "query", "source": "", "clarify": False}
    answers = {"фраза 0": good, "фраза 1": good | {"source": None}, "фраза 2": good | {"clarify": 0}}
    serve(stack, lambda text, request: answers.get(text) or request.answer({"error": "no"}, 400))
    result = evaluate(tmp_path, cases(4, want_intent="query", want_source="", want_clarify=False), "--json", "--min=0")
    assert (result.returncode, result.data["errors"], result.data["misses"]) == (3, 3, [])
    assert result.data["full"] == result.data["fields"]["source"]["score"] == [1, 4]
    assert "`body.source` found nothing" in result.data["error_cases"][0]["error"]


@pytest.mark.parametrize(
    ("bars", "code"), [([], 1), (["75%"], 0), (["0.76"], 1), (["3/4", "source=0.1"], 1), (["0", "intent=75%"], 0)]
)
def test_the_bars_set_the_exit_code(stack, tmp_path, bars, code):
    serve(stack, lambda text, _: {"intent": "chat" if text == "фраза 0" else "query", "source": "world"})
    fixture = cases(4, want_intent="query", want_source="recall")
    assert evaluate(tmp_path, fixture, *(f"--min={bar}" for bar in bars)).returncode == code


def test_a_router_that_hangs_is_given_up_on(stack, tmp_path):
    asked = serve(stack, lambda *_: stack.over.wait(), timeout=0.2)
    result = evaluate(tmp_path, cases(50), "--json")
    assert (result.returncode, result.data["errors"], result.data["full"], len(asked)) == (3, 50, [0, 50], 3)


def test_a_refused_token_is_tried_for_one_case(stack, tmp_path):
    asked = serve(stack, lambda _, request: request.answer({}, 401))
    result = evaluate(tmp_path, cases(50), "--json")
    assert (result.returncode, result.data["errors"], len(asked)) == (3, 50, 1)


def test_a_router_that_is_off_is_tried_for_one_case(stack, tmp_path):
    serve(stack, lambda *_: {})
    stack.stop()
    result = evaluate(tmp_path, cases(50), "--json")
    assert result.returncode == 3
    assert sum(case["error"].startswith("not sent") for case in result.data["error_cases"]) == 49


def test_no_output_holds_a_secret(stack, tmp_path):
    def echo(text, request):
        token = request.headers["authorization"]
        return {"intent": token} if text == "фраза 0" else request.answer({"error": token}, 401)

    serve(stack, echo, link='headers = { Authorization = "Bearer ${TOKEN}" }')
    files = ["--out", "e.jsonl", "--html", "e.html", "--markdown", "e.md"]
    result = evaluate(tmp_path, cases(2), *files, env={"TOKEN": "hunter2hunter2"})
    for text in [result.stdout + result.stderr, *((tmp_path / name).read_text() for name in files[1::2])]:
        assert "hunter2" not in text
        assert "secret" in text


def test_jobs_are_under_way_together_and_give_the_same_scores_in_the_same_order(stack, tmp_path):
    together = threading.Barrier(4)

    def decide(text, _):
        number = int(text.split()[1])
        if len(asked) > 13 and number:
            together.wait(20)
            time.sleep(0.01 * (-number % 4))
        return {"intent": "act" if number % 3 else "query"}

    asked = serve(stack, decide, timeout=30)
    one, four = (evaluate(tmp_path, cases(13), "--json", f"--jobs={n}", f"--out={n}.jsonl") for n in (1, 4))
    assert (four.returncode, four.data["full"], four.data["fields"]) == (1, [5, 13], one.data["fields"])
    assert [case["id"] for case in cli.records(tmp_path / "4.jsonl", "case")] == [f"c{n}" for n in range(13)]
    assert len(asked) == 26


def test_jobs_try_a_wrong_token_once(stack, tmp_path):
    asked = serve(stack, lambda _, request: request.answer({}, 401))
    assert (evaluate(tmp_path, cases(9), "--jobs=4").returncode, len(asked)) == (3, 1)


def test_each_case_of_a_job_has_its_own_session_and_all_share_one_login(stack, tmp_path):
    sessions, logins = [], []
    stack.routes["/login"] = lambda _: logins.append(1) or {}
    stack.routes["/new"] = lambda request: request.answer({}, headers={"set-cookie": f"s={time.monotonic_ns()}"})
    serve(stack, lambda _, request: time.sleep(0.02) or sessions.append(request.headers["x-s"]) or {"intent": "query"})
    session = '[session]\nlink = "web"\npath = "/new"\nkeep = { s = \'headers."set-cookie"\' }\n'
    stack.target(ROUTE + 'headers = { x-s = "{{s}}" }\n' + session, link='login = { path = "/login" }')
    assert evaluate(tmp_path, cases(12), "--jobs=4").returncode == 0
    assert (len(set(sessions)), logins) == (12, [1])


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_keeps_the_finished_cases(stack, tmp_path, jobs):
    asked = serve(stack, lambda text, _: stack.over.wait() if text >= "фраза 2" else {"intent": "query"})
    cli.write_json(tmp_path / "f.json", cases(5))
    with cli.started("probes", "eval", "f.json", "--out", "e.jsonl", f"--jobs={jobs}", cwd=tmp_path) as process:
        cli.until(lambda: len(asked) == 2 + jobs and (tmp_path / "e.jsonl").read_text().count("\n") == 3)
        process.send_signal(signal.SIGINT)
        shown, _ = process.communicate()
    assert process.returncode == 130
    assert "cover 2 of 5 cases" in shown
    assert [record["type"] for record in cli.records(tmp_path / "e.jsonl")] == ["run", "case", "case", "stop"]
    assert cli.command("probes", "eval", "--journal", "e.jsonl", cwd=tmp_path).returncode == 3


def test_a_journal_alone_gives_the_same_tables(tmp_path):
    first = cli.command("probes", "eval", "routing.json", "--out", "e.jsonl", cwd=tmp_path)
    (tmp_path / "probes.toml").write_text("not a target")
    again = cli.command("probes", "eval", "--journal", "e.jsonl", cwd=tmp_path)
    assert (again.returncode, again.stdout) == (first.returncode, first.stdout)
    assert "By label" in again.stdout
    for result in (first, again):
        lines = result.stderr.splitlines()
        assert "sandbox" in lines[0]
        assert lines[0] == lines[-1]


def test_each_arm_has_a_row_and_a_journal(stack, tmp_path):
    serve(stack, lambda *_: {"intent": "act"})
    fixture = [{"id": "a", "utterance": "какая погода?", "want_intent": "query"}]
    (tmp_path / "d.jsonl").write_text('{"utterance": "какая погода?", "intent": "query"}')
    result = evaluate(
        tmp_path, fixture, "-t", "sandbox", "-t", "probes.toml", "--decisions", "d.jsonl", "-o", "e.jsonl"
    )
    rows = [line.split()[:3] for line in result.stdout.splitlines()[-3:]]
    assert rows == [["sandbox", "scripted", "1/1"], ["probes", "live", "0/1"], ["d.jsonl", "recorded", "1/1"]]
    assert result.returncode == 1
    assert sorted(path.name for path in tmp_path.glob("e.*")) == ["e.1.jsonl", "e.2.jsonl", "e.3.jsonl"]


# russian-argv routes rightly and acts wrongly, so only a probe can see it: test_field_probes.py has that one.
@pytest.mark.parametrize(
    ("defect", "fixture", "sign"),
    [
        ("no-praxis", "reach.json", "No hit at all in reach: praxis 0/12 (never produced)"),
        ("no-recall", "routing.json", "No hit at all in source: recall 0/12 (never produced)"),
        ("english-tools", "reach.json", "hexis-01"),
    ],
)
def test_a_shipped_fixture_catches_each_routing_defect(tmp_path, defect, fixture, sign):
    sound = cli.command("probes", "eval", fixture, "-o", "old.jsonl", cwd=tmp_path)
    broken = cli.command("probes", "eval", fixture, "-o", "new.jsonl", "--defect", defect, cwd=tmp_path)
    assert sign in broken.stdout
    assert sign not in sound.stdout
    assert cli.command("probes", "compare", "old.jsonl", "new.jsonl", cwd=tmp_path).returncode == 1


MODEL_SERVER = """
import json
from http.server import BaseHTTPRequestHandler, HTTPServer

DECISION = '{"intent": "act", "source": "", "clarify": false, "reach": "hexis"}'
ANSWERS = {"включи свет": (DECISION, "stop"), "проза": ("Конечно!", "stop"), "обрыв": (DECISION, "length")}

class Handler(BaseHTTPRequestHandler):
    loading = 5

    def do_GET(self):
        Handler.loading -= 1
        if Handler.loading > 0:
            return self.send_error(503)
        self.answer({"/props?model=": {"model_path": "tiny.gguf"}}[self.path])

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        assert self.path == "/v1/chat/completions" and request["messages"][0]["role"] == "system"
        content, reason = ANSWERS[request["messages"][1]["content"]]
        self.answer({"choices": [{"message": {"content": content}, "finish_reason": reason}]})

    def answer(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

server = HTTPServer(("127.0.0.1", 18081), Handler)
print("ready")
server.serve_forever()
"""


def test_the_example_target_reaches_a_model_inside_its_container(engine, tmp_path):
    shipped = (cli.ROOT / "probes/targets/llama-server.toml").read_text()
    fixture = [{"id": text, "utterance": text, "want_reach": "hexis"} for text in ("включи свет", "проза", "обрыв")]
    with engine.python("-c", MODEL_SERVER) as container:
        target = shipped.replace('"llama-server"', f'"{container.name}"').replace(":8080", ":18081")
        (tmp_path / "probes.toml").write_text(target)
        result = evaluate(tmp_path, fixture, "--json", env=engine.env)
    assert (result.data["full"], result.data["about"]["model"]) == ([1, 3], "tiny.gguf")
    assert [case["id"] for case in result.data["error_cases"]] == ["проза", "обрыв"]
