"""Text as people and models typeset it, checks that an echo would pass, and the local clock."""

import json
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec
import pytest

from harness.base.errors import UsageError
from harness.base.text import fold
from harness.probe.definition import Turn, parse_probes
from harness.probe.matchers import Matcher, holds, search
from harness.probe.placeholders import fill_text
from harness.probe.validation import BUILT_IN, vet_probe, vet_turn
from tests.support.cli import command
from tests.support.stack import probe, turn

ALL = "equals contains word regex"
PLAIN = "equals contains word"
# The matchers, what is expected, a text that must fit, and one that must not.
TEXTS = [
    # Quotes
    (ALL, "can't", "can’t", "cant"),
    (ALL, "can’t", "can't", "can t"),
    (ALL, "п'ять", "пʼять", "пять"),
    ("equals contains regex", '"молоко"', "«молоко»", "молоко"),
    ("equals contains regex", "«молоко»", "„молоко“", "(молоко)"),
    ("word", "молоко", "«молоко»", "«молоком»"),
    ("word", "I can", "'I can'", "I can’t"),
    ("exact", "can't", "can't", "can’t"),
    # Dashes
    (ALL, "Wi-Fi", "Wi\u2011Fi", "WiFi"),
    ("equals contains regex", "чай - 2", "чай — 2", "чай 2"),
    (ALL, "3–5", "3-5", "35"),
    ("regex", "^а[ –—]б$", "а-б", "а#б"),
    ("regex", r"^а\–б$", "а-б", "а\\-б"),
    ("regex", r"^[\u2010-\u2015]$", "—", "а"),
    ("regex", "^[?-—]$", "—", "!"),
    ("equals contains", "жду...", "жду…", "жду."),
    # Signs
    ("word", "5", "+5", "\u22125"),
    ("word", "5", "3–5", "на улице –5"),
    ("word", "5", "итого — 5", "итого -5"),
    (ALL, "-5", "\u22125", "5"),
    # Numbers
    ("word", "2", "2кг", "2.5кг"),
    ("word", "2.5 кг", "2.5кг", "12.5кг"),
    ("word", "5", "5-й", "v2.5"),
    ("word", "5", "до 5.", "5f3a"),
    ("word", "500 рублей", "12: 500 рублей", "12 500 рублей"),
    ("word", "500", "12\n500", "12\u202f500"),
    ("word", "500", "в 18:30 500 мл", "1 500 000"),
    ("word", "12", "12 5000", "12\u00a0500"),
    ("word", "500", "в 2027 500", "12,500"),
    (PLAIN, "12500", "12 500", "12 50"),
    (PLAIN, "1 250 000", "1250000", "1 250"),
    # Emphasis
    (PLAIN, "не записала", "**не** записала", "**не** я записала"),
    (PLAIN, "не записала", "_не_ __записала__", "не_записала"),
    (PLAIN, "я не записала", "**я *не* записала**", "я записала"),
    (PLAIN, "я не записала", "***я** не* `записала`", "я записала"),
    (PLAIN, "записала", "**за**писала", "за*писала"),
    (PLAIN, "my_list", "_my_list_", "mylist"),
    (PLAIN, "234", "**234**", "2*3*4"),
    ("word", "5", "**5**", "-**5**"),
    ("word", "500", "**500**", "**12** 500"),
    ("equals", "а б", "*а* б", "* а\n* б"),
    ("contains", "**", "**да**", "да"),
    ("exact regex", "не записала", "не записала", "**не** записала"),
    # Scripts
    ("word", "दिन", "एक दिन।", "दान"),
    ("word", "द", "द न", "दिन"),
    ("word", "كتب", "كتب له", "كتبَه"),
    (ALL, "iptal", "İptal", "aptal"),
    (ALL, "İptal", "iptal", "ptal"),
    (ALL, "ışık", "Işık", "isik"),
    (PLAIN, "strasse", "Straße", "strase"),
    (ALL, "мой", "МОИ\u0306", "мои"),
    (ALL, "мои", "МОИ", "мои\u0306"),
    (ALL, "елка", "Ёлка", "eлка"),
    (ALL, "café", "cafe\u0301", "cafe"),
    (PLAIN, "записала", "записа\u0301ла", "записа ла"),
    ("word", "готово", "✔\ufe0fготово", "неготово"),
]


@pytest.mark.parametrize(
    ("key", "expected", "fits", "differs"), [(key, *rest) for keys, *rest in TEXTS for key in keys.split()]
)
def test_text_matching(key, expected, fits, differs):
    matcher = Matcher(**{key: expected})
    assert [holds(matcher, text, {}, "contains") for text in (fits, differs)] == [True, False]
    assert [holds(Matcher(not_=matcher), text, {}, "contains") for text in (fits, differs)] == [False, True]


def test_a_capture_is_the_text_as_it_stands():
    assert search("«(.+?)»", "Записала «фильм „Ёлки“ — 2»", {}) == "фильм „Ёлки“ — 2"
    assert search('"(.+?)"', "Записала «Wi\u2011Fi»", {}) == "Wi\u2011Fi"


def test_the_text_under_stored_hashes_keeps_its_signs():
    assert fold("«Ёж» — **12 500**") == "«еж» — **12 500**"


@pytest.mark.parametrize("piece", ["*", "*а ", "_", " _а", "_а", "`", "1 ", "1.", "а'", "д\u093f", "1а"])
def test_a_long_run_of_marks_does_not_hang(piece):
    assert not holds(Matcher(word="конец"), piece * 200_000, {}, "contains")


NONCE = "{{nonce}}"
FIND = "найди краску {{nonce}}"
SAVE = "запиши {{nonce}}"
WRITE = {"notes": 1}


@pytest.mark.parametrize(
    "refused",
    [
        probe("a", turn(FIND, reply=NONCE)),
        probe("a", turn(FIND, reply=NONCE, stores={}, fields={"intent": "search"})),
        probe("a", turn(FIND, reply=NONCE, stores={"notes": 0, "log": "any"})),
        probe("a", turn(FIND, reply=["краск", NONCE])),
        probe("a", turn(FIND, reply={"word": NONCE})),
        probe("a", turn(FIND, reply={"regex": "краск. {{nonce}}"})),
        probe("a", turn(FIND, reply={"any": ["нашла", NONCE]})),
        probe("a", SAVE, turn(FIND, reply=NONCE), stores=WRITE),
        probe("a", turn(SAVE, reply=NONCE, stores={}), "да", stores=WRITE),
        probe("a", SAVE, cleanup=[turn("удали {{nonce}}", reply=NONCE)]),
    ],
)
def test_a_check_that_an_echo_would_pass_is_refused(refused):
    with pytest.raises(UsageError, match=r"turn \d, reply: the turn says the nonce itself"):
        vet_probe(*parse_probes([refused], "p.json"), None, "p.json")


@pytest.mark.parametrize(
    ("say", "reply", "keys"),
    [
        ("найди краску", NONCE, {}),
        (FIND, ["синяя", NONCE], {}),
        (FIND, {"contains": NONCE, "not": "не нашла"}, {}),
        (FIND, {"equals": NONCE}, {}),
        (FIND, {"regex": "^{{nonce}}"}, {}),
        (FIND, NONCE, {"capture": {"n": {"regex": "№(\\d+)"}}}),
        (SAVE, NONCE, {"stores": WRITE}),
        (SAVE, NONCE, {"stores": {"notes": {"removed": 1}}}),
    ],
)
def test_a_check_that_asks_for_more_is_kept(say, reply, keys):
    variables = set(BUILT_IN)
    vet_turn(msgspec.convert(turn(say, reply=reply, **keys), Turn), None, variables, acts=False)
    assert variables == {*BUILT_IN, *keys.get("capture", ())}


def test_a_nonce_that_python_spelt_out_is_no_better():
    with pytest.raises(ValueError, match="says the nonce itself"):
        vet_turn(Turn("найди бубука", reply="бубука"), None, set(BUILT_IN), acts=False, nonce="бубука")


def test_an_echo_check_sends_nothing_and_the_probe_s_own_write_excuses_one(stack):
    stack.reply = lambda text: stack.add("notes", text)["text"]
    result = stack.run([probe("a", turn(FIND, reply=NONCE))])
    assert (result.returncode, stack.heard) == (2, [])
    assert "Ask by other words than the nonce" in result.stderr
    assert stack.run([probe("a", turn(SAVE, reply=NONCE), stores=WRITE)]).statuses == ["pass"]


@pytest.mark.parametrize(("stores", "reply"), [(None, None), ({}, {"equals": "найди {{nonce}}"})])
def test_a_saved_echo_still_loads(stack, stores, reply):
    stack.reply = lambda text: text
    stack.target(stores=stores)
    command("probes", "chat", "--nonce", "@", "--save", "p.json", cwd=stack.folder, stdin="найди @\n")
    saved = json.loads((stack.folder / "p.json").read_bytes())
    assert saved["probes"][0]["turns"][0].get("reply") == reply
    assert stack.run(saved).statuses == ["pass"]


@pytest.fixture
def in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        yield ZoneInfo("Europe/Berlin")
    time.tzset()


@pytest.mark.parametrize(
    ("start", "shift", "expected"),
    [
        ("2027-03-28T01:30", "+2h", "2027-03-28T04:30:00+02:00"),
        ("2027-10-31T01:30", "+2h", "2027-10-31T02:30:00+01:00"),
        ("2027-03-27T12:00", "+1d", "2027-03-28T12:00:00+02:00"),
        ("2027-03-27T01:00", "+1d+2h", "2027-03-28T04:00:00+02:00"),
        ("2027-03-28T04:00", "-2h", "2027-03-28T01:00:00+01:00"),
    ],
)
def test_this_machine_s_clock_changes_as_a_named_zone_does(in_berlin, start, shift, expected):
    wall = datetime.fromisoformat(start)
    for now in (wall.astimezone(), wall.replace(tzinfo=in_berlin)):
        assert fill_text(f"{{{{now{shift}}}}}", {"now": now}) == expected


def test_a_time_from_another_machine_keeps_its_offset(in_berlin):
    now = datetime.fromisoformat("2027-03-28T01:30+03:00")
    assert fill_text("{{now+6h}}", {"now": now}) == "2027-03-28T07:30:00+03:00"
