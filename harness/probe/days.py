"""Finds the days that a text names."""

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import cache
from typing import NamedTuple

from harness.base.text import as_json, fold, wording
from harness.journal.records import Language


class _Usage(NamedTuple):
    """How a language names a day, beyond its months and weekdays."""

    # A pattern, and its distance from today.
    near: dict[str, int]
    # Patterns whose groups are named after the parts of a date. MONTH, WEEKDAY, DAY and COUNT stand for their names.
    forms: tuple[str, ...]
    # The days of a month, from the first, in words.
    ordinals: list[str]
    # Small numbers, from one, in words.
    cardinals: list[str]
    # What can move or deny a date, if no form has taken it. `@` stands for a phrase that one has.
    shifts: str
    # Clauses that take leave, and say nothing of the date.
    farewells: str


def _to_31(units: str, teens: str, round_ones: str, tens: str) -> list[str]:
    ones, (twentieth, thirtieth), (twenty, thirty) = units.split(), round_ones.split(), tens.split()
    twenties = [f"{twenty}[ -]{one}" for one in ones]
    return [*ones, *teens.split(), twentieth, *twenties, thirtieth, f"{thirty}[ -]{ones[0]}"]


_ISO = r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)(?:t[\d:.]+z?)?"
_YEAR = r"(?:,? (?P<year>\d{4}))?"
_RU_DAY = r"(?P<day>DAY)(?:-?(?:(?:о|ь?е)?го|[оь]?е))?"
_EN_DAY = r"(?P<day>DAY)(?:st|nd|rd|th)?"
# The group `doubt` marks a phrase that may be no date. Such a phrase can contradict a date, and cannot give one.
# Before a longer word, an ordinal may count something else: «из 3-го класса».
_NOUN = r"(?:(?= (?P<doubt>\w{3})))?"
_ALSO_WORD = r"(?:(?=(?P<doubt>sun|sat|wed)\b))?"
_USAGES: dict[Language, _Usage] = {
    "ru": _Usage(
        {
            rf"{word}(?:шн\w+)?": days
            for word, days in {"позавчера": -2, "вчера": -1, "сегодня": 0, "после-?завтра": 2, "завтра": 1}.items()
        },
        (
            _ISO,
            rf"{_RU_DAY} (?P<month>MONTH)\.?{_YEAR}(?(year)(?: года)?)",
            r"(?P<day>\d\d?)[./](?P<month>0[1-9]|1[0-2])(?:[./](?P<year>\d{4}|\d\d))?",
            rf"{_RU_DAY} числ[оа]",
            rf"(?P<day>\d\d?)-?о?(?:го|е){_NOUN}",
            r"(?P<day>DAY)(?:о|ье)го(?! \w)",
            r"через (?:(?P<count>COUNT) )?(?:день|дня|дней|сутки|суток|(?P<weeks>недел[юиь]))",
            r"(?:(?P<next>следующ\w+ )|(?P<last>прошл\w+ ))?(?P<weekday>WEEKDAY)",
        ),
        _to_31(
            "перв втор трет четверт пят шест седьм восьм девят",
            "десят одиннадцат двенадцат тринадцат четырнадцат пятнадцат шестнадцат семнадцат восемнадцат девятнадцат",
            "двадцат тридцат",
            "двадцать тридцать",
        ),
        ["одн[уи]|один", "дв[ае]|двое", "три|трое", "четыре", "пять", "шесть", "семь", "восемь", "девять", "десять"],
        r"\b(?:недел\w+|(?:пол)?(?:месяц\w*|год(?:а|у)?)|(?:через|спустя|за) (?:\w+ ){0,2}(?:день|дня|дней|сут\w+))\b"
        r"|\b(?:не|после|накануне|кроме|вместо|через)[ -](?:(?:на|во?|эт\w+) )*@|\b(?:MONTH)\b",
        r"(?:до|до встречи|увидимся|удачи) завтра"
        r"|(?:желаю )?(?:хорош|удачн|отличн|приятн|продуктивн)[ое]й (?:\w+ )?недели",
    ),
    "en": _Usage(
        {"day before yesterday": -2, "day after tomorrow": 2, "yesterday": -1, "today|tonight": 0, "tomorrow": 1},
        (
            _ISO,
            rf"(?P<month>MONTH)\.? (?:the )?{_EN_DAY}{_YEAR}",
            rf"{_EN_DAY} (?:of )?(?P<month>MONTH)\.?{_YEAR}",
            r"(?P<month>0?[1-9]|1[0-2])/(?P<day>\d\d?)(?:/(?P<year>\d{4}|\d\d))?",
            rf"the (?P<day>\d\d?)(?:st|nd|rd|th){_NOUN}",
            r"in (?:a|(?P<count>COUNT)) (?:days?|(?P<weeks>weeks?))",
            rf"(?:(?P<next>next |following )|(?P<last>last ))?{_ALSO_WORD}(?P<weekday>WEEKDAY)",
        ),
        _to_31(
            "first second third fourth fifth sixth seventh eighth ninth",
            "tenth eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth",
            "twentieth thirtieth",
            "twenty thirty",
        ),
        ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"],
        r"\b(?:weeks?|fortnight|months?|years?|days|after next|(?:of|in) (?:MONTH))\b"
        r"|\b(?:not|after|before|except|instead of) (?:(?:on|this) )*@",
        r"(?:see you|talk to you|until|good luck) tomorrow|have an? \w+ week",
    ),
}
# A weekday after «в», «до» or «к». «В среде» is not a day.
_WEEKDAY_ENDINGS = {"а": "[ауы]", "е": "[еяю]"}


class _Mention(NamedTuple):
    """The parts of a date that a phrase gives."""

    year: int | None = None
    month: int | None = None
    day: int | None = None
    weekday: int | None = None
    # The distances from today at which those parts are enough to tell the date.
    reach: range = range(-183, 366)
    phrase: str = ""

    def agrees_with(self, day: date) -> bool:
        parts = day.year, day.month, day.day, day.weekday()
        return all(given in (None, part) for given, part in zip(self[:4], parts, strict=True))


# It agrees with no date.
_UNREADABLE = _Mention(day=0)


def as_date(text: str, now: datetime) -> date:
    """Of an ISO date, or of an ISO time as the clock of `now` shows it. Raises ValueError."""
    moment = datetime.fromisoformat(text)
    return (moment.astimezone(now.tzinfo) if moment.tzinfo else moment).date()


def why_not_day(text: str, day: date, today: date, language: Language) -> str:
    """An empty text if it names this day, and no other but today."""
    mentions, ahead = list(_mentions(text, today, language)), (day - today).days
    for mention in mentions:
        if not (mention.agrees_with(day) or mention.agrees_with(today)):
            problem = "may move or deny a date" if mention.day == _UNREADABLE.day else f"is not {day}"
            return f"{as_json(mention.phrase)} {problem}"
    agreeing = [mention for mention in mentions if mention.agrees_with(day)]
    counted = agreeing
    if ahead and any(mention.day and mention.agrees_with(today) for mention in mentions):
        # In «сегодня, в субботу» the weekday is today's, and not that of a week later.
        counted = [mention for mention in agreeing if not mention.agrees_with(today)]
    if any(mention.year or ahead in mention.reach for mention in counted):
        return ""
    if agreeing:
        return f"{as_json(agreeing[0].phrase)} is not enough to tell that it is {day}"
    return f"{as_json(mentions[0].phrase)} is today, not {day}" if mentions else "it names no day"


def _mentions(text: str, today: date, language: Language) -> Iterator[_Mention]:
    near, forms, shifts, farewells = _patterns(language)
    text = wording(farewells.sub(",", text)).replace("@", "|")

    def take(pattern: re.Pattern[str]) -> list[re.Match[str]]:
        """Each phrase is read once, by the first pattern that fits it."""
        nonlocal text
        if found := list(pattern.finditer(text)):
            text = pattern.sub("@", text)
        return found

    for pattern, days in near.items():
        yield from (_after(today, days)._replace(phrase=found[0]) for found in take(pattern))
    for pattern in forms:
        for found in take(pattern):
            mention = _read(parts := found.groupdict(), today, language)._replace(phrase=found[0])
            yield mention._replace(reach=range(0)) if parts.get("doubt") else mention
    if shift := shifts.search(text):
        yield _UNREADABLE._replace(phrase=shift[0].replace("@", "…"))


def _read(parts: dict[str, str], today: date, language: Language) -> _Mention:
    usage, (months, weekdays) = _USAGES[language], _names(language)
    if "count" in parts:
        return _after(today, _number(parts["count"] or "1", usage.cardinals) * (7 if parts["weeks"] else 1))
    if "weekday" in parts:
        reach = range(-7, 0) if parts["last"] else range(2, 14) if parts["next"] else range(8)
        return _Mention(weekday=_number(parts["weekday"], weekdays) - 1, reach=reach)
    day = _number(parts["day"], usage.ordinals)
    if "month" not in parts:
        return _Mention(day=day, reach=range(28))
    return _Mention(int(f"20{parts['year']}"[-4:]) if parts["year"] else None, _number(parts["month"], months), day)


def _after(today: date, days: int) -> _Mention:
    return _Mention(*(today + timedelta(days)).timetuple()[:3])


@cache
def _patterns(
    language: Language,
) -> tuple[dict[re.Pattern[str], int], list[re.Pattern[str]], re.Pattern[str], re.Pattern[str]]:
    """Those of its usage: `near`, `forms`, `shifts` and `farewells`."""
    usage, (months, weekdays) = _USAGES[language], _names(language)
    names = {"MONTH": months, "WEEKDAY": weekdays, "DAY": [r"\d\d?", *usage.ordinals]}
    names["COUNT"] = [r"\d{1,3}", *usage.cardinals]

    def spelt_out(form: str) -> str:
        return re.sub("|".join(names), lambda name: "|".join(names[name[0]]), form)

    def whole(form: str) -> re.Pattern[str]:
        return re.compile(rf"(?<!\w)(?<!\d[.:/-])(?:{spelt_out(form)})(?:(?<=\d{{4}})г)?(?!\w)(?![.:/]\d)")

    near = {whole(form): days for form, days in usage.near.items()}
    # A whole clause after another. It is read before `wording`, which would turn a line break into a space.
    farewells = re.compile(rf"(?i)(?:[.!?,;\n—–-]|\bи |\band )[ *_]*+(?:{usage.farewells})(?! ?[^\W_])")
    return near, list(map(whole, usage.forms)), re.compile(spelt_out(usage.shifts)), farewells


def _number(word: str, names: list[str]) -> int:
    return int(word) if word.isdigit() else next(n for n, name in enumerate(names, 1) if re.fullmatch(name, word))


@cache
def _names(language: Language) -> tuple[list[str], list[str]]:
    """A pattern for each month, and one for each weekday."""
    from babel.dates import get_day_names, get_month_names

    full, short = (get_month_names(width, locale=language) for width in ("wide", "abbreviated"))
    months = [fold(f"{full[n]}|{short[n].rstrip('.')}|{full[n][:3]}|{full[n][:-1]}[ье]") for n in range(1, 13)]
    weekdays = [fold(get_day_names(locale=language)[n]) for n in range(7)]
    weekdays = [name[:-1] + _WEEKDAY_ENDINGS.get(name[-1], f"{name[-1]}[ау]?") for name in weekdays]
    short_days = get_day_names("abbreviated", locale=language)
    return months, [f"{name}|{fold(short_days[n])}" for n, name in enumerate(weekdays)]
