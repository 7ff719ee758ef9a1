"""Reminders that come due, and the listeners who are told of them."""

import threading
from collections.abc import Collection
from datetime import datetime
from queue import SimpleQueue

from harness.sandbox.stores import Row, Stores


class Pushes:
    def __init__(self, stores: Stores, defects: Collection[str]) -> None:
        # Guards the conversation and the stores too.
        self.lock = threading.Lock()
        self.listeners: list[SimpleQueue[Row]] = []
        self._stores = stores
        self._defects = defects
        self._due: dict[int, datetime] = {}

    def schedule(self, row_id: int, text: str, due: datetime) -> None:
        self._due[row_id] = due
        seconds = (due - datetime.now()).total_seconds()
        # The sandbox seldom runs for longer, and each timer is a thread.
        if 0 < seconds < 3600 and "never-fires" not in self._defects:
            timer = threading.Timer(
                seconds / 10 if "fires-early" in self._defects else seconds, self._fire, [row_id, text, due]
            )
            timer.daemon = True
            timer.start()

    def _fire(self, row_id: int, text: str, due: datetime) -> None:
        with self.lock:
            stands = any(row["id"] == row_id for row in self._stores.personal("reminders"))
            if self._due[row_id] == due and (stands or "fires-deleted" in self._defects):
                for listener in self.listeners:
                    listener.put({"id": row_id, "text": f"Напоминаю: {text}."})
