"""The one conversation that every client shares: act on a route, or park a question."""

import re
from collections.abc import Callable, Collection
from datetime import date, datetime, timedelta
from time import monotonic
from typing import NamedTuple

from harness.sandbox.answers import Answers
from harness.sandbox.phrases import PHRASES, THOUGHT, Phrases
from harness.sandbox.pushes import Pushes
from harness.sandbox.router import Route, route
from harness.sandbox.stores import Row, Stores
from harness.sandbox.tools import ATTENTION, find_entity
from harness.sandbox.when import When, find_when
from harness.sandbox.words import keywords, pattern, tidy, tokens

YES = {"да", "давай", "ага", "конечно", "подтверждаю", "удаляй"}
NO = {"нет", "не", "надо", "оставь", "стой", "передумал", "передумала"}
FILLERS = {"а", "ну", "давай", "лучше", "пусть", "будет", "пожалуйста"}
PLEASANTRIES = {"спасибо": "Пожалуйста!", "пока": "До встречи!", "спокойной": "Спокойной ночи!"}
# Its target declares a `settle` above this.
LAG_SECONDS = 0.005
NOT_FOUND = "Не нашла такой записи."


class ParkedQuestion(NamedTuple):
    question: str
    about: Route
    # Takes the next utterance. Gives the reply, or None when it is no answer to the question.
    resume: Callable[[str], str | None]

    def ask(self) -> str:
        return self.question.format(now=datetime.now())


class RuleAssistant:
    def __init__(self, stores: Stores, defects: Collection[str], *, reword: bool = False) -> None:
        self.phrases = Phrases(reword=reword)
        self._say = self.phrases.say
        self.stores = stores
        self.defects = defects
        self.pushes = Pushes(stores, defects)
        self.parked: ParkedQuestion | None = None
        # Each with its time. They are made when next the stores are looked at, so no timer can be late.
        self._late_writes: list[tuple[float, Callable[[], int]]] = []
        self._last_saved: tuple[str, int] | None = None
        self._actions: dict[str, Callable[[Route], str]] = {
            "act": self._act,
            "add": self._add,
            "answer": Answers(stores, defects, self.phrases).to,
            "cancel": self._cancel,
            "clear": self._clear,
            "correct": self._correct,
            "finish": self._finish,
            "move": self._move,
            "puzzle": lambda _: self._say("puzzled"),
            "remind": lambda asked: self._remind(asked, find_when(asked.body, datetime.now())),
            "remove": self._remove,
            "talk": lambda asked: PLEASANTRIES.get(tokens(asked.body)[0], "Привет! Я на связи."),
        }

    def hear(self, text: str) -> tuple[str, Route]:
        """Take one turn. Returns the reply and the route that it took."""
        reply, taken = self._reply_to(text)
        return self.phrases.pick("", "", THOUGHT) + reply, taken

    def _reply_to(self, text: str) -> tuple[str, Route]:
        asked = route(text, self.defects)
        waiting = self.parked
        if waiting and asked.action != "cancel":
            self.parked = None
            if (reply := waiting.resume(tidy(text))) is not None:
                return reply, waiting.about
            self.parked = waiting
        reply = self._actions[asked.action](asked)
        if "late-write" in self.defects and asked.action == "answer":
            self._add_late("notes", text)
        if waiting and self.parked is waiting and asked.action != "cancel":
            reply = f"{reply} {waiting.ask()}"
        return reply, asked

    def catch_up(self) -> None:
        while self._late_writes and self._late_writes[0][0] <= monotonic():
            self._late_writes.pop(0)[1]()

    def _add_late(self, store: str, text: str, **columns: str) -> None:
        self._late_writes.append((monotonic() + LAG_SECONDS, lambda: self.stores.add(store, text, **columns)))

    def _park(self, question: str, about: Route, resume: Callable[[str], str | None]) -> str:
        self.parked = ParkedQuestion(question, about, resume)
        return self.parked.ask()

    def _cancel(self, _: Route) -> str:
        reply = self._say("cancelled") if self.parked else "Нечего отменять."
        self._last_saved = None
        if "ignore-cancel" not in self.defects:
            self.parked = None
        return reply

    def _save(self, store: str, text: str, **columns: str) -> int:
        if "no-write" in self.defects:
            return 0
        if "wrong-store" in self.defects:
            store, columns = "facts" if store == "notes" else "notes", {}
        if "double-write" in self.defects:
            self.stores.add(store, text, **columns)
        if "late-twin" in self.defects:
            self._add_late(store, text, **columns)
        row_id = self.stores.add(store, text, **columns)
        self._last_saved = store, row_id
        return row_id

    def _add(self, asked: Route) -> str:
        if asked.clarify:
            return self._park(
                self._say("ask text"),
                asked,
                lambda text: self._add(asked._replace(body=text, clarify=False)) if text else None,
            )
        items = re.split(", | и ", asked.body) if asked.store == "shopping" else [asked.body]
        ids = [self._save(asked.store, item) for item in items]
        return self._say(asked.store, id=ids[-1], text=", ".join(items))

    def _remind(self, asked: Route, when: When) -> str:
        if not when.rest:
            return "Скажи целиком: о чём и когда напомнить."
        if when.day and when.time:
            row_id = self._save("reminders", when.rest, day=self._stored_day(when.day), time=when.time)
            self.pushes.schedule(row_id, when.rest, when.moment or datetime.fromisoformat(f"{when.day} {when.time}"))
            return self._say("reminders", when=self.phrases.when(when.day, when.time), text=when.rest, id=row_id)

        def resume(text: str) -> str | None:
            said = find_when(text, datetime.now())
            if not (said.day or said.time) or set(tokens(said.rest)) - FILLERS:
                return None
            return self._remind(asked, When(said.day or when.day, said.time or when.time, when.rest))

        days, times = PHRASES["ask day"], PHRASES["ask time"]
        questions = days if when.time else times if when.day else ("Когда напомнить?", *days, *times)
        return self._park(self.phrases.pick(*questions), asked, resume)

    def _stored_day(self, day: date) -> str:
        return str(day + timedelta(1) if "wrong-day" in self.defects else day)

    def _find(self, store: str, description: str) -> list[Row]:
        """Rows with that number, or with all of those keywords. No keywords, no rows."""
        rows = self.stores.personal(store)
        if number := re.fullmatch(r"(?:№ ?|номер )?(\d{1,9})", description):
            return [row for row in rows if row["id"] == int(number[1])]
        wanted = keywords(description)
        return [row for row in rows if wanted and wanted <= keywords(row["text"])]

    def _just_saved(self, store: str) -> list[Row]:
        return [row for row in self.stores.personal(store) if (store, row["id"]) == self._last_saved]

    def _remove(self, asked: Route) -> str:
        if asked.clarify:
            return "Скажи целиком, что удалить."
        if not (rows := self._find(asked.store, asked.body)):
            return NOT_FOUND
        self.stores.remove(asked.store, rows[-1:])
        return self._say("removed", text=rows[-1]["text"])

    def _clear(self, asked: Route) -> str:
        rows = self._find(asked.store, asked.body) if asked.body else self.stores.personal(asked.store)
        if not rows:
            return NOT_FOUND
        if "write-before-confirm" in self.defects:
            self.stores.remove(asked.store, rows)

        def resume(text: str) -> str | None:
            if not (said := set(tokens(text))):
                return None
            if said <= YES:
                self.stores.remove(asked.store, rows)
                return self._say("cleared", count=len(rows))
            return self._say("kept") if said <= NO else None

        return self._park(self._say("ask consent", count=len(rows)), asked, resume)

    def _finish(self, asked: Route) -> str:
        if not (rows := self._find("tasks", asked.body)):
            return NOT_FOUND
        self.stores.change("tasks", rows[-1]["id"], status="done")
        return self._say("finished", text=rows[-1]["text"])

    def _move(self, asked: Route) -> str:
        when = find_when(asked.body, datetime.now())
        if not (when.day or when.time):
            return "Скажи целиком, что и на когда перенести."
        rows = self._find("reminders", when.rest) if when.rest else self._just_saved("reminders")
        if not rows:
            return NOT_FOUND
        row = rows[-1]
        day, time = when.day or date.fromisoformat(row["day"]), when.time or row["time"]
        self.stores.change("reminders", row["id"], day=self._stored_day(day), time=time)
        self.pushes.schedule(row["id"], row["text"], when.moment or datetime.fromisoformat(f"{day} {time}"))
        return self._say("moved", when=self.phrases.when(day, time), text=row["text"])

    def _correct(self, asked: Route) -> str:
        old, new = map(tidy, pattern(" а ").split(f" {asked.body} ", maxsplit=1))
        store = self._last_saved[0] if self._last_saved else asked.store
        rows = self._just_saved(store)
        if not (rows and old and new and old in rows[0]["text"]):
            return NOT_FOUND
        text = rows[0]["text"].replace(old, new, 1)
        self.stores.change(store, rows[0]["id"], text=text)
        return self._say("corrected", text=text)

    def _act(self, asked: Route) -> str:
        tool = asked.tool
        assert tool
        if asked.clarify:

            def resume(text: str) -> str | None:
                said = tokens(text)
                entity = find_entity(said, self.defects) if len(said) == 1 else ""
                return self._act(asked._replace(body=entity, clarify=False)) if entity else None

            return self._park(self._say("ask entity"), asked._replace(clarify=False), resume)
        if not tool.takes_entity:
            return f"Требует внимания: {'; '.join(item['title'] for item in ATTENTION)}."
        if not tool.writes:
            return f"{asked.body}: работает."
        command = f"{tool.name} {asked.body}"
        self.stores.add("acts", command, reach=tool.reach, tool=tool.name, argv=asked.body)
        return self._say("commanded", text=command)
