"""Find the day and the time of day in an utterance."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple

from harness.sandbox.words import pattern, tidy

NEAR_DAYS = ("сегодня", "завтра", "послезавтра")
WEEKDAYS = ("понедельник", "вторник", "среду", "четверг", "пятницу", "субботу", "воскресенье")
UNIT_MINUTES = {"сек": 1 / 60, "мин": 1, "пол": 30, "час": 60, "ден": 1440, "дня": 1440, "дне": 1440, "нед": 10080}

DAY = pattern(
    rf"\b(?:(?:во?|на) )?(?:(?P<near>{'|'.join(NEAR_DAYS)})|(?P<weekday>{'|'.join(WEEKDAYS)})"
    r"|(?P<day>\d\d?)\.(?P<month>\d\d)(?:\.(?P<year>\d{4}))?)\b"
)
TIME = pattern(
    r"\b(?:в |к |на (?=\d\d?:)|(?=\d\d?:))(?P<hour>[01]?\d|2[0-3])(?::(?P<minute>[0-5]\d))?(?![:.]?\d)"
    r"(?: час(?:а|ов)?)?(?: (?:утра|ночи|(?P<late>дня|вечера)))?\b"
)
OFFSET = pattern(r"\bчерез (?:(\d{1,3}) )?(секунд[уы]?|минут[уы]?|полчаса|час(?:а|ов)?|день|дня|дней|недел[юиь])\b")


class When(NamedTuple):
    day: date | None
    time: str | None
    rest: str
    # Set when the utterance names the very second.
    moment: datetime | None = None


def find_when(text: str, now: datetime) -> When:
    """Split text into a day, a time as HH:MM, and the words left over."""
    day = time = moment = None
    if found := OFFSET.search(text):
        unit = timedelta(minutes=UNIT_MINUTES[found[2][:3].lower()])
        moment = now + int(found[1] or 1) * unit
        day, time = moment.date(), None if unit.days else f"{moment:%H:%M}"
        text, moment = text.replace(found[0], "", 1), None if unit.days else moment
    elif (found := DAY.search(text)) and (day := _named_day(found, now.date())):
        text = text.replace(found[0], "", 1)
    if not time and (found := TIME.search(text)):
        hour = int(found["hour"])
        time = f"{hour % 12 + 12 if found['late'] else hour:02}:{found['minute'] or '00'}"
        text = text[: found.start()] + text[found.end() :]
    return When(day, time, tidy(text), moment)


def _named_day(found: re.Match[str], today: date) -> date | None:
    if found["near"]:
        return today + timedelta(NEAR_DAYS.index(found["near"].lower()))
    if found["weekday"]:
        return today + timedelta((WEEKDAYS.index(found["weekday"].lower()) - today.weekday()) % 7 or 7)
    for year in [int(found["year"])] if found["year"] else [today.year, today.year + 1]:
        with suppress(ValueError):  # 31.02 names no day, so the assistant asks for one
            if today <= (day := date(year, int(found["month"]), int(found["day"]))) < date.max:
                return day
    return None
