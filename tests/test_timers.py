"""What `probes schedule` writes runs every night, on the engine that the shell would reach."""

import re
import shlex
import shutil
import subprocess
import time
from datetime import date, timedelta
from datetime import time as time_of_day

import pytest

from harness.nightly import units
from tests.support.cli import command, write_json
from tests.support.stack import probe, turn

ODD = "my probes 100% a\\%b \\\\ $HOME; 'ё' \"x\"\\"
ENGINE = {"DOCKER_CONTEXT": "nas", "DOCKER_CONFIG": ODD, "DOCKER_CERT_PATH": "certs", "DOCKER_TLS_VERIFY": "1"}
# What cron does to a command before the shell gets it. Debian's also halves a pair of backslashes.
ESCAPED = {"debian": "%\\", "cronie": "%"}


@pytest.fixture
def in_zone():
    with pytest.MonkeyPatch.context() as patch:
        yield lambda zone: (patch.setenv("TZ", zone), time.tzset())
    time.tzset()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="the dates are worked out by systemd-analyze")
@pytest.mark.parametrize(
    ("zone", "at", "times"),
    [
        ("Europe/Kyiv", "03:30", {"03:30", "04:30"}),
        ("Europe/Kyiv", "03:00", {"03:00", "04:00"}),
        ("Europe/Kyiv", "04:00", {"04:00"}),
        ("Europe/Berlin", "02:30", {"02:30", "03:30"}),
        ("America/Santiago", "00:00", {"00:00", "01:00"}),
        ("Australia/Lord_Howe", "02:15", {"02:15", "02:45"}),
        ("Europe/Moscow", "03:30", {"03:30"}),
    ],
)
def test_systemd_fires_the_timer_once_on_every_day(in_zone, zone, at, times):
    in_zone(zone)
    first = date(2023, 1, 1)
    calendars = re.findall("^OnCalendar=(.*)", units.timer(time_of_day.fromisoformat(at), first), re.MULTILINE)
    analyze = ["systemd-analyze", "calendar", "--base-time=2022-12-31 23:59", "--iterations=731", *calendars]
    printed = subprocess.run(analyze, capture_output=True, text=True, check=True).stdout
    fired = sorted(re.findall(r"(?:Next elapse|#\d+): \w+ (202[34]\S+) (\d\d:\d\d)", printed))
    assert [day for day, _ in fired] == [str(first + timedelta(days)) for days in range(731)]
    assert {clock for _, clock in fired} == times


def schedule(folder, *args, env=None):
    config = {"XDG_CONFIG_HOME": str(folder / "config")}
    result = command("probes", "schedule", *args, cwd=folder, env=config | (env or {}))
    assert result.returncode == 0, result.stderr
    return result.stdout


def run_as_cron(line, flavour="debian"):
    *_, text = line.removesuffix("\n").split(" ", 5)
    assert len(text.encode()) < 1000
    assert "%" not in re.sub(r"\\.", "", text)
    text = re.sub(r"\\(.)", lambda pair: pair[1] if pair[1] in ESCAPED[flavour] else pair[0], text)
    ran = subprocess.run(["/bin/sh", "-c", text], cwd="/", env={}, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


def probe_files(folder, count):
    names = [f"проба {number}" for number in range(count)]
    return [
        write_json(folder / f"{name}.json", [probe(name[-2:].strip(), turn(name, reply="хорошо"))]) for name in names
    ]


@pytest.mark.parametrize("flavour", ESCAPED)
def test_the_cron_line_runs_many_files_from_an_odd_folder(stack, flavour):
    folder = stack.folder / ODD
    folder.mkdir()
    stack.target(name=f"{ODD}/probes.toml")
    line = schedule(folder, *probe_files(folder, 40), "--cron", "--at", "4:05")
    assert line.startswith("5 4 * * * ")
    run_as_cron(line, flavour)
    assert len(stack.turns) == 40


def test_a_second_cron_line_leaves_the_first_as_it_was(stack):
    stack.target()
    lines = [schedule(stack.folder, file, "--cron") for file in probe_files(stack.folder, 2)]
    for line in lines:
        run_as_cron(line)
    assert stack.turns == ["проба 0", "проба 1"]


def test_the_shell_s_time_zone_does_not_move_the_timer(stack):
    stack.target()
    files = probe_files(stack.folder, 1)
    assert len({schedule(stack.folder, *files, env={"TZ": zone}) for zone in ("UTC", "Europe/Kyiv")}) == 1


def test_a_timer_gets_the_shell_s_docker_engine_and_no_secret(stack):
    seen = stack.folder / "seen"
    spy = f'[links.spy]\ncommand = ["/bin/sh", "-c", "env >{seen}"]\n[heartbeat]\nlink = "spy"\n'
    stack.target(spy)
    (stack.folder / "night.env").write_text("DOCKER_HOST=unix:///nonexistent/from-the-file.sock\n")
    args = (*probe_files(stack.folder, 1), "--env-file", "night.env")
    shell = ENGINE | {"DOCKER_PASSWORD": "hunter2"}

    run_as_cron(schedule(stack.folder, *args, "--cron", env=shell))
    got = dict(line.split("=", 1) for line in seen.read_text().splitlines() if line.startswith("DOCKER_"))
    assert got == ENGINE | {"DOCKER_HOST": "unix:///nonexistent/from-the-file.sock"}

    lines = re.findall("^Environment=(.*)", schedule(stack.folder, *args, env=shell), re.MULTILINE)
    assert dict(word.replace("%%", "%").split("=", 1) for [word] in map(shlex.split, lines)) == ENGINE
