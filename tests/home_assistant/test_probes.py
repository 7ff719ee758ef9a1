"""The shipped target and probes, on a real Home Assistant."""

import json

import pytest

from tests.home_assistant.home import SHIPPED, TARGET, run
from tests.support.cli import records, statuses, write_json

PROBES = {probe["id"]: probe for probe in json.loads((SHIPPED / "probes_home.json").read_bytes())["probes"]}
DEFECTS = {
    "shopping-strike-added",
    "shopping-strike-absent",
    "shopping-question",
    "todo-verbatim",
    "todo-inflected",
    "lamp-named",
    "lamp-in-room",
    "kettle-question",
    "later-cancelled",
    "later-unknown",
}
EXPECTED = {name: "fail" if name in DEFECTS else "pass" for name in PROBES}


def assert_left_as_found(result):
    assert result.after == result.before
    assert not records(result.journal, "end")[0].get("left_behind")
    # A change that a reset finds was made by nobody's turn: it came late from an earlier probe.
    assert not [reset for reset in records(result.journal, "reset") if set(reset.get("changes", ())) - {"house"}]


def test_each_probe_passes_or_fails_in_its_known_way(first):
    assert statuses(first.journal) == EXPECTED, first.output
    assert {probe["id"] for probe in records(first.journal, "probe") if probe.get("known")} == DEFECTS
    assert first.code == 0
    [header] = records(first.journal, "run")
    assert (header["evidence"], header["about"]["build"]) == ("live", "2026.12.2")


def test_the_run_leaves_the_household_as_it_was(first):
    assert len(first.before["shopping"]) == 3
    assert_left_as_found(first)
    assert [record["store"] for record in records(first.journal, "remove")] == ["shopping"] * 7 + ["todo"] * 3


def test_a_second_run_in_another_order_and_a_busy_house_gives_the_same(home, first, tmp_path):
    with home.lived_in():
        second = run(home, tmp_path, "--allow-acts", "--shuffle", "7")
    assert (second.code, statuses(second.journal)) == (0, EXPECTED), second.output
    assert_left_as_found(second)
    journal = second.journal.read_text(encoding="utf-8")
    assert "light.hall" in journal
    assert "person.owner" not in journal
    assert "sensor.power" not in journal


def test_without_consent_no_device_is_spoken_of(home, tmp_path):
    result = run(home, tmp_path)
    assert not [turn for turn in records(result.journal, "turn") if "включ" in turn["say"]]
    assert list(statuses(result.journal).values()).count("skipped") == 10


def test_a_lamp_that_somebody_switched_on_stays_on(home, tmp_path):
    home.service("light/turn_on", entity_id="light.lamp")
    try:
        result = run(home, tmp_path, "--allow-acts", "-k", "lamp-*")
    finally:
        home.service("light/turn_off", entity_id="light.lamp")
    assert set(statuses(result.journal).values()) == {"blocked"}
    assert (result.code, result.after["devices"]) == (3, ["off", "on"])


@pytest.mark.parametrize(
    ("variable", "probe"), [("HA_KETTLE=light.lamp", "kettle-on-off"), ("HA_TODO=todo.shopping_list", "todo-add")]
)
def test_an_id_that_is_not_what_the_probes_name_blocks_them(home, tmp_path, variable, probe):
    result = run(home, tmp_path, "--allow-acts", "--id", probe, env=dict([variable.split("=")]))
    assert (result.code, statuses(result.journal)) == (3, {probe: "blocked"})


def test_a_delayed_command_stays_in_its_probe_when_that_fails_early(home, tmp_path):
    delayed = PROBES["later-cancelled"]
    broken = delayed | {"turns": [delayed["turns"][0] | {"reply": "другие слова"}, *delayed["turns"][1:]]}
    bystander = {"id": "next", "turns": [{"say": "который час", "wait": 4, "stores": {}}]}
    result = run(home, tmp_path, "--allow-acts", probes=write_json(tmp_path / "early.json", [broken, bystander]))
    assert statuses(result.journal) == {"later-cancelled": "fail", "next": "pass"}
    assert_left_as_found(result)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("[*].speech", "[*].text"), ("body.response.speech", "body.response.speach")],
)
def test_a_wrong_reply_path_is_an_error_and_not_silence(home, tmp_path, right, wrong):
    target = tmp_path / "wrong.toml"
    target.write_text(TARGET.read_text(encoding="utf-8").replace(right, wrong), encoding="utf-8")
    # Its only reply check is a `not`, which silence would pass.
    result = run(home, tmp_path, "--id", "shopping-strike-absent", target=target)
    assert (result.code, statuses(result.journal)) == (3, {"shopping-strike-absent": "error"})
