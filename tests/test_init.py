import json
import os
import pty
import re
import shlex
import tomllib
from urllib.parse import parse_qs

import pytest

from harness.target.expressions import evaluate
from tests.support.cli import ROOT, command, started


def init(folder, *args):
    return command("probes", "init", *args, cwd=folder)


def follow(result, folder, env=None):
    """Runs the commands that init printed."""
    commands = [shlex.split(line) for line in result.stdout.partition("Next:\n")[2].splitlines()]
    return [command(*words, cwd=folder, env=env).returncode for words in commands if words[0] != "export"]


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_from_flags_to_a_first_pass(stack):
    stack.reply = lambda _: stack.request.headers["authorization"] == "Bearer open-sesame" and "здравствуй"
    result = init(stack.folder, "--url", f"{stack.url}/chat", "--token-env", "MY_TOKEN", "--expect", "здравствуй")
    assert "export MY_TOKEN=" in result.stdout
    assert follow(result, stack.folder, {"MY_TOKEN": "open-sesame"}) == [0, 0]
    assert stack.turns == ["привет"]


def test_answers_stay_text(stack):
    odd = "да\" \\ ${HOME} $${x} {{nonce}} {{{ \x7f\n[links.x] # '😀"
    heard = []

    def form(request):
        heard.append(parse_qs(request.body.decode()))
        return {"reply": odd}

    stack.routes["/form"] = form
    answers = [f"--{name}={odd}" for name in ("text-key", "reset", "say", "expect")]
    result = init(stack.folder, "--url", f"{stack.url}/form?a=${{HOME}}{{{{", "--form", *answers)
    assert follow(result, stack.folder) == [0, 0]
    assert heard and all(request == {odd: [odd]} for request in heard)


def test_a_dotted_key_nests(stack):
    heard = []
    stack.routes["/nested"] = lambda request: heard.append(json.loads(request.body)) or {"reply": "да"}
    assert follow(init(stack.folder, "--url", f"{stack.url}/nested", "--text-key", "a.б"), stack.folder) == [0, 0]
    assert {"a": {"б": "привет"}} in heard


def test_a_target_with_no_chat_gets_a_fixture_and_no_probes(tmp_path):
    printed = init(tmp_path, "--from", "llama-server").stdout
    assert files(tmp_path) == ["probes.toml", "probes/routing.json"]
    assert "probes eval routing.json" in printed and "run-probes" not in printed


def test_questions_on_a_terminal(stack):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{stack.url}/chat\n\n\n\nстоп\n".encode())
    with started("probes", "init", cwd=stack.folder, stdin=terminal) as process:
        assert process.wait(20) == 0
    os.close(keyboard), os.close(terminal)
    assert command("run-probes", "probes_first.json", cwd=stack.folder).returncode == 0
    assert stack.heard == ["стоп", "привет", "стоп"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "Give --url"),
        (["--url", "localhost:8080"], "must look like"),
        (["--url", "http://[stack"], "must look like"),
        (["--url", "unix:///no/such.sock"], "A socket in a container"),
        (["--url", "ftp://stack.invalid"], "must look like"),
        (["--url", "http://stack.invalid", "--reply", "body..x"], "not JMESPath"),
        (["--url", "http://stack.invalid", "--say", " "], "says nothing"),
        (["--url", "http://stack.invalid", "--say", "\udcff"], "not UTF-8"),
        (["--url", "http://stack.invalid", "--token-env", "eyJ.abc"], "not the token"),
        (["--from", "homeassistant"], 'Did you mean "home-assistant"'),
        (["--url", "ws://127.0.0.1:8181/core"], 'the recipe "A WebSocket"'),
        (["--from", "sandbox", "--form"], "no other option"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, args, message):
    result = init(tmp_path, *args)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr


@pytest.mark.parametrize("mine", ["probes.toml", "probes/spec.md", "probes"])
def test_nothing_is_overwritten(tmp_path, mine):
    (tmp_path / mine).parent.mkdir(exist_ok=True)
    (tmp_path / mine).write_text("моё")
    result = init(tmp_path, "--from", "home-assistant")
    assert (result.returncode, "in an empty folder" in result.stderr) == (2, True)
    assert (files(tmp_path), (tmp_path / mine).read_text()) == ([mine], "моё")


def test_examples_are_not_put_beside_a_real_target(stack):
    stack.target()
    assert (init(stack.folder, "--from", "sandbox").returncode, files(stack.folder)) == (2, ["probes.toml"])


def test_the_sandbox_copy_works_at_once(tmp_path):
    assert follow(init(tmp_path, "--from", "sandbox"), tmp_path) == [0, 0]
    assert json.loads((tmp_path / "probes/probes_field.json").read_text())["probes"]


@pytest.mark.parametrize(
    ("name", "probes", "variables"),
    [
        ("home-assistant", "probes_home.json", ["HA_URL", "HA_TOKEN"]),
        ("homesrv", "probes_field.json", []),
        ("ovos", "probes_alerts.json", ["OVOS_URL"]),
        ("openai", "probes_chat.json", ["LLM_URL"]),
        ("ag-ui", "probes_chat.json", ["AGUI_URL"]),
    ],
)
def test_a_shipped_target_is_copied_with_probes_that_fit_it(tmp_path, name, probes, variables):
    result = init(tmp_path, "--from", name)
    assert f"run-probes {probes}" in result.stdout
    assert ("--dry-run" in result.stdout) == (probes != "probes_chat.json")
    assert re.findall(r"export (\w+)=", result.stdout) == variables
    assert (tmp_path / "probes.toml").read_bytes() == (ROOT / f"probes/targets/{name}.toml").read_bytes()
    env = dict.fromkeys(variables, f"{'ws' if name == 'ovos' else 'http'}://stack.invalid")
    assert command("run-probes", probes, "--dry-run", cwd=tmp_path, env=env).returncode == 0


@pytest.mark.parametrize(("broken_in", "is_ok"), [("ours", False), ("another", True)])
def test_the_ovos_target_takes_a_skill_that_broke_in_its_session_for_an_error(broken_in, is_ok):
    ok = tomllib.loads((ROOT / "probes/targets/ovos.toml").read_text())["chat"]["ok"]
    error = {"type": "mycroft.skill.handler.error", "context": {"session": {"session_id": broken_in}}}
    request = {"context": {"session": {"session_id": "ours"}}}
    assert evaluate(ok, {"messages": [{"body": error}], "request": request}) is is_ok
