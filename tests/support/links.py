"""The same promises, held against every kind of link, on this machine and inside a container."""

import json

from tests.support.cli import records
from tests.support.stack import probe, run_probes, turn

KINDS = ["http -", "unix-http -", "socket lines", "socket length", "held lines", "held length", "once -"]
AWKWARD = 'он сказал "да" \\ и\nещё; $(id) `id` ${HOME} 100% a&b=c 😀 -rf {x} \'\u2028 '


def write_target(folder, kind, *, python, peer, port=0, socket="", extra="", timeout=20):
    name, framing = kind.split()
    # The folder makes the command unique, so that tests in parallel do not share a lock.
    argv = json.dumps([python, "-S", "-X", str(folder), peer, name, framing])
    link = {
        "http": f'url = "http://127.0.0.1:{port}"',
        "unix-http": f'url = "http://stack"\nsocket = "{socket}"',
        "socket": f'socket = "{socket}"\nframing = "{framing}"',
        "held": f'command = {argv}\nframing = "{framing}"',
        "once": f"command = {argv}",
    }[name]
    request = 'args = ["{{say}}"]' if name == "once" else 'json = { text = "{{say}}" }'
    (folder / "probes.toml").write_text(
        f'evidence = "live"\ntimeout = {timeout}\npatience = 0.3\n[links.main]\n{link}\n{extra}\n'
        f'[chat]\nlink = "main"\n{request}\nreply = "body.reply"\nfields = {{ pid = "body.pid" }}\n'
    )


def echo(text):
    return turn(text, reply={"exact": text})


def assert_carries_any_text(folder, kind, env=None):
    long = "слово " * 5000
    result = run_probes(folder, [probe("a", echo(AWKWARD), echo(long), turn("много", reply="яяя"))], env=env)
    assert result.statuses == ["pass"], result.stderr
    turns = records(result.journal, "turn")
    assert [line["reply"] for line in turns] == [AWKWARD, long, "я" * 500_000]
    assert len({line["fields"]["pid"] for line in turns}) == (3 if kind.startswith("once") else 1)


def assert_survives_a_flood(folder, env=None):
    result = run_probes(folder, [probe("a", echo("лавина")), probe("b", echo("раз"))], env=env, journal="flood.jsonl")
    assert result.statuses == ["error", "pass"], result.stderr
    assert "limit of 32 MiB" in result.probes["a"]["reason"]


def assert_drops_a_late_reply(folder, env=None):
    target = folder / "probes.toml"
    target.write_text(target.read_text().replace("[chat]", "[chat]\ntimeout = 1"))
    probes = [probe("late", echo("опоздай")), probe("next", turn("раз", wait=0.4), echo("два"), echo("три"))]
    result = run_probes(folder, probes, env=env, journal="late.jsonl")
    assert result.statuses == ["error", "pass"], result.stderr
    assert "no whole answer in 1 s; outcome unknown" in result.probes["late"]["reason"]
