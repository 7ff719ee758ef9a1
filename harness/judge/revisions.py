"""The passes that something later can still undo."""

from msgspec.structs import replace

from harness.journal.changes import merged
from harness.journal.records import Changes, Check, ProbeRecord
from harness.judge.ownership import Author


class Revisions:
    def __init__(self, poll_seconds: float) -> None:
        self._poll = poll_seconds
        self._read_at = 0.0
        # Those that rest on the stores, oldest first, until a reading is taken `poll` after their last reply.
        self._open: dict[Author, ProbeRecord] = {}
        self._latest: tuple[Author, ProbeRecord] | None = None

    def is_within_poll(self, moment: float | None) -> bool:
        """No reading so far was taken `poll` after it."""
        return moment is not None and self._read_at < moment + self._poll

    def note_reading(self, read_at: float) -> None:
        self._read_at = read_at or self._read_at
        while self._open and not self.is_within_poll((oldest := next(iter(self._open))).replied_at):
            del self._open[oldest]

    def note_verdict(self, author: Author, verdict: ProbeRecord, *, reads_stores: bool) -> None:
        self._latest = (author, verdict) if verdict.status == "pass" else None
        if self._latest and reads_stores and self.is_within_poll(author.replied_at):
            self._open[author] = verdict

    def for_late_rows(self, author: Author, rows: Changes, problem: str) -> list[ProbeRecord]:
        if (verdict := self._open.pop(author, None)) is None:
            return []
        if self._latest and self._latest[0] is author:
            self._latest = None
        checks = [Check(f"stores.{store}", False, "no later row", problem) for store in rows]
        verdict = replace(verdict, checks=verdict.checks + checks, changes=merged(verdict.changes, rows))
        return [replace(verdict, status="fail", reason=f"{checks[0].name}: {problem}", cause="late row", revised=True)]

    def doubt_latest(self, problem: str) -> list[ProbeRecord]:
        """After a stray message, which may be its true reply, or harm, which may be its late doing."""
        if self._latest is None:
            return []
        (author, verdict), self._latest = self._latest, None
        self._open.pop(author, None)
        return [
            replace(verdict, status="error", reason=f"after its last turn: {problem}", cause="stopped", revised=True)
        ]
