"""The matchers for replies that a model words, the names in {{now}}, and thinking blocks."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec
import pytest

from harness.base.errors import UsageError
from harness.journal.records import Shape, StoreTraits
from harness.judge.checks import check_value
from harness.probe.definition import parse_probes
from harness.probe.matchers import Matcher, holds
from harness.probe.placeholders import LANGUAGE, REPLIED_AT, fill_text, new_nonce
from harness.probe.thinking import without_thinking
from harness.probe.validation import vet_probe
from tests.support.stack import probe, turn

SATURDAY = datetime(2027, 1, 2, 23, 59, 58, tzinfo=ZoneInfo("Europe/Moscow"))


def fits(matcher, text, language="ru", **more):
    return holds(msgspec.convert(matcher, Matcher), text, {"now": SATURDAY, LANGUAGE: language, **more}, "contains")


@pytest.mark.parametrize(
    ("phrase", "fitting", "other"),
    [
        ("список покупок", "В **списке** покупок пусто", "покупки по списку"),
        ("перезагрузи", "перезагрузите", "перезагрузил"),
        ("перезагрузи", "Перезагрузи!", "перезагрузим"),
        ("перезагрузил", "перезагрузила", "перезагрузить"),
        ("записала", "записали", "запишу"),
        ("записала", "записал", "записывала"),
        ("напомню", "напомним", "напомнила"),
        ("задача добавлена", "задачи добавлены", "задача не добавлена"),
        ("ёлка", "под елкой", "ёлочка"),
        ("человек", "люди", "человечный"),
        ("гупэвэфофил", "про гупэвэфофила", "гупэвэфофилзу"),
        ("пар", "паром", "парк"),
        ("2 яблока", "2 яблок", "12 яблок"),
        ("shopping list", "your shopping lists", "listed shopping"),
        ("child", "the children's", "childish"),
        ("restart", "restarts", "restarted"),
        ("new", "New", "news"),
        ("напомню", "Напомню, не волнуйтесь", "Не напомню"),
        ("не напомню", "Не напомним", "Напомню"),
    ],
)
def test_lemma(phrase, fitting, other):
    assert fits({"lemma": phrase}, fitting)
    assert not fits({"lemma": phrase}, other)


DAYS = {
    ("ru", "2027-01-03"): (
        "завтра|Завтрашний день|3 января|3-го января 2027 г.|03 янв.|третьего января|третье января|03.01|3.01.27|"
        "03.01.2027г.|2027-01-03T09:00|в воскресенье|к воскресенью|3 числа|через день|завтра в 18.30|"
        "Сегодня 2 января. Напомню **завтра**, в воскресенье, в 09:15 (№12).|завтра купить 2.5 кг|"
        "напомню 3-го|3-го в 18:00|"
        "в вс.|через сутки|3 января 2027 года|завтра в 3 часа дня|не забудьте: завтра|завтра после обеда|"
        "Напомню завтра. Хорошей недели!|Отложила до завтра.|До завтра.|Хорошо. До завтра не потревожу|"
        "завтра, хорошей недели!|Завтра. Желаю продуктивной недели!|3\nянваря",
        "готово|послезавтра|на завтрак|сегодня|13 января|23 января|3 февраля|3 января 2028|03.02|03.01.2026|в 03:01|"
        "двадцать третьего января|в понедельник|завтра, в понедельник|завтра или 5 января|в прошлое воскресенье|"
        "вчера и завтра|192.168.3.01|завтра, 31.02|через две недели в воскресенье|через месяц, в воскресенье|"
        "в воскресенье, 10-го|завтра, 4-го|завтра, в пн|после завтра|после-завтра|3 числа следующего месяца|"
        "3 января следующего года|в воскресенье на той неделе|не завтра|не в воскресенье|за день до 3 января|"
        "через пятнадцать дней, в воскресенье|накануне 3 января|в первое воскресенье февраля|3-го, в феврале|"
        "в воскресенье в мае|не в это воскресенье|с завтра на 5-е|в воскресенье, десятого.|в следующее воскресенье|"
        "сегодня вместо завтра|заберу из 3-го класса|завтра, 4-го утром|Напомню сегодня. До завтра!|"
        "Готово! Увидимся завтра 🙂|сегодня, до завтра!|сегодня — до завтра|сегодня\nДо завтра|"
        "Сегодня. До завтра, Анна!|Сегодня. Хорошего дня и до завтра!|Сегодня. Удачи завтра!",
    ),
    ("ru", "2027-01-04"): (
        "через два дня|через двое суток|после-завтра",
        "через три дня|через две недели|после-послезавтра",
    ),
    ("ru", "2027-01-02"): ("сегодня|в субботу|02.01", "завтра|сегодня или завтра|в следующую субботу"),
    ("ru", "2027-01-09"): ("в субботу|через неделю|через 7 дней|в следующую субботу", "сегодня, в субботу"),
    ("ru", "2027-01-17"): ("17 января, в воскресенье", "в воскресенье"),
    ("ru", "2027-05-05"): ("5 мая, в среду|5 мая в среде", "5 марта|5 числа"),
    ("ru", "2028-01-03"): ("3 января 2028", "3 января"),
    ("en", "2027-01-03"): (
        "tomorrow|January 3rd|Jan. 3, 2027|the 3rd of January|January third|1/3|on Sunday|on the 3rd|Jan 3 10:30|"
        "Sun, Jan 3|you may expect it tomorrow|Tomorrow. Have a good week!",
        "the day after tomorrow|January 30|3/1|Monday|last Sunday|January twenty-third|tomorrow, January 4|"
        "a week from tomorrow|Sunday after next|on the 3rd of next month|tomorrow, the 4th|the day before Sunday|"
        "not tomorrow|two days after tomorrow|the sun is out|the first Sunday of February|tomorrow (Mon)|"
        "tomorrow (Sat), no, Fri|today instead of tomorrow|next Sunday|the following Sunday|on the 3rd floor|"
        "Set for today. See you tomorrow!|Tomorrow, and all week",
    ),
}


@pytest.mark.parametrize(("language", "day"), DAYS)
def test_day(language, day):
    naming, others = (texts.split("|") for texts in DAYS[language, day])
    assert [text for text in naming + others if fits({"day": day}, text, language)] == naming


@pytest.mark.parametrize(
    ("day", "text", "problem"),
    [
        ("2027-01-03", "Напомню завтра, в понедельник", ', but "понедельник" is not 2027-01-03'),
        ("2027-01-03", "Напомню завтра и буду напоминать всю неделю", ', but "неделю" may move or deny a date'),
        ("2027-01-03", "Напомню, но не завтра", ', but "не …" may move or deny a date'),
        ("2027-01-03", "Напомню сегодня", ', but "сегодня" is today, not 2027-01-03'),
        ("2027-01-17", "Напомню в воскресенье", ', but "воскресенье" is not enough to tell that it is 2027-01-17'),
        ("2027-01-03", "Напомню", ", but it names no day"),
        ("2027-01-03", "Завтра", ""),
    ],
)
def test_a_failed_day_names_the_words_that_spoiled_it(day, text, problem):
    check = check_value("reply", Matcher(contains="напомню", day=day), text, {"now": SATURDAY}, "contains")
    assert check.message == f'expected contains "напомню" and day "{day}"{problem}'


def test_a_day_is_described_by_its_date_alone():
    check = check_value("reply", Matcher(day="{{now+1d}}"), "Напомню", {"now": SATURDAY}, "contains")
    assert check.message == 'expected day "2027-01-03", but it names no day'


def test_a_time_names_its_day_in_the_targets_zone():
    assert fits({"day": "2027-01-02T22:00:00Z"}, "завтра")


@pytest.mark.parametrize(
    ("pattern", "language", "text"),
    [
        ("%-d %B", "ru", "3 января"),
        ("%B %Y", "ru", "январь 2027"),
        ("%A, %a, %%B", "ru", "воскресенье, вс, %B"),
        ("%A, %B %-d", "en", "Sunday, January 3"),
        ("%-d %B", None, "3 January"),
    ],
)
def test_now_is_named_in_the_language(pattern, language, text):
    assert fill_text(f"{{{{now+1d:{pattern}}}}}", {"now": SATURDAY, LANGUAGE: language}) == text


def test_the_nonce_is_in_the_languages_alphabet():
    assert re.fullmatch("[a-z]{11}", new_nonce("en"))
    assert re.fullmatch("[а-я]{11}", new_nonce("ru"))


@pytest.mark.parametrize(("text", "is_now"), [("23:59", True), ("00:00", True), ("00:01", False)])
def test_now_is_the_start_or_the_reply_and_its_not_is_neither(text, is_now):
    replied = {REPLIED_AT: SATURDAY.timestamp() + 5}
    assert fits({"contains": "{{now:%H:%M}}"}, text, **replied) == is_now
    assert fits({"not": "{{now:%H:%M}}"}, text, **replied) != is_now


@pytest.mark.parametrize(
    ("text", "reply", "thinking"),
    [
        (" да ", " да ", ""),
        ("<think>а\nб</think>\nда", "да", "а\nб"),
        ("<think>а</think>да <think>б</think>нет", "да нет", "а\nб"),
        ("а</think>да", "да", "а"),
        ("<THINK>а</THINK>да", "да", "а"),
        ("<think>а</think>да<think>б", None, "<think>а</think>да<think>б"),
    ],
)
def test_thinking(text, reply, thinking):
    assert without_thinking(text) == (reply, thinking)


ROW = {"due": {"store": "notes", "column": "day"}}


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"reply": {"day": "завтра"}}, '"day" is a date'),
        ({"reply": {"day": "{{now:%d.%m}}"}}, '"day" is a date'),
        ({"reply": {"lemma": "?"}}, "an empty matcher"),
        ({"reply": {"not": {"means": "готово"}}}, "[judge]"),
        ({"stores": {"notes": {"match": {"text": {"means": "чай"}}}}}, "only for the reply"),
        ({"answers": [{"if": "", "say": "да"}]}, "answer 1, if: an empty matcher"),
        ({"answers": [{"if": "когда", "say": "{{due}}"}], "capture": ROW}, 'unknown variable "due"'),
        ({"stores": {"notes": {"match": {"day": "{{due}}"}}}, "capture": ROW}, 'unknown variable "due"'),
        ({"capture": {"due": {"store": "notes"}}}, '"store" with "column"'),
        ({"capture": {"due": {"store": "note", "column": "day"}}}, 'Did you mean "notes"'),
        ({"capture": {"due": {"store": "counted", "column": "day"}}}, "no `key`"),
        ({"capture": {"due": {"store": "log", "column": "day"}}}, "noisy"),
        ({"reply": {"lemma": "{{nonce}}"}}, "says the nonce itself"),
    ],
)
def test_what_cannot_be_checked_is_refused(keys, problem):
    shape = Shape({"notes": StoreTraits(True), "counted": StoreTraits(), "log": StoreTraits(True, noisy=True)})
    with pytest.raises(UsageError, match=re.escape(problem)):
        vet_probe(parse_probes([probe("a", turn("найди {{nonce}}", **keys))], "f")[0], shape, "f")


def test_the_files_always_is_part_of_a_probes_hash():
    plain = {"probes": [probe("a", "привет")]}
    files = plain, plain | {"always": {"reply": "а"}}, plain | {"always": {"reply": "б"}}
    assert len({parse_probes(file, "f")[0].definition_hash() for file in files}) == 3
