"""A bad probe or target file gives exit 2 and one message, before anything is sent."""

import json

import pytest

from tests.support.cli import command, records
from tests.support.stack import probe, turn


def one(**keys):
    return json.dumps([probe("a", "привет", turn("раз", **keys))])


def refusal(stack, text, env=None):
    (stack.folder / "p.json").write_bytes(text if isinstance(text, bytes) else text.encode())
    result = command("run-probes", "p.json", cwd=stack.folder, env=env)
    assert (result.returncode, stack.heard, result.stdout) == (2, [], ""), result.stderr
    assert result.stderr.count("\n") == 1
    assert not (stack.folder / "out").exists()
    return result.stderr


BAD_PROBES = [
    (one(store={}), 'p.json: probe "a", turn 2: unknown key "store". Did you mean "stores"?'),
    (
        one(reply={"not": {"any": [{"contans": "x"}]}}),
        'reply.not.any[0]: unknown key "contans". Did you mean "contains"?',
    ),
    (one(stores={"tasks": 1, "notes": {"add": 1}}), 'stores.notes: unknown key "add". Did you mean "added"?'),
    (one(stores={"notes": {"match": {"a": 1, "b": {"regx": "x"}}}}), 'stores.notes.match.b: unknown key "regx"'),
    (one(stores={"note": 1}), 'turn 2: unknown store "note". Did you mean "notes"?'),
    (one(stores={"notes": "+1"}), 'unknown value "+1"'),
    (one(stores={"notes": True}), "got true"),
    (one(stores={"notes": {}}), "an empty expectation"),
    (one(stores={"facts": 1}), "a bare count proves nothing"),
    (one(stores={"facts": {"added": 1}}), "a bare count proves nothing"),
    (one(stores={"counted": {"added": 1}}), "no `key`"),
    (one(stores={"acts": 1}), 'Mark the probe "acts": true'),
    (one(stores=None), "got null"),
    (one(fields={"intnt": "x"}), 'unknown field "intnt". Did you mean "intent"?'),
    (one(fields={"intent": None}), "null cannot be expected"),
    (one(reply={"regex": "(да"}), "reply: bad regex"),
    (one(reply={"regex": "\bда"}), "backspace"),
    (one(reply={"regex": "нет|"}), "matches anything"),
    (one(reply={}), "an empty matcher"),
    (one(reply=""), "an empty matcher"),
    (one(reply=None), "a reply is text"),
    (one(reply={"contains": []}), "an empty matcher"),
    (one(reply={"word": "?"}), "an empty matcher"),
    (one(reply={"not": {"any": []}}), "an empty matcher"),
    (one(reply={"not": ["да", "нет"]}), "ambiguous"),
    (one(reply="{{nonse}}"), 'unknown variable "nonse". Did you mean "nonce"?'),
    (one(reply="{{nonce}"), "is not a placeholder"),
    (one(reply="{{n}}", capture={"n": {"regex": "."}}), 'unknown variable "n"'),
    (one(capture={"nonce": {"regex": "."}}), "other than nonce and now"),
    (one(reply="да", known={"replay": "bug"}), 'known: unknown check "replay". Did you mean "reply"?'),
    (one(wait=-1), "wait: expected a number >= 0"),
    (json.dumps([probe("a", "раз", requires=["praxis"])]), 'unknown check "praxis"'),
    (json.dumps([probe("a", "раз"), probe("a", "два")]), 'duplicate probe id "a"'),
    (json.dumps([probe("a")]), "turns: expected a list of length >= 1"),
    (json.dumps([{"turns": ["раз"]}]), 'probe 1: the key "id" is missing'),
    (json.dumps([probe("a", " ")]), "it says nothing"),
    (json.dumps({"probs": []}), 'Did you mean "probes"?'),
    ('[{"id": "a", "turns": ["раз"], "turns": ["два"]}]', 'duplicate key "turns" in one object (the one with id "a")'),
    ('[{"id": "a",\n "turns": ["раз",]}]', "a trailing comma"),
    ('[{"id": "a", // why\n"turns": ["раз"]}]', "line 1, column 14: JSON has no comments"),
    ('[{"id": “a”}]', "plain double quote"),
    ('[{"id": "a", "turns": ["\\ud800"]}]', "cannot be sent"),
    ('[{"id": "a", "turns": ["раз"]}]'.encode("cp1251"), "line 1 is not UTF-8"),
    ("```json\n[]\n```", "Markdown fence"),
    ("", "is empty"),
    ("[" * 100_000, "nested deeper than the limit of 64"),
    ("[" * 70 + "]" * 70, "nested deeper than the limit of 64"),
]


@pytest.mark.parametrize(("text", "said"), BAD_PROBES, ids=range(len(BAD_PROBES)))
def test_bad_probe_file(stack, text, said):
    counted = '[stores.counted]\nlink = "web"\ncount = "body.n"'
    stack.target(counted, stores={"notes": "", "tasks": "", "facts": "noisy = true", "acts": "acts = true"})
    assert said in refusal(stack, text)


def test_a_file_past_the_size_limit_is_refused(stack):
    stack.target()
    assert "larger than the limit of 32 MiB" in refusal(stack, b" " * (33 << 20))


def test_stores_are_refused_on_a_target_with_none(stack):
    stack.target(stores={})
    assert "the target has no stores" in refusal(stack, one(stores={}))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('evidence = "live"', "", 'probes.toml: the key "evidence" is missing'),
        ('"live"', '"liv"', 'evidence: unknown value "liv". Did you mean "live"?'),
        ("[chat]", "[chatt]", 'Did you mean "chat"?'),
        (
            'rows = "body.tasks"',
            'row = "body.tasks"',
            'stores.tasks: "row" is for a store with `listen`. Did you mean "rows"?',
        ),
        ('link = "web"\npath = "/chat"', 'link = "wbe"', 'chat: unknown link "wbe". Did you mean "web"?'),
        ("{{say}}", "{{text}}", 'unknown variable "text"'),
        ("{{say}}", "say", "never uses {{say}}"),
        ('"body.reply"', '"body.["', "chat: reply: `body.[` is not JMESPath"),
        ('"body.reply"', '"body.a\u00a0|| body.b"', "NO-BREAK SPACE"),
        ('"body.reply"', '"jion(body)"', 'Did you mean "join"?'),
        ('"body.reply"', '"body.x == true"', "Put it in backticks"),
        ("http://", "", "must look like http://host:port"),
        ("http://", "http://${NOT_SET}", "links.web.url: the environment variable NOT_SET is not set"),
        ("poll =", 'timezone = "Europe/Moskow"\npoll =', 'Did you mean "Europe/Moscow"?'),
        ("poll =", 'conversation = "per-probe"\npoll =', "needs {{conversation}}"),
        ("poll =", "timeout = 3\npoll =", "a key is given twice (at line 5"),
        ("timeout = 10", 'timeout = "${MY_TOKEN}"', 'timeout: expected a number, got "[secret]"'),
        ("[chat]", '[links.ipc]\nsocket = "/s"\n[chat]', "links.ipc: a socket needs `framing`"),
        ("[chat]", "[reset]\nreply = {}\n[chat]", "reset.reply: an empty matcher"),
        ('key = "id"', 'count = "body.n"', "either `count` or `rows`"),
        ('key = "id"', 'next = "body.next"', "needs {{cursor}}"),
    ],
)
def test_bad_target_file(stack, old, new, said):
    target = stack.target()
    target.write_text(target.read_text().replace(old, new))
    assert said in refusal(stack, one(), env={"MY_TOKEN": "hunter2"})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_as_windows_saves_them_give_the_same_result(stack, encoding):
    probes = [probe("а", turn("привет", reply="хорошо", stores={}))]
    target = stack.target('[reset]\nreply = """\nотменила\n"""')
    clean = stack.run(probes)
    for path in (target, stack.folder / "probes_test.json"):
        path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = command("run-probes", "probes_test.json", "--out", "w.jsonl", cwd=stack.folder, env=env)
    assert (clean.returncode, result.returncode) == (0, 0), result.stderr
    assert records(stack.folder / "w.jsonl")[0]["probes"] == records(clean.journal)[0]["probes"]
    assert stack.turns == ["привет"] * 2
    assert "PASS а" in result.stderr
