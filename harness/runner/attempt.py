"""One attempt at one probe: reset, turns, readback, cleanup."""

from time import sleep

from msgspec import UNSET, to_builtins

from harness.base.errors import CallError, NotSent
from harness.journal.changes import Reading, net
from harness.journal.records import Changes, Isolation, ProbeRecord, TurnRecord
from harness.judge.attempt import Judge
from harness.probe.definition import Probe, Turn
from harness.probe.placeholders import fill_text, names_in, new_nonce
from harness.runner.dialogue import Dialogue
from harness.runner.footprint import Speaker


class Attempt:
    def __init__(self, dialogue: Dialogue, probe: Probe, number: int) -> None:
        self.probe = probe
        self.number = number
        self.nonce = new_nonce()
        self.started = dialogue.stack.start_probe()
        self.judge = Judge(probe, dialogue.stack.shape, {"nonce": self.nonce, "now": self.started})
        self.errors: list[CallError] = []
        self.turns_sent = 0
        # Every call before the cleanup was answered.
        self.got_through = False
        self._dialogue = dialogue
        self._speaker = Speaker(probe.id, self.nonce, probe.acts)
        self._readback = dialogue.readback
        self._isolation: Isolation = "none"
        self._outcome_unknown = False
        self._baseline: Reading = {}
        self._final: Reading = {}

    def isolate(self, *, reset: bool) -> None:
        try:
            self._readback.start()
            if reset:
                cleared = self._dialogue.reset(self.probe.id, self.number)
                self._isolation = "verified" if cleared.proven else "sent"
                self.judge.note_leak(cleared.leak)
            else:
                self._dialogue.catch_up()
            if self._dialogue.harm:
                self.judge.note_error(f"not sent: {self._dialogue.harm}")
        except CallError as error:
            self.errors.append(error)
            self.judge.note_error(f"before turn 1: {error}")
        self._baseline = self._final = self._readback.last

    def play(self) -> None:
        turns = self.probe.main_turns
        for turn, following in zip(turns, [*turns[1:], None], strict=True):
            if self._dialogue.recorder.failure:
                self.judge.note_error(self._dialogue.recorder.failure)
            if self.judge.troubled:
                return
            self.say(turn, settle=following is None or following.stores is not UNSET, last=following is None)
        if self.probe.stores is not UNSET and self.judge.only_known_trouble:
            self.judge.close_probe(self.changes())

    def say(self, turn: Turn, *, settle: bool = True, last: bool = False) -> TurnRecord:
        record = self._record(turn, self.turns_sent + 1)
        self._take_turn(turn, record, settle=settle, last=last)
        return record

    def look_again(self) -> None:
        """Takes in what has changed since the last turn's readback."""
        late = self._readback.look(after_seconds=0)
        self._readback.footprint.note(late, self._speaker, "turn")
        self._final = self._readback.last

    def changes(self) -> Changes:
        """All that the probe's turns have changed, before any cleanup."""
        return self._readback.between(self._baseline, self._final)

    def clean_up(self) -> None:
        """Each turn that does not go as expected is followed by a reset, so the next cannot confirm it."""
        self.got_through = not self.errors
        needs_reset = True
        # With no turn sent there is nothing to undo, and "remove the last note" would take the owner's.
        for number, turn in enumerate(self.probe.cleanup_turns if self.turns_sent else (), 1):
            if not self.judge.may_clean_up:
                break
            templates = to_builtins([turn.say, turn.reply or None, turn.fields, turn.capture])
            if not self.judge.variables.keys() >= set(names_in(templates)):
                needs_reset = True
                continue
            if needs_reset:
                try:
                    self._dialogue.reset(self.probe.id, self.number, cleanup=True)
                except CallError as error:
                    self.errors.append(error)
                    self.judge.note_error(f"before the cleanup: {error}")
                    break
            if self._dialogue.harm:
                self.judge.note_error(f"not cleaned up: {self._dialogue.harm}")
                break
            needs_reset = not self._take_turn(turn, self._record(turn, number, cleanup=True), settle=True, last=False)

    def result(self) -> ProbeRecord:
        status, reason, known = self.judge.result()
        changes = self.changes()
        return ProbeRecord(
            self.probe.id,
            status,
            reason,
            self._isolation,
            net(changes),
            changes,
            self.judge.probe_checks,
            attempt=self.number,
            known=known,
            outcome_unknown=self._outcome_unknown,
            halt=self.judge.halt or self._dialogue.harm,
            nonce=self.nonce,
            started=self.started.isoformat(timespec="seconds"),
        )

    def _record(self, turn: Turn, number: int, *, cleanup: bool = False) -> TurnRecord:
        text = fill_text(turn.say, self.judge.variables)
        return TurnRecord(self.probe.id, number, text, None, {}, None, [], attempt=self.number, cleanup=cleanup)

    def _take_turn(self, turn: Turn, record: TurnRecord, *, settle: bool, last: bool) -> bool:
        try:
            if self._send(record):
                self.judge.hear(turn, record)
                self._read_back(turn, record, settle=settle, last=last)
        except KeyboardInterrupt:
            record.error = "interrupted; outcome unknown"
            self._outcome_unknown = True
            # The stack may still be at work, and a reset now could come before its question or its write.
            self._read_back(turn, record, settle=True, last=False)
            raise
        finally:
            went_well = self.judge.close_turn(turn, record)
            counted = {check.name.removeprefix("stores.") for check in record.checks if check.ok}
            self._speaker.outcome_unknown = self._outcome_unknown
            self._readback.footprint.note(record.changes, self._speaker, "turn", counted)
            leak = self._dialogue.emit(record)
        if not record.cleanup:
            self.judge.note_leak(leak)
        return went_well

    def _send(self, record: TurnRecord) -> bool:
        """False when the turn provably never left."""
        self.turns_sent += not record.cleanup
        self._dialogue.speaker = self._speaker
        self._speaker.said.append(record.say)
        self._dialogue.said_since_reset = True
        try:
            record.reply, record.fields, record.ms = self._dialogue.stack.say(record.say)
        except NotSent as error:
            self.errors.append(error)
            self.turns_sent -= not record.cleanup
            record.error = f"not sent: {error}"
            return False
        except CallError as error:
            self.errors.append(error)
            self._outcome_unknown = True
            record.error = f"{error}; outcome unknown"
        return True

    def _read_back(self, turn: Turn, record: TurnRecord, *, settle: bool, last: bool) -> None:
        judge, readback = self.judge, self._readback

        def awaited(reading: Reading, changes: Changes) -> bool:
            if turn.stores is not UNSET and judge.awaits_write(turn.stores, changes):
                return True
            whole = self.probe.stores
            return last and whole is not UNSET and judge.awaits_write(whole, readback.between(self._baseline, reading))

        settle = settle or turn.stores is not UNSET or not all(check.ok for check in record.checks)
        try:
            if record.reply is None:
                # Nothing says how many writes to expect, so the whole of `poll` is the probe's.
                record.changes = readback.look(after_seconds=max(readback.settle, self._dialogue.stack.file.poll))
            else:
                if turn.wait and not record.error:
                    sleep(turn.wait)
                record.changes = readback.look(after_seconds=readback.settle if settle else 0, awaited=awaited)
                record.unsettled = not settle and readback.settle > 0
        except CallError as error:
            self.errors.append(error)
            self._outcome_unknown = True
            record.error = record.error or str(error)
        record.stores = net(record.changes)
        if not record.cleanup:
            self._final = readback.last
