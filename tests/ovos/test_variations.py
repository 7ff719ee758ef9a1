"""Each defect that variations found, seen on the bus itself with no harness."""

import pytest


@pytest.mark.parametrize(
    ("said", "names"),
    [
        ("создать напоминание чай завтра в 9:07 пожалуйста", ["чай пожалуйста"]),
        ("слушай, создать напоминание чай через 15 минут", ["слушай ,"]),
        ("создать напоминание стоматологи завтра в 9:07", ["стоматологи"]),
        ("создать напоминание стоматологи завтра в 9:07 пожалуйста", []),
        ("слушай, создать напоминание стоматологи завтра в 9:07", []),
    ],
    ids=["polite-name", "filler-name", "sound", "polite-unheard", "filler-unheard"],
)
def test_what_a_further_word_does(bus, said, names):
    bus.say(said)
    assert [alert["alert_name"] for alert in bus.alerts()] == names
