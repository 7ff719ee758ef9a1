import json
import os
import pty
import tomllib

import pytest
from jsonschema import Draft202012Validator

from harness import __version__
from tests.support.cli import ROOT, command, started, write_json

PROBE = {"id": "a", "turns": [{"say": "привет", "stores": {}}]}
CASE = {"id": "a", "utterance": "привет", "want_intent": "chat"}


@pytest.fixture(scope="module")
def schemas():
    printed = {kind: command("probes", "schema", kind, cwd=ROOT).stdout for kind in ("probes", "target", "fixture")}
    for text in printed.values():
        Draft202012Validator.check_schema(json.loads(text))
    return {kind: Draft202012Validator(json.loads(text)) for kind, text in printed.items()}


@pytest.mark.parametrize("path", sorted((ROOT / "probes").rglob("*.json")), ids=lambda path: path.name)
def test_shipped_probes_and_fixtures_fit(schemas, path):
    data = json.loads(path.read_text())
    kind, key = ("fixture", "cases") if "cases" in data else ("probes", "probes")
    schemas[kind].validate(data | {"$schema": "schema.json"})
    schemas[kind].validate(data[key])


@pytest.mark.parametrize("path", sorted((ROOT / "probes/targets").glob("*.toml")), ids=lambda path: path.name)
def test_shipped_targets_fit(schemas, path):
    schemas["target"].validate(tomllib.loads(path.read_text()) | {"$schema": "schema.json"})


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("probes", PROBE),
        ("probes", [PROBE | {"turns": []}]),
        ("probes", [PROBE | {"turns": [{"say": "да", "store": {}}]}]),
        ("probes", {"probes": [PROBE | {"stores": {"notes": {"added": -1}}}]}),
        ("probes", [PROBE | {"turns": [{"say": "да", "reply": {"contain": "да"}}]}]),
        ("target", {"links": {}}),
        ("target", {"evidence": "real", "links": {}}),
        ("target", {"evidence": "live", "links": {"ipc": {"socket": "a", "framing": "json"}}}),
        ("fixture", [CASE | {"wnat_source": ""}]),
        ("fixture", {"cases": [CASE | {"want_clarify": "no"}]}),
    ],
)
def test_bad_files_do_not_fit(schemas, kind, data):
    assert not schemas[kind].is_valid(data)


@pytest.mark.parametrize(("kind", "key"), [("probes", "Answer.if"), ("target", "Chat.path"), ("fixture", "Case.id")])
def test_every_key_has_a_description(schemas, kind, key):
    tables = schemas[kind].schema["$defs"].items()
    keys = {f"{name}.{key}": value for name, table in tables for key, value in table["properties"].items()}
    assert key in keys
    assert [key for key, value in keys.items() if not value.get("description")] == []


def test_the_commands_accept_a_schema_key(stack):
    stack.target(top='"$schema" = "./target.schema.json"')
    assert stack.run({"$schema": "./probes.schema.json", "probes": [PROBE]}).statuses == ["pass"]
    write_json(stack.folder / "cases.json", {"$schema": "./fixture.schema.json", "cases": [CASE]})
    assert command("probes", "eval", "cases.json", "--target", "sandbox", cwd=stack.folder).returncode == 0


@pytest.mark.parametrize("program", [["probes"], ["probes", "doctor"], ["run-probes"], ["store-counts"]])
def test_version(tmp_path, program):
    assert command(*program, "--version", cwd=tmp_path).stdout == f"probe-harness {__version__}\n"


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_no_color(tmp_path, no_color, coloured):
    screen, terminal = pty.openpty()
    env = {"NO_COLOR": no_color, "TERM": "xterm"}
    with started("probes", "doctor", "--watch", 0, cwd=tmp_path, env=env, stdout=terminal):
        shown = b""
        while b"warnings" not in shown:
            shown += os.read(screen, 65536)
    os.close(screen), os.close(terminal)
    assert (b"\x1b[32m" in shown, b"\x1b[0m" in shown) == (coloured, coloured)
