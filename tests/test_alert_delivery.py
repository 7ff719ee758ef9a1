"""Alerts reach a real ntfy server, fit the services that take them, and never wait behind a refused one."""

import json
import shutil
from types import SimpleNamespace

import pytest

from harness.base.text import as_text
from harness.nightly.bounds import bounded
from tests.support.cli import command, write_json
from tests.support.docs import blocks
from tests.support.ntfy import Ntfy
from tests.support.stack import Stack, probe, turn

TOPIC = "my-topic"
MANY = [f"проба-номер-{number}" for number in range(400)]
DISCORD = """
[links.discord]
url = "${WEBHOOK_URL}"

[alerts.discord]
link = "discord"
json = { content = "{{title}}\\n{{message}}\\n{{changes}}\\n{{totals}}\\n{{target}}" }
"""


def night(stack, failing, ids=("one", "two", "three")):
    write_json(stack.folder / "p.json", [probe(name, turn(name, reply="хорошо")) for name in ids])
    stack.reply = lambda text: "плохо" if text in failing else "хорошо"
    result = command("probes", "nightly", "p.json", "--env-file", "night.env", "--quiet", cwd=stack.folder)
    assert (result.returncode, "Traceback" in result.stderr) == (1 if failing else 0, False), result.stderr
    return result.stderr


@pytest.fixture
def ntfy(stack):
    if not (program := shutil.which("ntfy")):
        pytest.skip("these tests start a real ntfy server, and need ntfy on the PATH")
    server = Ntfy(program, stack.folder)
    stack.target(*[block for block in blocks("docs/nightly.md", "toml") if "[links.ntfy]" in block])
    (stack.folder / "night.env").write_text(f"NTFY_URL={server.url}\nNTFY_TOPIC={TOPIC}\n")
    yield server
    server.stop()


def test_the_manual_s_recipe_reaches_ntfy_in_order_after_an_outage(stack, ntfy):
    ntfy.stop()
    assert "kept for the next run" in night(stack, ["раз"], ids=["раз", "два"])
    ntfy.start()
    for _ in range(2):
        assert TOPIC not in night(stack, ["два"], ids=["раз", "два"])
    first, second = ntfy.messages(TOPIC)
    assert (first["title"], second["title"]) == ("probes: 1 newly failing", "probes: 1 newly failing, 1 fixed")
    assert second["message"].startswith("Newly failing: два (fails 3 of 3)\nFixed: раз\n1 pass, 1 fail (")


def test_a_long_alert_stays_a_message_on_ntfy(stack, ntfy):
    night(stack, MANY, ids=MANY)
    [got] = ntfy.messages(TOPIC)
    assert (got["title"], "attachment" in got) == ("probes: 400 newly failing", False)
    assert "\n400 fail (" in got["message"]


@pytest.fixture
def hook(stack):
    """Takes up to 2,000 characters, as Discord does. `status` gives the answer to a text that fits."""
    service = Stack(stack.folder)
    got = SimpleNamespace(tried=[], taken=[], status=lambda text: 200)

    def receive(request):
        text = json.loads(request.body)["content"]
        status = got.status(text) if len(text) <= 2000 else 400
        got.tried.append(text)
        if status == 200:
            got.taken.append(text.splitlines()[1])
        if status:
            request.answer({"path": request.path}, status)
        else:
            request.hang_up()

    service.routes = {"/hook/abcdefgh": receive}
    stack.target(DISCORD)
    (stack.folder / "night.env").write_text(f"WEBHOOK_URL={service.url}/hook/abcdefgh\n")
    yield got
    service.stop()


@pytest.mark.parametrize("status", [302, 400, 413, 500])
def test_a_refused_alert_holds_back_no_later_one_and_is_not_lost(stack, hook, status):
    hook.status = lambda text: status if "Newly failing: one (fails 3 of 3)" in text else 200
    log = night(stack, ["one"])
    assert ("kept for the next run" in log, "abcdefgh" in log) == (True, False)
    night(stack, ["one", "two"])
    assert hook.taken == ["Newly failing: two (fails 3 of 3)"]
    hook.status = lambda text: 200
    night(stack, ["one", "two"])
    night(stack, ["one", "two"])
    assert hook.taken == ["Newly failing: two (fails 3 of 3)", "Newly failing: one (fails 3 of 3)"]


@pytest.mark.parametrize("status", [401, 403, None])
def test_a_service_that_takes_nothing_is_asked_once_a_night(stack, hook, status):
    hook.status = lambda text: status
    night(stack, ["one"])
    night(stack, ["one", "two"])
    assert len(hook.tried) == 2
    hook.status = lambda text: 200
    night(stack, ["one", "two"])
    assert hook.taken == ["Newly failing: one (fails 3 of 3)", "Newly failing: two (fails 3 of 3)"]


def test_every_placeholder_of_a_long_alert_fits_one_discord_message(stack, hook):
    night(stack, MANY, ids=MANY)
    assert len(hook.taken) == 1
    *shown, rest = json.loads(hook.tried[0].splitlines()[3])["newly_failing"]
    assert (shown, rest) == (MANY[: len(shown)], f"and {400 - len(shown)} more")
    assert len(shown) > 20


@pytest.mark.parametrize("ids", [MANY, ["я" * 5000], ['"\\\x01' * 60] * 9, ["😀" * 80] * 50], ids=len)
def test_cutting_keeps_each_heading_and_the_totals(ids):
    changes = {f"heading_{number}": ids for number in range(6)} | {"fixed": ["one"], "run_incomplete": []}
    lines = [f"{heading}: {', '.join(listed)}" for heading, listed in changes.items()]
    message = "\n".join([*lines, "1 pass, 2400 fail (2027-01-02 03:30 UTC)"])
    cut = bounded({"title": "я" * 400, "target": "я" * 255, "message": message, "changes": changes})
    assert sum(len(as_text(value)) for value in cut.values()) <= 1750
    assert len(cut["message"].encode()) < 4096
    assert [line[:9] for line in cut["message"].splitlines()[:6]] == list(changes)[:6]
    assert cut["message"].splitlines()[6:] == message.splitlines()[6:]
    assert list(cut["changes"]) == list(changes)
