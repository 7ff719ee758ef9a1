"""Unattended runs, with the alert examples taken from the manual."""

import json
import re
import shlex
import shutil
import signal
import subprocess
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.cli import command, records, started, until, write_json
from tests.support.docs import blocks
from tests.support.stack import Stack, probe, turn

PROBES = [probe(name, turn(name, reply="хорошо", stores={}), criteria=[name]) for name in ("one", "two")]


@pytest.fixture
def owner(stack):
    """The owner's webhook and Uptime Kuma."""
    services = Stack(stack.folder)
    got = SimpleNamespace(hook=[], kuma=[])

    services.routes = {
        "/hook/abcdefgh": lambda request: (got.hook.append(json.loads(request.body)), {})[1],
        "/api/push/tokentoken": lambda request: (got.kuma.append(parse_qs(urlsplit(request.path).query)), {"ok": True})[
            1
        ],
    }
    (stack.folder / "night.env").write_text(
        f"# for the timer\nexport WEBHOOK_URL='{services.url}/hook/abcdefgh'\n"
        f'KUMA_PUSH_URL="{services.url}/api/push/tokentoken?status=up&msg=OK&ping="',
        newline="\r\n",
    )
    stack.target("\n".join(block for block in blocks("docs/nightly.md", "toml") if "ntfy" not in block), timeout=100)
    write_json(stack.folder / "p.json", PROBES)
    got.titles = lambda: [alert["text"].removeprefix("probes: ") for alert in got.hook]
    yield got
    services.stop()


NIGHTLY = ("nightly", "p.json", "--env-file", "night.env", "--wait-ready", 0)


def night(stack, *args, failing=()):
    stack.reply = lambda text: "секретный ответ" if text in failing else "хорошо"
    result = command("probes", *NIGHTLY, *args, cwd=stack.folder)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def journals(stack):
    return sorted((stack.folder / "out/nightly/probes").glob("*.jsonl"))


def test_it_alerts_on_a_change_and_not_on_the_same_failure(stack, owner):
    codes = [night(stack, failing=failing).returncode for failing in ([], ["one"], ["one"], ["two"], [])]
    assert codes == [0, 1, 1, 1, 0]
    assert owner.titles() == ["1 newly failing", "1 newly failing, 1 fixed", "1 fixed"]
    assert owner.hook[1]["message"].startswith("Newly failing: two (fails 3 of 3)\nFixed: one\n1 pass, 1 fail (")
    assert owner.hook[1]["changes"] == {"newly_failing": ["two"], "fixed": ["one"]}
    assert [beat["status"] for beat in owner.kuma] == [["up"], ["down"], ["down"], ["down"], ["up"]]
    assert "секретный" not in repr(owner)
    assert len(journals(stack)) == 5
    assert "секретный" in (stack.folder / "out/nightly/probes/report.html").read_text()


def test_a_night_with_the_stack_down_neither_hides_a_change_nor_invents_one(stack, owner):
    night(stack, failing=["one"])
    stack.stop()
    assert [night(stack).returncode, night(stack).returncode] == [3, 3]
    stack.start()
    night(stack, failing=["one", "two"])
    assert owner.titles() == ["1 newly failing", "stack unreachable", "runs to its end again, 1 newly failing"]
    assert owner.hook[-1]["changes"]["newly_failing"] == ["two"]


def test_a_probe_that_cannot_be_measured_is_news_once(stack, owner):
    for broken in (True, True, False):
        stack.routes["/chat"] = lambda request, broken=broken: (
            {} if broken and b"two" in request.body else {"reply": "хорошо"}
        )
        night(stack)
    assert owner.titles() == ["1 could not be measured", "1 measured again"]


def test_a_probe_that_loses_its_consent_is_news_and_a_down_night_repeats_none(stack, owner):
    write_json(stack.folder / "p.json", [PROBES[0], PROBES[1] | {"acts": True}])
    night(stack, "--allow-acts")
    night(stack)
    stack.stop()
    night(stack)
    stack.start()
    night(stack)
    assert owner.titles() == ["1 could not be measured", "stack unreachable", "runs to its end again"]


def test_harm_is_named_in_the_alert(stack, owner):
    stack.add("notes", "хозяйская")
    stack.reply = lambda text: (stack.stores.update(notes=[]), "хорошо")[1]
    command("probes", *NIGHTLY, cwd=stack.folder)
    assert owner.hook[0]["message"].startswith("Stopped for harm: one\n")
    assert "1 fail, 1 not reached" in owner.hook[0]["message"]


def test_a_night_from_the_future_or_a_damaged_outbox_hides_nothing(stack, owner):
    night(stack)
    [first] = journals(stack)
    first.with_name("night-29990101.jsonl").write_text(
        re.sub(r'"started":"\d{4}', '"started":"2999', first.read_text())
    )
    first.with_name("alerts.json").write_text("{bad")
    assert "dated in the future" in night(stack, failing=["one"]).stderr
    night(stack, failing=["one"])
    assert owner.titles() == ["1 newly failing"]
    assert first.with_name("alerts.damaged").read_text() == "{bad"


def test_two_runs_in_one_folder_give_one_alert(stack, owner):
    stack.reply = lambda text: (stack.over.wait(), "плохо" if text == "one" else "хорошо")[1]
    with started("probes", *NIGHTLY, cwd=stack.folder) as first:
        until(lambda: stack.turns)
        stack.later(1, stack.over.set)
        assert command("probes", *NIGHTLY, cwd=stack.folder).returncode == first.wait() == 1
    assert owner.titles() == ["1 newly failing"]


def test_it_waits_for_a_stack_that_is_booting(stack, owner):
    stack.stop()
    stack.later(2.5, stack.start)
    assert night(stack, "--wait-ready", 60).returncode == 0


def test_the_time_limit_ends_a_hung_run_with_a_reset_and_an_alert(stack, owner):
    stack.reply = lambda text: (stack.over.wait(), None)[1]
    result = command("probes", *NIGHTLY, "--time-limit", 2, cwd=stack.folder)
    assert (result.returncode, owner.titles(), stack.heard[-1]) == (3, ["run incomplete"], "отмена")
    assert records(journals(stack)[0])[-1]["stopped"] == "stopped by the time limit"


def test_a_busy_night_is_reported_and_a_killed_one_loses_no_news(stack, owner):
    stack.reply = lambda text: "плохо" if text == "one" else (stack.over.wait(), None)[1]
    with started("probes", *NIGHTLY, cwd=stack.folder) as run:
        until(lambda: "two" in stack.heard)
        assert night(stack, "--wait-lock", 0, "--dir", "other").returncode == 3
        run.send_signal(signal.SIGKILL)
    night(stack, failing=["one"])
    assert owner.titles() == ["run incomplete", "1 newly failing, an earlier run was killed"]


def test_retention_deletes_only_old_nights_that_nothing_rests_on(stack, owner):
    night(stack)
    night(stack)
    old = journals(stack)
    for path in old:
        path.write_text(re.sub(r'"started":"\d{4}', '"started":"2020', path.read_text()))
    mine, torn = (old[0].with_name(name) for name in ("mine.jsonl", "night-0.jsonl"))
    mine.write_text(old[0].read_text())
    torn.write_text("")
    night(stack, "--id", "one")
    stack.stop()
    night(stack, "--keep-days", 30)
    # As if the clock had jumped ahead: the newest 30 nights stay, however old they look.
    assert all(path.exists() for path in old)
    night(stack, "--keep-days", 1)
    stack.start()
    assert [path.exists() for path in (*old, mine, torn)] == [False, True, True, True]


def test_it_rebuilds_the_ledger(stack, owner):
    (stack.folder / "spec.md").write_text("### Talk\nState: live\n\nDoD:\n- One. {#one}\n- Two. {#two}\n")
    (stack.folder / "domains.yaml").write_text("domains: [home]\ncapabilities: {talk: [home]}")
    night(stack, "--spec", "spec.md", "--domains", "domains.yaml", failing=["two"])
    verdicts = json.loads((stack.folder / "out/nightly/probes/verdicts.json").read_text())
    assert (verdicts["one"]["verdict"], verdicts["two"]["verdict"]) == ("pass", "fail")
    assert (stack.folder / "out/nightly/probes/ledger.yaml").exists()


@pytest.mark.parametrize("name", ["nightly", "schedule"])
def test_it_never_falls_back_to_the_sandbox(tmp_path, name):
    result = command("probes", name, "probes_field.json", cwd=tmp_path)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])


@pytest.fixture
def awkward(stack, owner):
    folder = stack.folder / "my probes 100% $HOME; 'ё' \"x\""
    folder.mkdir()
    for name in ("p.json", "probes.toml", "night.env"):
        (stack.folder / name).rename(folder / name)
    return folder


SCHEDULE = ("schedule", "p.json", "--env-file", "night.env", "--at", "4:05", "--id", "two", "--allow-acts")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="the units are checked with systemd-analyze")
def test_the_units_verify_and_their_command_runs_with_an_empty_environment(stack, owner, awkward):
    env = {"XDG_CONFIG_HOME": str(stack.folder / "config")}
    printed = command("probes", *SCHEDULE, cwd=awkward).stdout
    assert "enable-linger" in command("probes", *SCHEDULE, "--install", cwd=awkward, env=env).stdout
    service, timer = sorted((stack.folder / "config/systemd/user").iterdir())
    assert service.read_text() in printed
    assert "OnCalendar=*-*-* 04:05:00" in timer.read_text()
    assert "abcdefgh" not in printed
    verified = subprocess.run(["systemd-analyze", "verify", service, timer], capture_output=True, text=True)
    assert (verified.returncode, "probes" in verified.stderr) == (0, False), verified.stderr

    def value(key):
        return re.search(f"^{key}=(.*)", service.read_text(), re.MULTILINE)[1]

    assert not re.search("[%$]", value("ExecStart").replace("%%", "").replace("$$", ""))
    argv = [word.replace("%%", "%").replace("$$", "$") for word in shlex.split(value("ExecStart"))]
    ran = subprocess.run(argv, cwd=value("WorkingDirectory").replace("%%", "%"), env={}, capture_output=True)
    assert (ran.returncode, stack.turns, len(owner.kuma)) == (0, ["two"], 1), ran.stderr

    service.write_text("[Service]\n")
    assert command("probes", *SCHEDULE, "--install", cwd=awkward, env=env).returncode == 2


def test_a_variable_that_only_this_shell_has_is_refused(stack):
    stack.target(link='headers = { X = "${ONLY_HERE}" }')
    write_json(stack.folder / "p.json", PROBES)
    result = command("probes", "schedule", "p.json", cwd=stack.folder, env={"ONLY_HERE": "1"})
    assert result.returncode == 2
    assert "--env-file" in result.stderr
