"""Decides the status of one attempt at a probe from its records, live or read back."""

from collections.abc import Mapping
from typing import Any

from msgspec import UNSET

from harness.base.text import plural
from harness.journal.changes import holds_nonce
from harness.journal.records import Changes, Check, Row, Shape, Status, TurnRecord
from harness.judge.checks import capture, check_answer, check_stores, foreign_rows
from harness.probe.definition import Probe, Rows, StoreExpectation, Turn
from harness.probe.matchers import RegexTimeout
from harness.probe.validation import expects_write


class Judge:
    def __init__(self, probe: Probe, shape: Shape, variables: dict[str, Any]) -> None:
        self.variables = variables
        self.halt = ""
        # A stack that has hit the wrong row may do so again. A device that a probe was allowed to switch is put back.
        self.may_clean_up = True
        self.probe_checks: list[Check] = []
        self._probe = probe
        self._stores = shape.stores
        self._written: dict[str, dict[str, Any]] = {}
        self._touched: set[tuple[str, str]] = set()
        self._checked = False
        self._failure = self._known_failure = self._error = self._leak = ""

    @property
    def troubled(self) -> bool:
        """No further turn may be said: its `да` could confirm something else."""
        return bool(self._known_failure) or not self.only_known_trouble

    @property
    def only_known_trouble(self) -> bool:
        return not (self._failure or self._error or self._leak or self.halt)

    def result(self) -> tuple[Status, str, bool]:
        """The status, its reason, and whether the failure was a known one."""
        if self.halt:
            return "fail", self.halt, False
        if self._leak:
            return "contaminated", self._leak, False
        if self._failure:
            return "fail", self._failure, False
        if self._error:
            return "error", self._error, False
        if self._known_failure:
            return "fail", self._known_failure, True
        return ("pass", "", False) if self._checked else ("unchecked", "it has no checks", False)

    def note_error(self, reason: str) -> None:
        self._error = self._error or reason

    def note_leak(self, reason: str) -> None:
        self._leak = self._leak or reason

    def hear(self, turn: Turn, record: TurnRecord) -> None:
        """Checks the reply, and takes the captures that the readback may need."""
        if record.reply is not None and record.ms is not None:
            try:
                record.checks = check_answer(turn, record.reply, record.fields, record.ms, self.variables)
                record.checks += capture(turn, record.reply, record.fields, self.variables)
            except RegexTimeout as error:
                record.error = str(error)

    def awaits_write(self, expected: Mapping[str, StoreExpectation], changes: Changes) -> bool:
        writes = {name: self._stores[name] for name, wanted in expected.items() if expects_write(wanted)}
        try:
            return not all(check.ok for check in check_stores(expected, changes, writes, self.variables, {}))
        except RegexTimeout:
            return False

    def close_turn(self, turn: Turn, record: TurnRecord) -> bool:
        """Checks the stores once `record.changes` is known, and says whether the turn went as expected."""
        place = f"{'cleanup turn' if record.cleanup else 'turn'} {record.n}"
        stores: list[Check] = []
        if turn.stores is not UNSET:
            try:
                stores = check_stores(turn.stores, record.changes, self._stores, self.variables, self._written)
            except RegexTimeout as error:
                record.error = str(error)
        for check in (*record.checks, *stores):
            check.known = (turn.known or {}).get(check.name, "")
        self._guard(place, stores, record.changes, record if turn.stores is UNSET else None)
        for name, change in record.changes.items():
            own = self._written.setdefault(name, {})
            for row in change.added:
                if not self._stores[name].noisy or holds_nonce(row, self.variables["nonce"]):
                    own[row.key] = row.after
            own.update((row.key, row.after) for row in change.changed if row.key in own)
            for row in change.removed:
                own.pop(row.key, None)
            self._touched.update((name, row.key) for row in foreign_rows(change))
        if record.error:
            self.note_error(f"{place}: {record.error}")
            return False
        record.checks += stores
        if not record.cleanup:
            self._checked |= any(not check.name.startswith("capture.") for check in record.checks)
        # After an error or a known failure the cleanup may find nothing to undo, which is no news.
        if not (record.cleanup and self.troubled):
            self._weigh(place, record.checks)
        return all(check.ok for check in record.checks)

    def close_probe(self, changes: Changes) -> None:
        """Checks the probe's own `stores` key against all that its turns changed."""
        if self._probe.stores is not UNSET:
            try:
                self.probe_checks = check_stores(self._probe.stores, changes, self._stores, self.variables, {})
            except RegexTimeout as error:
                self.note_error(str(error))
        self._checked |= bool(self.probe_checks)
        self._guard("the whole probe", self.probe_checks, changes, None)
        self._weigh("the whole probe", self.probe_checks)

    def _weigh(self, place: str, checks: list[Check]) -> None:
        for check in checks:
            if check.ok:
                continue
            if not check.known:
                self._failure = self._failure or f"{place}: {check.name}: {check.message}"
            elif not self._known_failure:
                self._known_failure = f"{place}: {check.name}: {check.message} (known: {check.known})"

    def _guard(self, place: str, checks: list[Check], changes: Changes, unchecked: TurnRecord | None) -> None:
        """Stops the run where going on could harm more of the owner's data. `unchecked`: a turn with no `stores`."""
        for name, change in changes.items():
            store = self._stores[name]
            hurt = [] if store.noisy else foreign_rows(change)
            if unchecked and unchecked.cleanup:
                hurt = [row for row in hurt if (name, row.key) not in self._touched]
            elif unchecked:
                hurt = [] if store.acts or self._whole_probe_may_alter(name) else hurt
            else:
                failed = next((check for check in checks if check.name == f"stores.{name}" and not check.ok), None)
                hurt = [] if failed is None or (failed.known and store.acts) else hurt
            if store.acts and not self._probe.acts:
                harm = 'a device or service was touched, and the probe is not marked "acts"'
            elif hurt:
                harm = describe_harm(hurt)
            else:
                continue
            self.may_clean_up &= store.acts and self._probe.acts
            self.halt = self.halt or f"{place}: stores.{name}: {harm}"

    def _whole_probe_may_alter(self, store: str) -> bool:
        wanted = "any" if self._probe.stores is UNSET else self._probe.stores.get(store, 0)
        return any(wanted.counts[1:]) if isinstance(wanted, Rows) else wanted == "any" or wanted < 0


def describe_harm(rows: list[Row]) -> str:
    keys = ", ".join(row.key for row in rows[:10])
    advice = "; `ignore` leaves out a column that rightly moves" * all(row.after is not None for row in rows)
    return f"{plural(len(rows), 'row')} that this run did not create removed or changed (key {keys}{advice})"
