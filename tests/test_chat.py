import json
import os
import pty
import signal
import subprocess

import pytest

from tests.support.cli import command, started, until


def chat(folder, typed, *args, **options):
    result = command("probes", "chat", *args, cwd=folder, stdin=typed, **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def saved(folder):
    [probe] = json.loads((folder / "saved.json").read_text())["probes"]
    return probe


def replay(folder, *args, **options):
    return command("run-probes", "saved.json", *args, cwd=folder, **options).returncode


def test_it_shows_replies_fields_and_changes_between_two_resets(stack):
    stack.reply = lambda text: stack.add("notes", text) and {"reply": "записала\x1b[2J", "intent": "note"}
    stack.target()
    result = chat(stack.folder, "\ufeffраз\r\n\n \r")
    assert (result.returncode, stack.heard) == (0, ["отмена", "раз", "отмена"])
    for text in ("> раз", "< записала\\x1b[2J", "intent: note", "notes 1 added", '+ {"id":1,"text":"раз"}'):
        assert text in result.stdout


def test_text_is_sent_as_typed_and_again_by_the_saved_probe(stack):
    lines = ["{{nonce}} {{", '{{{ "да" \\ ${HOME} @ {{{{', "  /exit "]
    stack.reply = lambda text: stack.add("notes", text) and "да"
    stack.target()
    chat(stack.folder, "\n".join(lines), "--save", "saved.json")
    assert replay(stack.folder) == 0
    assert stack.turns == lines * 2


def test_a_saved_probe_passes_again_and_catches_a_defect(tmp_path):
    typed = "напомни полить цветы @ в 18:00\nзавтра\nнадо купить хлеб\nудали напоминание @\n"
    result = chat(tmp_path, typed, "--nonce", "@", "--save", "saved.json")
    mine = {"text": {"contains": "{{nonce}}"}}
    assert [turn["stores"] for turn in saved(tmp_path)["turns"]] == [
        {},
        {"reminders": {"added": 1, "match": mine}},
        {"shopping": {"added": 1, "match": {"text": "хлеб"}}},
        {"reminders": {"removed": 1, "match": mine}},
    ]
    assert "leaves changes behind in shopping" in result.stderr
    assert (replay(tmp_path), replay(tmp_path, "--defect", "no-write")) == (0, 1)


@pytest.mark.parametrize("line", ["перезагрузи контейнер nginx", "отметь задачу №1 выполненной"])
def test_a_probe_that_acted_or_touched_older_rows_needs_consent(tmp_path, line):
    assert chat(tmp_path, line, "--save", "saved.json").returncode == 0
    assert saved(tmp_path)["acts"] is True
    assert (replay(tmp_path), replay(tmp_path, "--allow-acts")) == (3, 0)


def test_noisy_counted_and_late_stores(stack):
    def reply(text):
        stack.add("notes", "чужое"), stack.add("notes", text), stack.add("log", text)
        stack.later(0.2, stack.add, "tasks", text)
        return "да"

    stack.reply, stack.stores["log"] = reply, []
    counted = '[stores.{0}]\nlink = "web"\npath = "/stores"\ncount = "length(body.{0})"\n'.format
    stack.target(counted("tasks") + counted("log") + "noisy = true", stores={"notes": "noisy = true"}, settle=1)
    chat(stack.folder, "раз @\nдва\n", "--nonce", "@", "--save", "saved.json")
    assert [turn["stores"] for turn in saved(stack.folder)["turns"]] == [
        {"notes": {"added": 1, "match": {"text": {"contains": "{{nonce}}"}}}, "tasks": 1},
        {"tasks": 1},
    ]
    assert replay(stack.folder) == 0


def test_labels_and_flags_are_expected_and_ids_clocks_and_scores_are_not(stack):
    stable = {"intent": "error", "source": "", "valid": False}
    passing = {"id": "abc", "traceId": "def", "at": "10:12", "score": 0.9, "ms": 7}
    stack.reply = lambda text: {"reply": "не поняла"} | (stable | passing if text == "раз" else {})
    target = stack.target()
    more = ", ".join(f'{name} = "body.{name}"' for name in stable | passing if name not in ("intent", "id"))
    target.write_text(target.read_text().replace("fields = {", f"fields = {{ {more},"))
    result = chat(stack.folder, "раз\nдва\n", "--save", "saved.json")
    assert [turn.get("fields") for turn in saved(stack.folder)["turns"]] == [stable, None]
    assert "Turn 1: the reply's words are not checked" in result.stderr
    assert "Turn 2: nothing about the reply is checked" in result.stderr
    assert replay(stack.folder) == 0
    stable["intent"] = "note"
    assert replay(stack.folder) == 1


@pytest.mark.parametrize("before", [[], ["раз"]])
def test_an_utterance_with_a_secret_is_not_saved_nor_what_follows_it(stack, before):
    stack.target(link='headers = { Authorization = "Bearer ${TOKEN}" }')
    typed = "\n".join([*before, "запиши hunter2-hunter2", "да"])
    result = chat(stack.folder, typed, "--save", "saved.json", env={"TOKEN": "hunter2-hunter2"})
    assert (result.returncode, (stack.folder / "saved.json").exists()) == (3, bool(before))
    assert f"Turn {len(before) + 1} holds a secret" in result.stderr
    assert not before or [turn["say"] for turn in saved(stack.folder)["turns"]] == before


def test_with_no_stores_the_wording_is_expected(stack):
    stack.reply = lambda text: "" if text == "тихо" else f"Заметка {len(stack.heard)} {{{{: {text}"
    stack.target(stores={})
    chat(stack.folder, "раз @\nтихо\n", "--nonce", "@", "--save", "saved.json")
    assert replay(stack.folder) == 0
    stack.reply = lambda text: "не поняла"
    assert replay(stack.folder) == 1


@pytest.mark.parametrize("name", ["probes.toml", "probes.toml/saved.json"])
def test_a_file_that_cannot_be_saved_is_refused_before_talking(stack, name):
    before = stack.target().read_text()
    assert (chat(stack.folder, "раз", "--save", name).returncode, stack.heard) == (2, [])
    assert (stack.folder / "probes.toml").read_text() == before


def test_a_file_that_appears_meanwhile_is_kept_and_the_probe_printed(stack):
    stack.reply = lambda _: (stack.folder / "saved.json").write_text("моё") and "да"
    stack.target()
    result = chat(stack.folder, "раз", "--save", "saved.json")
    assert (result.returncode, (stack.folder / "saved.json").read_text()) == (3, "моё")
    assert '"say": "раз"' in result.stdout


def test_ctrl_c_on_a_terminal_resets_and_saves(stack):
    stack.target()
    keyboard, terminal = pty.openpty()
    with started("probes", "chat", "--save", "saved.json", cwd=stack.folder, stdin=terminal) as process:
        os.write(keyboard, "раз\n".encode())
        until(lambda: "no store changed" in process.stdout.readline())
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
    os.close(keyboard), os.close(terminal)
    assert stack.heard == ["отмена", "раз", "отмена"]
    assert [turn["say"] for turn in saved(stack.folder)["turns"]] == ["раз"]


def test_it_stops_at_a_turn_whose_outcome_is_unknown(stack):
    stack.reply = lambda text: stack.request.answer({}, 500) if text == "два" else "да"
    stack.target()
    result = chat(stack.folder, "раз\nдва\nда\n", "--save", "saved.json")
    assert (result.returncode, stack.heard) == (3, ["отмена", "раз", "два", "отмена"])
    assert len(saved(stack.folder)["turns"]) == 1


def test_nothing_is_said_after_a_reset_that_is_not_proven(stack):
    stack.target('[reset]\nreply = "нечего"')
    result = chat(stack.folder, "да\n", "--save", "saved.json")
    assert (result.returncode, stack.turns, (stack.folder / "saved.json").exists()) == (3, [], False)


def test_a_line_that_is_not_utf8_is_not_sent(stack):
    stack.target()
    with started("probes", "chat", cwd=stack.folder, stdin=subprocess.PIPE) as process:
        process.stdin.buffer.write("привет\n".encode("cp1251"))
        assert "not UTF-8" in process.communicate()[1]
    assert stack.turns == []


def test_the_token_is_neither_shown_nor_saved(stack):
    def reply(_):
        header = stack.request.headers["authorization"]
        return stack.add("notes", header) and {"reply": header, "intent": header}

    stack.reply = reply
    stack.target(link='headers = { Authorization = "Bearer ${TOKEN}" }')
    result = chat(stack.folder, "раз", "--save", "saved.json", env={"TOKEN": "hunter2-hunter2"})
    everything = result.stdout + result.stderr + (stack.folder / "saved.json").read_text()
    assert "Bearer [secret]" in everything and "hunter2" not in everything
    assert replay(stack.folder, env={"TOKEN": "hunter2-hunter2"}) == 0
