"""Judges one attempt at one probe, step by step."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Literal, NamedTuple

from msgspec import UNSET

from harness.base.text import plural
from harness.journal.changes import Total, merged, net
from harness.journal.records import (
    AnyStep,
    BeginRecord,
    Cause,
    Change,
    Changes,
    Check,
    Isolation,
    ProbeRecord,
    Row,
    Shape,
    Status,
    TurnRecord,
)
from harness.judge.checks import STILL, Untimed, check_store, check_timing, concerned, fits, unmeant
from harness.judge.footprint import Footprint
from harness.judge.hearing import (
    capture_from_reply,
    capture_from_rows,
    check_reply,
    claims,
    fitting_answer,
    written_rows,
)
from harness.judge.ownership import Author, Place
from harness.probe.definition import Answer, Probe, StoreExpectation, Turn, expected_counts
from harness.probe.matchers import Undecided
from harness.probe.placeholders import LANGUAGE, REPLIED_AT

Weight = Literal["harm", "leak", "failure", "error", "known"]
# The first trouble of the heaviest weight gives the verdict.
_STATUSES: dict[Weight, Status] = {
    "harm": "fail",
    "leak": "contaminated",
    "failure": "fail",
    "error": "error",
    "known": "fail",
}
Expected = Mapping[str, StoreExpectation]


class Trouble(NamedTuple):
    cause: Cause
    problem: str
    turn: int = 0
    cleanup: bool = False

    def __str__(self) -> str:
        return f"{'cleanup ' * self.cleanup}turn {self.turn}: {self.problem}" if self.turn else self.problem


class AttemptJudge:
    def __init__(self, begin: BeginRecord, probe: Probe, shape: Shape, footprint: Footprint, now: Any) -> None:
        self.begin = begin
        self.probe = probe
        self.footprint = footprint
        self.author: Author = footprint.author
        self.variables: dict[str, Any] = {"nonce": begin.nonce, "now": now, LANGUAGE: shape.language}
        # The last reply is a question, and the turn goes on with this.
        self.due_answer: Answer | None = None
        self.isolation: Isolation = "none"
        self.turns_sent = 0
        self.cleanup_said: set[int] = set()
        self.acting_stores = {name for name, store in shape.stores.items() if store.acts}
        # Its result rests on the stores.
        self.reads_stores = False
        # A test in Python that ended early may have been about to read them.
        self.may_read_stores = False
        # Why no probe may follow it.
        self.halt = ""
        # A stack that has hit the wrong row may do so again. A device that a probe was allowed to switch is put back.
        self.may_clean_up = True
        self._shape, self._stores = shape, shape.stores
        self._unused_answers: list[Answer] = []
        # The variables as they were before the last reply's captures.
        self._before_captures: dict[str, Any] = {}
        self._troubles: dict[Weight, Trouble] = {}
        self._heard: TurnRecord | None = None
        self._sent_at = self._read_at = 0.0
        # What the latest turns with no `stores` changed. A waiting step answers for that too.
        self._unchecked = Total()
        self._total = Total()
        self._checks: list[Check] = []
        self._is_checked = self._outcome_unknown = False
        # Rows of others that a turn hit, which only the probe's own `stores` key can ask for.
        self._deferred: set[Place] = set()

    @property
    def changes(self) -> Changes:
        """All that its turns changed, before any cleanup."""
        return self._total.changes()

    @property
    def must_stop(self) -> bool:
        """No further turn may be said: its `да` could confirm something else."""
        return bool(self._troubles)

    def note(self, weight: Weight, cause: Cause, problem: str, step: AnyStep | None = None) -> None:
        turn = step.n if isinstance(step, TurnRecord) else 0
        trouble = self._troubles.setdefault(weight, Trouble(cause, problem, turn, bool(step and step.cleanup)))
        if weight == "harm":
            self.halt = self.halt or str(trouble)

    def verdict(self) -> ProbeRecord:
        status: Status = "pass" if self._is_checked else "unchecked"
        trouble, known = Trouble("", "" if self._is_checked else "it has no checks"), False
        if self._troubles:
            weight = next(weight for weight in _STATUSES if weight in self._troubles)
            status, trouble, known = _STATUSES[weight], self._troubles[weight], weight == "known"
        return ProbeRecord(
            self.probe.id,
            status,
            str(trouble),
            self.isolation,
            net(changes := self.changes),
            changes,
            self._checks,
            attempt=self.begin.attempt,
            cause=trouble.cause,
            turn=trouble.turn,
            cleanup=trouble.cleanup,
            known=known,
            outcome_unknown=self._outcome_unknown,
            halt=self.halt,
            nonce=self.begin.nonce,
            started=self.begin.started,
        )

    def hear(self, turn: Turn, record: TurnRecord) -> None:
        """Checks the reply, and takes the captures that the wait for a write may need."""
        if record is self._heard:
            return
        self._heard, self.due_answer = record, None
        if record.reply is None:
            return
        self.variables[REPLIED_AT] = record.replied_at
        if not record.is_answer:
            self._unused_answers = list(turn.answers or ())
        if self.probe.always and not record.cleanup:
            with self._deciding(record):
                record.checks += check_reply(self.probe.always, record, self.variables, "always.")
        if self._unused_answers and not self.must_stop and all(check.ok for check in record.checks):
            with self._deciding(record):
                self.due_answer = fitting_answer(self._unused_answers, record, self.variables)
        if self.due_answer:
            self._unused_answers.remove(self.due_answer)
            return
        if turn.row_captures:
            self._before_captures = dict(self.variables)
        else:
            with self._deciding(record):
                record.checks += check_reply(turn, record, self.variables)
        if turn.capture:
            with self._deciding(record):
                record.checks += capture_from_reply(turn, record, self.variables)

    def claims(self, turn: Turn, record: TurnRecord, changes: Changes) -> list[str]:
        """What the target's [judge] must be asked about this reply."""
        if record.reply is None or not self._shape.has_judge:
            return []
        variables = dict(self.variables)
        with suppress(Undecided):
            list(capture_from_rows(turn, changes, self._shape, variables))
        if record is self._heard:
            variables = self._for_reply(turn, variables)
        return claims(turn, None if record.cleanup else self.probe.always, record, variables)

    def _check_with_rows(self, turn: Turn, record: TurnRecord, changes: Changes) -> None:
        """The reply's checks have waited for what the turn captures from its rows."""
        with self._deciding(record):
            captures = list(capture_from_rows(turn, changes, self._shape, self.variables))
            record.checks += captures
            if all(check.ok for check in captures):
                record.checks += check_reply(turn, record, self._for_reply(turn, self.variables))

    def _for_reply(self, turn: Turn, variables: dict[str, Any]) -> dict[str, Any]:
        """A reply is never checked against what was captured from itself."""
        return self._before_captures | {name: variables[name] for name in turn.row_captures if name in variables}

    @contextmanager
    def _deciding(self, record: TurnRecord) -> Iterator[None]:
        try:
            yield
        except Undecided as error:
            self.note("error", "check", str(error), record)

    def awaits_write(self, turn: Turn, record: TurnRecord, changes: Changes) -> bool:
        """A write that the turn expects, or after its last turn the probe, is not among these changes."""
        if turn.stores is not UNSET and self._lacks_write(turn.stores, self._answered_for(turn, changes)):
            return True
        with suppress(Undecided):
            if not all(
                written_rows(turn, how, changes, self._shape, self.variables) for how in turn.row_captures.values()
            ):
                return True
        whole = self.probe.stores
        return whole is not UNSET and self._is_last(record) and self._lacks_write(whole, merged(self.changes, changes))

    def see(self, step: AnyStep, turn: Turn | None, changes: Changes, own: Mapping[str, Mapping[str, Any]]) -> None:
        """Judges what a step changed. `own` holds the rows, by store and key, that were the probe's before it."""
        was_in_trouble = self.must_stop
        if not step.cleanup:
            self._total.add(changes)
        checks: list[Check] = []
        if turn and isinstance(step, TurnRecord):
            self.hear(turn, step)
            self._note_turn(turn, step)
            if self.due_answer or step.is_answered:
                # The turn's checks are for its last reply, and the stores are not read until then.
                self._weigh(step.checks, turn.known or {}, step)
                return
            if turn.row_captures and not step.error:
                self._check_with_rows(turn, step, changes)
        if turn is None or turn.stores is UNSET:
            for name, change in changes.items():
                self._guard(step, name, change, self._unasked_without_check(step, name, change))
        else:
            checks = self._check_stores(step, turn.stores, self._answered_for(turn, changes), own, turn.known or {})
            if turn.within and isinstance(step, TurnRecord) and all(check.ok for check in checks):
                checks += self._check_timing(turn, turn.stores, step, changes)
        self._read_at = step.read_at or self._sent_at
        if turn is None or turn.stores is UNSET:
            self._unchecked.add(changes)
        else:
            self._unchecked = Total()
        if step.error:
            if turn or not step.cleanup:
                self.note("error", "call", step.error, step)
        elif turn and isinstance(step, TurnRecord):
            step.checks += checks
            # After an error or a known failure the cleanup may find nothing to undo, which is no news.
            self._weigh(step.checks, turn.known or {}, step, counts=not (step.cleanup and was_in_trouble))
            if self._is_last(step) and self.probe.stores is not UNSET and self._troubles.keys() <= {"known"}:
                self._checks = self._check_stores(None, self.probe.stores, self.changes, {}, {})
                self._weigh(self._checks, {}, None)

    def see_late_rows(self, step: AnyStep, rows: Changes, problem: str) -> None:
        """Rows with its nonce that came during its cleanup. A noisy store may be a log of the cleanup itself."""
        stores = [store for store in rows if not self._stores[store].noisy]
        if stores and self.reads_stores and not self.must_stop:
            advice = 'If the cleanup rightly writes there, give its turn "stores"'
            self.note("failure", "late row", f"stores.{stores[0]}: {problem}. {advice}", step)

    def _answered_for(self, turn: Turn, changes: Changes) -> Changes:
        return merged(self._unchecked.changes(), changes) if turn.within else changes

    def _check_timing(self, turn: Turn, expected: Expected, record: TurnRecord, changes: Changes) -> list[Check]:
        """A message tells when it came. Another change came between two readings."""
        all_changes, spans = self._answered_for(turn, changes), []
        for name, wanted in expected.items():
            store = self._stores[name]
            if any(expected_counts(wanted)) and store.listens:
                spans += [(row.at, row.at) for row in concerned(wanted, all_changes[name].added, store, self.variables)]
            elif any(expected_counts(wanted)) and name in changes:
                spans.append((record.lacked_at or self._read_at, record.held_at or record.read_at))
            elif any(expected_counts(wanted)):
                spans.append((self._sent_at, self._read_at))
        try:
            return check_timing(turn, spans, self._sent_at, self.author.replied_at)
        except Untimed as error:
            self.note("error", "check", str(error), record)
            return []

    def _is_last(self, record: TurnRecord) -> bool:
        return not record.cleanup and record.n == len(self.probe.turns)

    def _note_turn(self, turn: Turn, record: TurnRecord) -> None:
        self.turns_sent += not (record.cleanup or record.unsent or record.is_answer)
        if record.within or record.unsent:
            return
        self._outcome_unknown |= bool(record.error)
        if record.cleanup:
            self.author.cleaned_at = record.replied_at
            self.cleanup_said.add(record.n)
        else:
            self.author.replied_at, self._sent_at = record.replied_at, record.replied_at - (record.ms or 0) / 1000

    def _lacks_write(self, expected: Expected, changes: Changes) -> bool:
        writes = ((name, wanted) for name, wanted in expected.items() if any(expected_counts(wanted)))
        checks = (check_store(n, w, changes.get(n, STILL), self._stores[n], self.variables) for n, w in writes)
        try:
            return any(check and not check.ok for check in checks)
        except Undecided:
            return False

    def _weigh(self, checks: list[Check], known: Mapping[str, str], step: AnyStep | None, counts: bool = True) -> None:
        for check in checks:
            check.known = known.get(check.name, "")
            if not (step and step.cleanup):
                self._is_checked |= check.kind not in ("capture", "always")
                self.reads_stores |= check.kind == "stores"
            if counts and not check.ok:
                problem = f"{'the whole probe: ' * (not step)}{check.name}: {check.message}"
                problem += f" (known: {check.known})" if check.known else ""
                self.note("known" if check.known else "failure", "check", problem, step)

    def _check_stores(
        self,
        step: AnyStep | None,
        expected: Expected,
        changes: Changes,
        own: Mapping[str, Mapping[str, Any]],
        known: Mapping[str, str],
    ) -> list[Check]:
        """Those of one turn or, with no step, of the whole probe."""
        checks = []
        for name, store in self._stores.items():
            wanted, change = expected.get(name), changes.get(name, STILL)
            if wanted == "any" and name not in self.author.unbounded:
                self.author.unbounded += (name,)
            hit = unasked = [row for row in _hit(change) if step or (name, row.key) in self._deferred]
            try:
                check = check_store(name, wanted, change, store, self.variables)
                if change is not STILL and (check is None or check.ok):
                    touched = {row.key for row in change.rows}
                    untouched = [row for key, row in own.get(name, {}).items() if key not in touched]
                    hit = concerned(wanted, hit, store, self.variables)
                    if not (unasked := unmeant(wanted, hit, change, untouched, self.variables)):
                        self._vouch(name, wanted, change)
                    elif check:
                        check.ok = False
                        check.message = (
                            f"expected {check.expected}, but it hit row {unasked[0].key}, which is not the probe's"
                        )
            except Undecided as error:
                check = None
                self.note("error", "check", str(error), step)
            if store.acts and f"stores.{name}" in known:
                # A known defect may switch the wrong device, and the cleanup may switch it back.
                self.footprint.vouch(name, hit)
                unasked = []
            if change is not STILL:
                self._guard(step, name, change, unasked)
            checks += [check] if check else []
        return checks

    def _vouch(self, name: str, wanted: StoreExpectation | None, change: Change) -> None:
        """The check held, so it asked for this change."""
        added, removed, _ = expected_counts(wanted or 0)
        if self._stores[name].listens:
            self.author.repeats += ((name, partial(fits, wanted, variables=self.variables)),) * bool(added)
            return
        new = concerned(wanted, change.added, self._stores[name], self.variables) if added else []
        self.footprint.vouch(name, [*new, *_hit(change)])
        if removed:
            self.footprint.let_fall(name, self.footprint.net(name))

    def _unasked_without_check(self, step: AnyStep, name: str, change: Change) -> list[Row]:
        hit = _hit(change)
        if step.cleanup:
            # It may put back a row that the probe had leave to change.
            return [row for row in hit if row.after is None or (name, row.key) not in self.footprint.vouched]
        wanted = 0 if self.probe.stores is UNSET else self.probe.stores.get(name, 0)
        _, removed, changed = expected_counts(wanted)
        if self._stores[name].acts:
            removed = changed = 1
        allowed = [row for row in hit if (removed if row.after is None else changed or wanted == "any")]
        self._deferred.update((name, row.key) for row in allowed)
        self.footprint.vouch(name, allowed)
        self.footprint.let_fall(name, -removed)
        return [row for row in hit if (name, row.key) not in self._deferred]

    def _guard(self, step: AnyStep | None, name: str, change: Change, unasked: list[Row]) -> None:
        """Stops the run where going on could harm more of the owner's data."""
        store, harm = self._stores[name], ""
        if store.acts and not self.probe.acts:
            harm = 'a device or service was touched, and the probe is not marked "acts"'
        elif store.noisy or self.footprint.has_leave:
            return
        elif owners := [row for row in unasked if row.foreign]:
            harm = describe_harm(owners)
        elif not (store.keyed or store.acts) and change.net < 0 and (lost := self.footprint.fall(name)):
            harm = describe_fall(lost)
        elif unasked:
            problem = (
                f'row {unasked[0].key}, which the earlier probe "{unasked[0].probe}" added, was removed or changed'
            )
            self.note("leak", "leak", f"stores.{name}: {problem}", step)
        if harm:
            self.may_clean_up &= store.acts and self.probe.acts
            self.note("harm", "harm", f"{'the whole probe: ' * (not step)}stores.{name}: {harm}", step)


def describe_harm(rows: list[Row]) -> str:
    keys = ", ".join(row.key for row in rows[:10])
    is_changed = all(row.after is not None for row in rows)
    advice = "; if it changes by itself, name that in `background`, or its column in `ignore`" * is_changed
    were = "was" if len(rows) == 1 else "were"
    return f"{plural(len(rows), 'row')} of yours {were} removed or changed (key {keys}{advice})"


def describe_fall(lost: int) -> str:
    return f"the count fell, so {plural(lost, 'row')} of yours must be gone"


def _hit(change: Change) -> list[Row]:
    """The removed and changed rows that were not the probe's."""
    return [row for row in (*change.removed, *change.changed) if row.foreign or row.probe]
