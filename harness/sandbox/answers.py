"""Answer a question from the stores. Nothing here writes."""

from collections.abc import Collection
from datetime import date, datetime

from harness.sandbox.phrases import Phrases, spelt
from harness.sandbox.router import Route
from harness.sandbox.stores import Row, Stores
from harness.sandbox.when import find_when
from harness.sandbox.words import keywords, pattern

CLOCK = pattern(r"который час|сколько (?:сейчас )?времени|какое (?:сегодня )?число")
MEMORY = ("facts", "notes")


class Answers:
    def __init__(self, stores: Stores, defects: Collection[str], phrases: Phrases) -> None:
        self._phrases = phrases
        self._stores = stores
        self._defects = defects
        self._asked = 0
        self._rows_at_start = self._memory() if "stale-recall" in defects else None

    def to(self, question: Route) -> str:
        self._asked += 1
        if "flaky" in self._defects and self._asked % 2 == 0:
            return self._phrases.say("unknown")
        if CLOCK.search(question.body):
            return self._phrases.say("clock", now=datetime.now(), day=spelt(date.today()))
        if question.source == "world":
            return self._phrases.say("offline")
        if question.source == "calendar":
            return self._agenda(question.body)
        if question.store == "shopping":
            return self._phrases.listing("shopping", [row["text"] for row in self._stores.personal("shopping")])
        if question.store == "tasks":
            tasks = [row for row in self._stores.personal("tasks") if row["status"] == "open"]
            return self._phrases.listing("tasks", [f"№{row['id']} {row['text']}" for row in tasks])
        return self._recall(question.body)

    def _agenda(self, question: str) -> str:
        day = find_when(question, datetime.now()).day
        rows = sorted(self._stores.personal("reminders"), key=lambda row: (row["day"], row["time"]))
        return self._phrases.listing(
            "reminders",
            [
                f"{row['text']} {self._phrases.when(date.fromisoformat(row['day']), row['time'])}"
                for row in rows
                if not day or row["day"] == str(day)
            ],
        )

    def _memory(self) -> list[Row]:
        return [row for store in MEMORY for row in self._stores.personal(store)]

    def _recall(self, question: str) -> str:
        """The rows that share the most keywords with the question, if that is over half of them."""
        wanted = keywords(question)
        rows = self._memory() if self._rows_at_start is None else self._rows_at_start
        scored = [(len(wanted & keywords(row["text"])), row["text"]) for row in rows]
        best = max((score for score, _ in scored), default=0)
        if best * 2 <= len(wanted):
            return self._phrases.say("unknown")
        return self._phrases.listing("memory", [text for score, text in scored if score == best])
