"""What the sandbox says. When it rewords, it draws one of several ways, as a model would."""

import random
from datetime import date

from harness.sandbox.when import NEAR_DAYS, WEEKDAYS

MONTHS = "января февраля марта апреля мая июня июля августа сентября октября ноября декабря"
# The first of each is the plain one.
PHRASES = {
    "facts": ("Запомнила: {text}.", "Хорошо, запомнил: {text}.", "«{text}» — это я **запомнила**."),
    "notes": (
        "Записала заметку №{id}: {text}.",
        "Записал в заметки под №{id}: {text}.",
        "В заметке №{id} я записала «{text}».",
    ),
    "tasks": (
        "Добавила задачу №{id}: {text}.",
        "Добавил к задачам «{text}», это №{id}.",
        "Задачу №{id} добавила: {text}.",
    ),
    "shopping": (
        "Добавила в список покупок: {text}.",
        "К списку покупок добавил {text}.",
        "Ок, {text} добавила к покупкам.",
    ),
    "reminders": (
        "Напомню {when}: {text} (№{id}).",
        "Хорошо, {when} напомню: {text} (№{id}).",
        "Про «{text}» напомним {when} (№{id}).",
    ),
    "moved": ("Перенесла. Напомню {when}: {text}.", "Перенёс «{text}», теперь это {when}."),
    "removed": ("Удалила: {text}.", "Готово, «{text}» удалил."),
    "cleared": ("Удалила записей: {count}.", "Всё удалил, их было {count}."),
    "kept": ("Хорошо, оставила как есть.", "Ладно, всё оставил."),
    "finished": ("Отметила выполненной: {text}.", "Задачу «{text}» отметил как сделанную."),
    "corrected": ("Исправила: {text}.", "Исправил, теперь так: {text}."),
    "commanded": ("Приняла команду: {text}.", "Команду {text} принял."),
    "cancelled": ("Отменила.", "Хорошо, отменил."),
    "puzzled": ("Не поняла. Скажи иначе.", "Прости, я не понял."),
    "unknown": ("Не знаю.", "Этого я не знаю."),
    "offline": ("У меня нет выхода в интернет, поэтому не подскажу.", "Без интернета тут не подскажу."),
    "clock": ("На часах {now:%H:%M}, сегодня {now:%d.%m.%Y}.", "Сегодня {day}, на часах {now:%H:%M}."),
    "list shopping": ("В списке покупок: {text}.", "Список покупок такой: {text}.", "По списку покупок: {text}."),
    "list tasks": ("Задачи: {text}.", "Из задач: {text}.", "В задачах: {text}."),
    "list reminders": ("Напоминания: {text}.", "Из напоминаний: {text}.", "В напоминаниях: {text}."),
    "list memory": ("Помню: {text}.", "Ты говорил вот что: {text}."),
    "ask day": ("Сейчас {now:%H:%M}. В какой день?", "На какой день поставить?", "С каким днём это связать?"),
    "ask time": ("Во сколько напомнить?", "На какое время поставить?", "К какому времени?"),
    "ask text": ("Что записать?", "Слушаю. Что мне записать?"),
    "ask entity": ("Что именно?", "Уточни, что именно?"),
    "ask consent": ("Будет удалено записей: {count}. Точно удалить?", "Таких записей {count}. Их точно удалить?"),
}
THOUGHT = "<think>Ошибка? Нет. В какой день это было, вчера? Не знаю, отвечу коротко.</think>\n"


class Phrases:
    def __init__(self, *, reword: bool) -> None:
        self.rewords = reword

    def pick(self, *ways: str) -> str:
        return random.choice(ways) if self.rewords else ways[0]

    def say(self, phrase: str, **values: object) -> str:
        return self.pick(*PHRASES[phrase]).format(**values)

    def listing(self, kind: str, items: list[str]) -> str:
        return self.say(f"list {kind}", text="; ".join(items) or "ничего нет")

    def when(self, day: date, time: str) -> str:
        weekday = WEEKDAYS[day.weekday()]
        weekday = f"{'во' if weekday == 'вторник' else 'в'} {weekday}"
        near = dict(enumerate(NEAR_DAYS)).get((day - date.today()).days, spelt(day))
        return self.pick(f"{weekday}, {day:%d.%m}", f"{spelt(day)}, {weekday}", f"{near}, {weekday}") + f", в {time}"


def spelt(day: date) -> str:
    return f"{day.day} {MONTHS.split()[day.month - 1]}"
