"""Each recipe of docs/connect.md, taken from the page, with only its addresses replaced."""

import html
import json
import re
from urllib.parse import parse_qs, quote

import pytest

from tests.support.cli import ROOT, command
from tests.support.engine import SANDBOX_PORT, SANDBOX_SOCKET, python_inside
from tests.support.stack import probe, run_probes, turn

PAGE = (ROOT / "docs/connect.md").read_text("utf-8")
RECIPES = dict(re.findall(r"^### ([^\n]+).*?```toml\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE))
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
    assert (result.statuses, result.probes["a"]["isolation"]) == (["pass"], "verified"), result.stderr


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

    stack.routes = {
        "/api/chat": guarded(lambda r: {"answer": {"text": answer(json.loads(r.body)["text"]), "intent": "note"}}),
        "/api/notes": guarded(lambda _: {"items": stack.stores["notes"]}),
        "/chat/send": lambda r: r.answer(b"", 303, {"location": f"/chat?r={quote(answer(message(r)))}"}),
        "/chat/page": page,
    }
    return stack


@pytest.mark.parametrize("title", list(RECIPES)[:3])
def test_http_recipes(site, title):
    assert_works(site.folder, title, {URL: site.url}, {"CHAT_TOKEN": "open-sesame"})


@pytest.mark.parametrize("title", list(RECIPES)[3:])
def test_container_recipes(engine, tmp_path, title):
    (tmp_path / "build").mkdir()
    (tmp_path / "build/e2eprobe").write_text(HELPER)
    with engine.sandbox() as container:
        addresses = {"assistant-1": container.name, ":8080": f":{SANDBOX_PORT}", "/run/assistant.sock": SANDBOX_SOCKET}
        assert_works(tmp_path, title, addresses, engine.env)


def test_the_page_has_five_recipes_and_shows_what_the_doctor_prints(site):
    assert len(RECIPES) == 5
    recipe = RECIPES["A JSON API"].replace("body.answer.text", "body.reply")
    (site.folder / "probes.toml").write_text(recipe.replace(URL, site.url), "utf-8")
    printed = command("probes", "doctor", "--watch", 0, cwd=site.folder, env={"CHAT_TOKEN": "open-sesame"}).stdout
    assert re.search(r"```\n(FAIL.*?)```", PAGE, re.DOTALL)[1] in printed.replace(site.url, URL)
