"""Each recipe that docs/connect.md lists, with only its addresses replaced."""

import html
import json
import re
import shutil
import threading
from urllib.parse import parse_qs, quote

import httpx
import pytest
from websockets.sync.server import serve

from tests.support.cli import ROOT, command
from tests.support.engine import SANDBOX_PORT, SANDBOX_SOCKET, python_inside
from tests.support.ntfy import Ntfy
from tests.support.stack import probe, run_probes, turn

LISTED = re.findall(r"^- \[(.*)\]\((.*)\)$", (ROOT / "docs/connect.md").read_text("utf-8"), re.MULTILINE)
RECIPES = {title: re.sub(r"(?m)^#.*\n", "", (ROOT / "docs" / path).read_text("utf-8")) for title, path in LISTED}
URL = "http://127.0.0.1:8080"
SAID = 'запиши: краска {{nonce}} & <b>"кисть"'
WRITTEN = {"notes": {"added": 1, "match": {"text": {"contains": "{{nonce}}"}}}}
HELPER = f"""#!{python_inside()} -S
import json, socket, sys
peer = socket.socket(socket.AF_UNIX)
peer.connect(sys.argv[2])
peer.sendall(json.dumps({{"method": sys.argv[3]}}).encode() + b"\\n")
sys.stdout.buffer.write(peer.makefile("rb").readline())
"""


def assert_works(folder, title, addresses, env):
    recipe = RECIPES[title]
    for old, new in addresses.items():
        assert old in recipe
        recipe = recipe.replace(old, new)
    (folder / "probes.toml").write_text(recipe, "utf-8")
    has_store = "[stores." in recipe
    doctor = command("probes", "doctor", "--watch", 0, cwd=folder, env=env)
    assert f"0 failures, {0 if has_store else 1} warning" in doctor.stdout, doctor.stdout + doctor.stderr
    reply = {"contains": ["записала", "{{nonce}}", '& <b>"кисть'], "not": {"any": ["запиши", "отменять"]}}
    result = run_probes(
        folder, [probe("a", turn(SAID, reply=reply, **({"stores": WRITTEN} if has_store else {})))], env=env
    )
    isolation = "verified" if "[reset]" in recipe else "fresh"
    assert (result.statuses, result.probes["a"]["isolation"]) == (["pass"], isolation), result.stderr


@pytest.fixture
def site(stack):
    history = []

    def answer(text):
        return "Нечего отменять." if text == "отмена" else "Записала" + stack.add("notes", text[6:])["text"]

    def guarded(handle):
        def route(request):
            return (
                handle(request) if request.headers["authorization"] == "Bearer open-sesame" else request.answer({}, 401)
            )

        return route

    def message(request):
        return parse_qs(request.body.decode())["message"][0]

    def page(request):
        history.extend([("user", message(request)), ("assistant", answer(message(request)))])
        rows = "".join(f'<div class="message {who}">{html.escape(text)}</div>' for who, text in history)
        request.answer(f"<!doctype html><body>{rows}".encode(), headers={"content-type": "text/html; charset=utf-8"})

    def pieces(request):
        return re.findall(".{1,4}", answer(json.loads(request.body)["text"]))

    def events(request):
        tokens = "".join(f"event: token\ndata: {json.dumps({'text': piece})}\n\n" for piece in pieces(request))
        request.answer(f"{tokens}event: done\ndata: {{}}\n\n".encode(), headers={"content-type": "text/event-stream"})

    def lines(request):
        sent = [{"message": {"content": piece}, "done": not piece} for piece in [*pieces(request), ""]]
        body = "".join(json.dumps(line) + "\n" for line in sent)
        request.answer(body.encode(), headers={"content-type": "application/x-ndjson"})

    def log_in(request):
        is_right = json.loads(request.body) == {"password": "simsim-simsim"}
        return {"token": "open-sesame"} if is_right else request.answer({}, 401)

    def open_chat(_):
        stack.routes[f"/chats/{(number := len(stack.routes))}"] = stack.routes["/api/chat"]
        return {"id": number}

    stack.reply = answer
    stack.cancel = lambda: answer("отмена")
    stack.routes |= {
        "/chat/events": events,
        "/chat/lines": lines,
        "/login": log_in,
        "/chats": guarded(open_chat),
        "/api/chat": guarded(lambda r: {"answer": {"text": answer(json.loads(r.body)["text"]), "intent": "note"}}),
        "/api/notes": guarded(lambda _: {"items": stack.stores["notes"]}),
        "/chat/send": lambda r: r.answer(b"", 303, {"location": f"/chat?r={quote(answer(message(r)))}"}),
        "/chat/page": page,
    }
    return stack


@pytest.mark.parametrize(
    "title", [title for title, text in RECIPES.items() if not re.search("container|ws:|ntfy", text)]
)
def test_http_recipes(site, title):
    assert_works(site.folder, title, {URL: site.url}, {"CHAT_TOKEN": "open-sesame", "CHAT_PASSWORD": "simsim-simsim"})


def test_the_websocket_recipe(site):
    def talk(socket):
        socket.send(json.dumps({"type": "auth", "accepted": json.loads(socket.recv())["token"] == "open-sesame"}))
        for asked in map(json.loads, socket):
            found = {"text": site.reply(asked["text"])} if asked["type"] == "say" else {"rows": site.stores["notes"]}
            socket.send(json.dumps({"type": "news", "text": "это не ответ"}))
            socket.send(json.dumps({"id": asked["id"], **found}))

    with serve(talk, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = {":8080": f":{server.socket.getsockname()[1]}"}
        assert_works(site.folder, "A WebSocket", address, {"CHAT_TOKEN": "open-sesame"})


def test_the_ntfy_recipe_hears_a_push_and_misses_one_that_never_came(site):
    if not (program := shutil.which("ntfy")):
        pytest.skip("this test starts a real ntfy server, and needs ntfy on the PATH")

    def remind(text):
        if "чай" in text:
            httpx.post(f"{ntfy.url}/family-reminders", content=text, trust_env=False).raise_for_status()
        return "Напомню."

    def waits(name, seconds):
        pushed = {"pushes": {"match": {"text": {"contains": f"{name} {{{{nonce}}}}"}}}}
        return {"id": name, "turns": [f"напомни про {name} {{{{nonce}}}}", {"within": seconds, "stores": pushed}]}

    site.reply = remind
    recipe = RECIPES["Pushes through ntfy"].replace(URL, site.url)
    (site.folder / "probes.toml").write_text(f"settle = 0.1\n{recipe}", "utf-8")
    ntfy = Ntfy(program, site.folder)
    try:
        env = {"NTFY_URL": ntfy.url, "NTFY_TOPIC": "family-reminders"}
        doctor = command("probes", "doctor", "--watch", 0, cwd=site.folder, env=env)
        result = run_probes(site.folder, [waits("чай", 30), waits("суп", 0.5)], env=env)
    finally:
        ntfy.stop()
    assert "0 failures, 0 warnings" in doctor.stdout, doctor.stdout + doctor.stderr
    assert result.statuses == ["pass", "fail"], result.stderr


@pytest.mark.parametrize("title", [title for title, text in RECIPES.items() if "container" in text])
def test_container_recipes(engine, tmp_path, title):
    (tmp_path / "build").mkdir()
    (tmp_path / "build/e2eprobe").write_text(HELPER)
    with engine.sandbox() as container:
        addresses = {"assistant-1": container.name, ":8080": f":{SANDBOX_PORT}", "/run/assistant.sock": SANDBOX_SOCKET}
        assert_works(tmp_path, title, addresses, engine.env)


def test_the_judge_recipe_takes_no_stray_answer_for_a_no(stack):
    recipe = (ROOT / "probes/targets/recipes/judge-llama-server.toml").read_text("utf-8")
    stack.target(recipe[recipe.index("[links.") :].replace(URL, stack.url))
    stack.routes["/v1/chat/completions"] = lambda _: {"choices": [{"message": {"content": "maybe"}}]}
    result = stack.run([probe("a", turn("привет", reply={"not": {"means": "отказ"}}))])
    assert result.statuses == ["error"]
    assert "[judge]: ok: " in result.stderr


def test_every_recipe_is_tested():
    assert len(RECIPES) + 1 == len(list((ROOT / "probes/targets/recipes").iterdir()))
