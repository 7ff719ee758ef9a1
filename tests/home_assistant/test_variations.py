"""What `probes vary` finds on a real Home Assistant, and the same seen through its own API."""

from tests.home_assistant.home import SHIPPED, run
from tests.support.cli import command, records, statuses

NEEDS = {"shopping-need", "shopping-verbatim", "shopping-twice", "shopping-strike"}


def test_it_finds_two_defects_and_leaves_no_row(home, tmp_path):
    made = command(
        "probes", "vary", SHIPPED / "probes_home.json", "--target", "home-assistant", "--out", "new.json", cwd=tmp_path
    )
    assert made.returncode == 0, made.stderr
    result = run(home, tmp_path, probes=tmp_path / "new.json")
    unheard = NEEDS | {"shopping-add", "todo-add", "todo-done-and-deleted", "time"}
    failures = {f"{name}~polite" for name in NEEDS} | {f"{name}~filler" for name in unheard}
    not_passed = {name: status for name, status in statuses(result.journal).items() if status != "pass"}
    assert (result.code, not_passed) == (1, dict.fromkeys(failures, "fail")), result.output
    assert "  filler, 8 of 11: shopping-need, " in result.output
    assert "  polite, 4 of 11: shopping-need, " in result.output

    turns = {turn["probe"]: turn for turn in records(result.journal, "turn")}
    [row] = turns["shopping-need~polite"]["changes"]["shopping"]["added"]
    assert row["after"]["name"].split()[::2] == ["хлеб", "пожалуйста"]
    assert turns["shopping-need~filler"]["reply"] == "Обращение не распознано"
    assert result.after == result.before
    assert not records(result.journal, "end")[0].get("left_behind")


def test_both_defects_show_with_no_harness(home):
    def say(text):
        return home.post("/conversation/process", json={"text": text, "language": "ru"}).json()["response"]

    before = home.contents()["shopping"]
    assert say("слушай, нужно купить кефир")["data"]["code"] == "no_intent_match"
    say("нужно купить хлеб пожалуйста")
    [new] = [row for row in home.contents()["shopping"] if row not in before]
    home.service("todo/remove_item", entity_id="todo.shopping_list", item=new["id"])
    assert new["name"] == "хлеб пожалуйста"
