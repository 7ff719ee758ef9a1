"""Each defect that docs/assistants.md names, seen on the bus itself with no harness."""

import pytest


@pytest.mark.parametrize(
    ("said", "names"),
    [
        (["создать напоминание чай завтра в 9:07"], ["чай"]),
        (["создать напоминание чай через 2 часа"], ["чай через"]),
        (["создай напоминание чай завтра в 9:07"], []),
        (["создать напоминание чай завтра в 9:07", "отменить напоминание хлеб"], []),
        (["не надо чай создать напоминание через 7 минут"], ["не надо чай"]),
        (["создать напоминание чай завтра или нет?"], ["чай нет"]),
        (["создать напоминание чай", "отмена", "завтра в 9:07"], ["чай"]),
        (["создать напоминание чай", "создать напоминание хлеб завтра в 9:07"], ["чай"]),
    ],
    ids=["sound", "name", "imperative", "cancel-other", "negated", "question", "ask-cancel", "ask-new-request"],
)
def test_what_the_skill_keeps(bus, said, names):
    for text in said:
        bus.say(text)
    assert [alert["alert_name"] for alert in bus.alerts()] == names
