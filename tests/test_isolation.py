"""Resets, their proof, and the leak detector."""

import itertools

import pytest

from tests.support.cli import ROOT, command, records
from tests.support.stack import probe, turn

ASKS = probe("asker", turn("напомни полить цветы", reply="в какой день"))
PLAIN = probe("plain", turn("купи хлеб", reply="записала"))


def parks(stack, *, cancels, lead=""):
    """Parks a question with a clock in it, and appends it to later replies."""
    parked, minutes = [], itertools.count(7)

    def reply(text):
        question = f"Сейчас 01:{next(minutes):02}. В какой день?"
        if text.startswith("напомни"):
            parked.append(text)
            return lead + question
        return f"Записала. {question}" if parked else "Записала."

    def cancel():
        if not parked:
            return "Нечего отменять."
        if cancels:
            parked.pop()
        return "Отменила."

    stack.reply, stack.cancel = reply, cancel
    stack.routes["/parked"] = lambda _: {"parked": bool(parked)}
    return parked


PROOFS = [
    '[reset]\nreply = { contains = "нечего отменять" }',
    '[reset]\nparked = { link = "web", path = "/parked", value = "body.parked" }',
]


def test_a_reset_comes_before_each_probe_and_at_the_end(stack):
    parked = parks(stack, cancels=True)
    result = stack.run([ASKS, PLAIN, ASKS | {"id": "last"}])
    assert result.statuses == ["pass"] * 3
    assert stack.heard[::2] == ["отмена"] * 4
    assert (parked, result.probes["plain"]["isolation"]) == ([], "sent")


@pytest.mark.parametrize("proof", PROOFS)
def test_a_reset_repeats_until_it_is_proven(stack, proof):
    parks(stack, cancels=True)
    stack.target(proof)
    result = stack.run([probe("two", "напомни раз", "напомни два"), PLAIN])
    assert (result.probes["plain"]["status"], result.probes["plain"]["isolation"]) == ("pass", "verified")


@pytest.mark.parametrize("proof", PROOFS)
def test_a_reset_that_cannot_be_proven_sends_no_turn(stack, proof):
    parks(stack, cancels=False)
    stack.target(proof)
    result = stack.run([ASKS, PLAIN])
    assert (result.returncode, result.statuses) == (3, ["pass", "contaminated"])
    assert 'unanswered by probe "asker"' in result.probes["plain"]["reason"]
    assert [reset["probe"] for reset in records(result.journal, "reset")].count("plain") == 4
    assert "купи хлеб" not in stack.heard
    assert "A question may still be parked" in result.stderr


@pytest.mark.parametrize("lead", ["", "Хорошо, про цветы. "])
@pytest.mark.parametrize(("flags", "isolation"), [([], "sent"), (["--no-reset"], "none")])
def test_a_leak_is_found_with_no_proof_though_its_clock_moves(stack, flags, isolation, lead):
    parks(stack, cancels=False, lead=lead)
    result = stack.run([ASKS, PLAIN | {"turns": [*PLAIN["turns"], "да"]}, PLAIN | {"id": "third"}], *flags)
    assert (result.returncode, result.statuses) == (3, ["pass", "contaminated", "contaminated"])
    assert all('unanswered by probe "asker"' in result.probes[name]["reason"] for name in ("plain", "third"))
    assert result.probes["plain"]["isolation"] == isolation
    assert "да" not in stack.heard


@pytest.mark.parametrize(
    "form", ["Записала.\n\n**В какой день?**", "Записала, в какой день?", "Записала (В какой день?)"]
)
def test_a_leak_is_found_however_it_is_appended(stack, form):
    stack.reply = lambda text: "В какой день?" if text.startswith("напомни") else form
    assert stack.run([ASKS, PLAIN]).statuses == ["pass", "contaminated"]


def test_a_leaked_question_cannot_pass_a_probe_that_expects_one(stack):
    parks(stack, cancels=False)
    result = stack.run([ASKS, probe("alarm", turn("поставь будильник", reply="в какой день"))])
    assert result.statuses == ["pass", "contaminated"]


def test_a_proof_that_lies_does_not_hide_a_leak(stack):
    parks(stack, cancels=False)
    stack.target('[reset]\nreply = "отмен"')
    assert stack.run([ASKS, PLAIN]).statuses == ["pass", "contaminated"]


@pytest.mark.parametrize("on_resets", [True, False])
@pytest.mark.parametrize("sign_off", ["Чем ещё помочь?", "Всё верно, хозяин?"])
def test_a_sign_off_is_no_leak(stack, sign_off, on_resets):
    stack.reply = lambda text: f"Готово: {text}. {sign_off}"
    stack.cancel = lambda: f"Отменила. {sign_off * on_resets}"
    probes = [probe(text, turn(text, reply="готово")) for text in ("раз", "два", "три")]
    assert stack.run(probes).statuses == ["pass"] * 3


def test_a_leak_is_found_under_a_sign_off(stack):
    parks(stack, cancels=False)
    bare = stack.reply
    stack.reply = lambda text: f"{bare(text)} Чем ещё помочь?"
    assert stack.run([ASKS, PLAIN]).statuses == ["pass", "contaminated"]


@pytest.mark.parametrize("reply", ["В какой день?", "Сейчас 01:07. В какой день?", "Про {}. В какой день?"])
def test_rightly_asking_the_same_question_is_no_leak(stack, reply):
    stack.reply = lambda text: reply.format(text) if text != "привет" else "Привет."
    says = ("напомни раз", "поставь два", "разбуди три")
    probes = [probe("hello", turn("привет", reply="привет")), *(probe(s, turn(s, reply="какой день")) for s in says)]
    assert stack.run(probes).statuses == ["pass"] * 4


def test_each_probe_gets_its_own_conversation_and_no_cookie_of_another(stack):
    seen = []

    def reply(text="отмена"):
        seen.append((stack.request.headers["x-conversation"], stack.request.headers["cookie"]))
        stack.request.answer({"reply": "да"}, 200, {"set-cookie": f"n={len(seen)}"})

    stack.reply = stack.cancel = reply
    stack.target(
        top='conversation = "per-probe"', extra="[reset]", link='headers = { X-Conversation = "{{conversation}}" }'
    )
    assert stack.run([probe(name, turn("раз", reply="да")) for name in "ab"]).statuses == ["pass", "pass"]
    conversations, cookies = zip(*seen[:4], strict=True)
    assert cookies == (None, "n=1", None, "n=3")
    assert conversations[0] == conversations[1] != conversations[2] == conversations[3]


def test_the_kept_example_is_found_contaminated_again_from_its_records_alone(tmp_path):
    example = (ROOT / "out/field.contaminated.jsonl").read_text()
    (tmp_path / "old.jsonl").write_text(example.replace('"status":"contaminated"', '"status":"pass"'))
    result = command("probes", "rescore", "old.jsonl", "probes_field.json", "--out", "new.jsonl", cwd=tmp_path)
    found = [(line["id"], line["status"]) for line in records(tmp_path / "new.jsonl", "probe")]
    assert found == [(line["id"], line["status"]) for line in records(ROOT / "out/field.contaminated.jsonl", "probe")]
    assert ("small-talk", "contaminated") in found
    assert result.returncode == 3


@pytest.mark.parametrize(
    "wanted", [{"any": ["какой день", "какого числа"], "not": "ошибка"}, {"not": "ошибка", "regex": "как(ой|ого) день"}]
)
def test_a_not_beside_an_expected_question_makes_no_leak(stack, wanted):
    stack.reply = lambda text: f"Про {text}. В какой день?"
    probes = [probe(text, turn(text, reply=wanted)) for text in ("напомни", "поставь")]
    assert stack.run([ASKS, *probes]).statuses == ["pass"] * 3
