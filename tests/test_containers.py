"""Links from inside a container, on a real Docker engine."""

import json
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from itertools import product

import docker
import pytest

from harness.base.errors import ContainerFault
from harness.links.engine import Container
from tests.support import links
from tests.support.cli import BIN, ROOT, command, environment, records, started, statuses, until, write_json
from tests.support.engine import SANDBOX_PORT, SANDBOX_SOCKET, python_inside
from tests.support.stack import probe, run_probes, turn

PEER = "/hidden/project/tests/support/peer.py"


@contextmanager
def peer(engine, folder, kind, tools="perl", extra=""):
    serves = kind.split()[0] not in ("held", "once")
    start = engine.python(PEER, *kind.split(), "/tmp/s", tools=tools) if serves else None
    with start or engine.container("sleep", "600", tools=tools) as container:
        port = int(container.logs(stderr=False)) if serves else 0
        place = {"python": python_inside(), "peer": PEER, "port": port, "socket": "/tmp/s"}
        links.write_target(folder, kind, **place, extra=f'container = "{container.name}"\n{extra}')
        yield container


def processes(container):
    return len(container.top()["Processes"])


def homesrv_target(folder, container):
    """The shipped file, with only its addresses, its container's name and its wait replaced."""
    text = (ROOT / "probes/targets/homesrv.toml").read_text()
    inside = f'url = "http://127.0.0.1:{SANDBOX_PORT}"\ncontainer = "{container.name}"'
    text, replaced = re.subn(r'url = "http://127\.0\.0\.1:\d+"', inside, text)
    assert replaced == text.count("url =") == 4
    text = text.replace("maven-mavend-1", container.name).replace("/run/maven/mavend.sock", SANDBOX_SOCKET)
    # The sandbox writes before it replies, so the default wait would only slow the test.
    (folder / "probes.toml").write_text(f"settle = 0\n{text}")


def execs_started(engine, container, since):
    filters = {"container": container.name, "event": "exec_start"}
    return len(list(engine.client.events(since=since, until=time.time(), filters=filters)))


@pytest.mark.parametrize("kind", links.KINDS)
def test_link_works_from_inside_on_one_exec_and_leaves_nothing_running(engine, tmp_path, kind):
    with peer(engine, tmp_path, kind) as container:
        files = sorted(change["Path"] for change in container.diff())
        links.assert_carries_any_text(tmp_path, kind, env=engine.env)
        assert execs_started(engine, container, since=1) == 1
        links.assert_survives_a_flood(tmp_path, env=engine.env)
        links.assert_drops_a_late_reply(tmp_path, env=engine.env)
        assert processes(container) == 1
        assert sorted(change["Path"] for change in container.diff()) == files


def test_homesrv_target_runs_the_field_probes_on_a_containerised_sandbox(engine, tmp_path):
    shutil.copy(ROOT / "probes/probes_field.json", tmp_path)
    env = engine.env | {"TZ": "UTC", "ALL_PROXY": "http://proxy.invalid", "no_proxy": "[::1]"}
    with engine.sandbox() as container:
        homesrv_target(tmp_path, container)
        before = command("store-counts", "--json", cwd=tmp_path, env=env)
        result = command("run-probes", "probes_field.json", "--out", "j.jsonl", cwd=tmp_path, env=env)
        assert result.returncode == 0, result.stderr
        assert list(statuses(tmp_path / "j.jsonl").values()) == ["pass"] * 25
        header, *_, end = records(tmp_path / "j.jsonl")
        assert header["about"]["images"] == {container.name: container.attrs["Image"]}
        assert end["before"] == end["after"] == json.loads(before.stdout)
        checks = ["praxis", "nexus", "hexis", "attention", "changes"]
        needy = [probe(name, turn("который час", stores={}), requires=[name]) for name in checks]
        # The sandbox's feed of changes is empty.
        assert run_probes(tmp_path, needy, env=env).statuses == ["pass"] * 4 + ["blocked"]
        assert processes(container) == 1


@pytest.mark.parametrize(
    ("tools", "kind"),
    [*product(["python3", "socat"], ["socket lines", "http -"]), ("nc", "http -"), ("none", "once -")],
)
def test_an_image_without_perl_uses_what_it_has(engine, tmp_path, tools, kind):
    with peer(engine, tmp_path, kind, tools) as container:
        links.assert_carries_any_text(tmp_path, kind, env=engine.env)
        until(lambda: processes(container) == 1)


@pytest.mark.parametrize(("tools", "kind"), [("perl", "socket lines"), ("none", "once -"), ("socat", "http -")])
def test_an_engine_is_reached_over_tls(engine, tmp_path, tools, kind):
    with peer(engine, tmp_path, kind, tools) as container:
        links.assert_carries_any_text(tmp_path, kind, env=engine.tls_env)
        until(lambda: processes(container) == 1)


def test_the_engine_is_that_of_the_docker_context(engine, tmp_path, monkeypatch):
    # Even if the context were passed over, the default engine of this machine must not be asked.
    for module in ("docker.utils.utils", "docker.context.config"):
        monkeypatch.setattr(f"{module}.DEFAULT_UNIX_SOCKET", f"http+unix://{tmp_path}/none.sock")
    for name in ("DOCKER_HOST", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    write_json(tmp_path / "config.json", {})
    docker.ContextAPI.create_context("home", host=engine.env["DOCKER_HOST"])
    with engine.container("sleep", "600") as container:
        monkeypatch.setenv("DOCKER_CONTEXT", "home")
        with closing(Container(container.name, "", 10)) as ours:
            assert ours.image_id() == container.attrs["Image"]
        monkeypatch.setenv("DOCKER_CONTEXT", "misspelt")
        with pytest.raises(ContainerFault, match="context does not exist"):
            Container(container.name, "", 10).image_id()


def test_a_user_that_the_container_lacks_is_named(engine, tmp_path):
    with peer(engine, tmp_path, "socket lines", extra='user = "nobodyx"'):
        assert "no such `user`" in run_probes(tmp_path, [probe("a", links.echo("раз"))], env=engine.env).stderr


@pytest.mark.parametrize("tools", ["none", "nc"])
def test_an_image_with_no_interpreter_points_to_install(engine, tmp_path, tools):
    with peer(engine, tmp_path, "socket lines", tools):
        result = run_probes(tmp_path, [probe("a", links.echo("раз"))], env=engine.env)
    assert result.returncode == 3
    assert "no perl, python3, socat or nc" in result.stderr
    assert "`install`" in result.stderr


@pytest.mark.parametrize(("tools", "read_only"), [("perl", False), ("none", False), ("perl", True)])
def test_install_copies_a_helper_in(engine, tmp_path, tools, read_only):
    (tmp_path / "helper").write_text('#!/bin/sh\necho "$1"\n')
    volume = [docker.types.Mount("/usr/local", None)] if read_only else []
    with engine.container("sleep", "600", tools=tools, read_only=read_only, volumes=volume) as container:
        (tmp_path / "probes.toml").write_text(
            f'evidence = "live"\n[links.ipc]\ncontainer = "{container.name}"\ncommand = "/usr/local/bin/e2eprobe"\n'
            'install = { helper = "/usr/local/bin/e2eprobe" }\n[chat]\nlink = "ipc"\nargs = ["{{say}}"]\nreply = "body"'
        )
        result = run_probes(tmp_path, [probe("a", *map(links.echo, ["раз"] * 20))], env=engine.env)
    assert result.statuses == ["pass"], result.stderr


def test_kill_9_leaves_nothing_running_inside(engine, tmp_path):
    write_json(tmp_path / "p.json", [probe("a", "зависни")])
    with (
        peer(engine, tmp_path, "held lines") as container,
        started("run-probes", "p.json", "--out", "j.jsonl", cwd=tmp_path, env=engine.env) as run,
    ):
        until(lambda: (tmp_path / "j.jsonl").exists() and records(tmp_path / "j.jsonl", "reset"))
        assert processes(container) == 3
        run.send_signal(signal.SIGKILL)
        until(lambda: processes(container) == 1)


@pytest.mark.parametrize(
    ("action", "said"),
    [("stop", "is not running. Try `docker start"), ("pause", "is paused"), ("rename", "no such container")],
)
def test_a_container_that_cannot_be_entered_is_explained(engine, tmp_path, action, said):
    with peer(engine, tmp_path, "socket lines") as container:
        container.rename("renamed") if action == "rename" else getattr(container, action)()
        result = run_probes(tmp_path, [probe(name, links.echo("раз")) for name in "abc"], env=engine.env)
    assert (result.returncode, result.statuses) == (3, ["error"] * 3)
    assert said in result.stderr
    assert action != "rename" or "The engine has: renamed" in result.stderr


def test_the_doctor_knows_a_missing_socket_inside_by_its_errno(engine, tmp_path):
    with engine.container("sleep", "600") as container:
        inside = f'container = "{container.name}"'
        links.write_target(tmp_path, "socket lines", python="", peer="", socket="/none", extra=inside)
        assert "no such socket" in command("probes", "doctor", cwd=tmp_path, env=engine.env).stdout


def test_no_engine_is_explained(tmp_path):
    links.write_target(tmp_path, "socket lines", python="", peer="", socket="/s", extra='container = "x"')
    result = run_probes(tmp_path, [probe("a", links.echo("раз"))])
    assert result.returncode == 3
    assert "the Docker engine does not answer" in result.stderr


def test_no_permission_on_the_engine_is_explained(engine, tmp_path):
    links.write_target(tmp_path, "socket lines", python="", peer="", socket="/s", extra='container = "x"')
    write_json(tmp_path / "p.json", [probe("a", links.echo("раз"))])
    # Root without its capabilities obeys a socket's mode like anybody else.
    plain = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", sys.executable, BIN / "run-probes", "p.json"]
    mode = engine.socket.stat().st_mode
    engine.socket.chmod(0)
    try:
        result = subprocess.run(plain, cwd=tmp_path, env=environment(engine.env), capture_output=True, text=True)
    finally:
        engine.socket.chmod(mode)
    assert result.returncode == 3
    assert "no permission on the Docker socket" in result.stderr


def run_disturbed(engine, folder, disturb, timeout):
    """Disturbs the container while the second of six probes waits between its turns."""
    target = folder / "probes.toml"
    text = target.read_text().replace("timeout = 20", f"timeout = {timeout}")
    target.write_text(text.replace("patience = 0.3", f"patience = {timeout}"))
    slow = probe("slow", turn("раз", wait=1), links.echo("два"))
    probes = [probe("first", links.echo("раз")), slow, *(probe(f"later-{n}", links.echo("раз")) for n in range(4))]
    journal = folder / "run.jsonl"
    ready = lambda: journal.exists() and len(records(journal, "reset")) == 2  # noqa: E731
    thread = threading.Thread(target=lambda: (until(ready), disturb()))
    thread.start()
    result = run_probes(folder, probes, env=engine.env)
    thread.join()
    return result


def test_a_run_goes_on_after_its_container_restarts(engine, tmp_path):
    with peer(engine, tmp_path, "held lines") as container:
        result = run_disturbed(engine, tmp_path, container.restart, timeout=20)
    assert result.statuses[0] == "pass"
    assert result.statuses[2:] == ["pass"] * 4, result.stderr


def test_a_run_stops_when_its_container_is_paused_midway(engine, tmp_path):
    with peer(engine, tmp_path, "socket lines") as container:
        result = run_disturbed(engine, tmp_path, container.pause, timeout=2)
    assert (result.returncode, result.statuses) == (3, ["pass"] + ["error"] * 5)
    assert "the stack is down" in result.probes["later-3"]["reason"]
    assert "paused" in result.probes["later-3"]["reason"]
