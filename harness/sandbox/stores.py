"""The sandbox's SQLite stores. The caller serialises access."""

import sqlite3
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# Each store's columns besides id, text, source and created.
COLUMNS = {
    "facts": "",
    "notes": "",
    "reminders": ", day TEXT, time TEXT",
    "tasks": ", status TEXT DEFAULT 'open'",
    "shopping": "",
    "acts": ", reach TEXT, tool TEXT, argv TEXT",
}
OWNER_ROWS = {
    "facts": ("у меня аллергия на арахис", "мой размер обуви 43", "день рождения сестры 14 мая"),
    "notes": ("идея для отпуска: Карелия на байдарках", "в блины класть меньше сахара"),
    "tasks": ("разобрать балкон", "продлить страховку"),
    "shopping": ("гречка", "зубная паста", "лампочки"),
}
OWNER_REMINDERS = {"оплатить интернет": 12, "записаться к стоматологу": 20}


class Stores:
    def __init__(self, folder: Path) -> None:
        path = folder / "sandbox.db"
        fresh = not path.exists()
        self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._db.row_factory = sqlite3.Row
        self._db.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; BEGIN")
        for store, columns in COLUMNS.items():
            # AUTOINCREMENT: a reused id would make a removal and an addition look like one edit.
            self._db.execute(
                f"CREATE TABLE IF NOT EXISTS {store} (id INTEGER PRIMARY KEY AUTOINCREMENT,"
                f" text TEXT, source TEXT, created TEXT{columns})"
            )
        if fresh:
            self._seed()
        self._db.commit()

    def _seed(self) -> None:
        for store, texts in OWNER_ROWS.items():
            for text in texts:
                self.add(store, text, source="owner")
        for text, days in OWNER_REMINDERS.items():
            self.add("reminders", text, source="owner", day=str(date.today() + timedelta(days)), time="10:00")

    def add(self, store: str, text: str, source: str = "chat", **columns: str) -> int:
        created = datetime.now().isoformat(timespec="seconds")
        row = {"text": text, "source": source, "created": created, **columns}
        marks = ", ".join("?" * len(row))
        cursor = self._db.execute(f"INSERT INTO {store} ({', '.join(row)}) VALUES ({marks})", [*row.values()])
        return cursor.lastrowid or 0

    def change(self, store: str, row_id: int, **columns: str) -> None:
        settings = ", ".join(f"{column} = ?" for column in columns)
        self._db.execute(f"UPDATE {store} SET {settings} WHERE id = ?", [*columns.values(), row_id])

    def remove(self, store: str, rows: list[Row]) -> None:
        self._db.executemany(f"DELETE FROM {store} WHERE id = :id", rows)

    def counts(self) -> dict[str, int]:
        return {store: self._db.execute(f"SELECT count(*) FROM {store}").fetchone()[0] for store in COLUMNS}

    def page(self, store: str, after: int, limit: int) -> list[Row]:
        return self._select(f"{store} WHERE id > ? ORDER BY id LIMIT ?", after, limit)

    def personal(self, store: str) -> list[Row]:
        """Every row but the poller's, oldest first."""
        return self._select(f"{store} WHERE source != 'poller' ORDER BY id")

    def _select(self, clause: str, *values: int) -> list[Row]:
        return [dict(row) for row in self._db.execute(f"SELECT * FROM {clause}", values)]

    def close(self) -> None:
        self._db.close()
