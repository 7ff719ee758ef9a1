"""What the probes of one run share: the stack, its stores, and the conversation that a reset must clear."""

from typing import NamedTuple

from msgspec import UNSET

from harness.base.errors import CallError
from harness.journal.changes import holds_nonce, net
from harness.journal.records import Changes, Record, ResetRecord
from harness.judge.attempt import describe_harm
from harness.judge.checks import foreign_rows
from harness.judge.leaks import LeakDetector
from harness.probe.matchers import RegexTimeout, holds
from harness.runner.footprint import Speaker
from harness.runner.readback import Readback
from harness.runner.recorder import Recorder
from harness.target.stack import Stack

_RESET_SENDS = 4


class Cleared(NamedTuple):
    # None when the target gives no way to prove a reset.
    proven: bool | None
    # How an earlier probe's state is seen to have survived.
    leak: str


class Dialogue:
    def __init__(self, stack: Stack, recorder: Recorder) -> None:
        self.stack = stack
        self.recorder = recorder
        self.readback = Readback(stack)
        self.leaks = LeakDetector(stack.shape)
        # The probe that spoke last.
        self.speaker = Speaker("", "", may_act=True)
        self.said_since_reset = False
        # What a reset found that must stop the run.
        self.harm = ""

    def emit(self, record: Record) -> str:
        """Gives what the leak detector makes of the record."""
        self.recorder.emit(record)
        return self.leaks.see(record)

    def reset(self, probe: str | None, attempt: int = 1, *, cleanup: bool = False) -> Cleared:
        """Says the reset phrase, again until it is proven, and takes the reading that the next turn starts from."""
        for sends in range(1, _RESET_SENDS + 1):
            record = ResetRecord(probe, self.stack.file.reset.say, None, {}, attempt=attempt, cleanup=cleanup)
            try:
                record.reply = self.stack.say(record.say).reply
                self.said_since_reset = False
                record.proven = self._is_proven(record.reply)
                if record.proven is not False or sends == _RESET_SENDS:
                    record.changes = self.catch_up(after_seconds=self.readback.settle, cleanup=cleanup)
                    record.stores = net(record.changes)
            except CallError as error:
                record.error = str(error)
                raise
            finally:
                leak = self.emit(record)
            if record.proven is not False:
                return Cleared(record.proven, leak)
        culprit = f'probe "{self.leaks.suspect}"' if self.leaks.suspect else "somebody before this run"
        return Cleared(False, f"{_RESET_SENDS} resets did not clear what was parked by {culprit}")

    def catch_up(self, *, after_seconds: float = 0, cleanup: bool = False) -> Changes:
        """What changed outside any turn: late, by the reset phrase itself, or by somebody else."""
        changes = self.readback.look(after_seconds=after_seconds)
        speaker = self.speaker
        self.readback.footprint.note(changes, speaker, "before cleanup" if cleanup else "between probes")
        for name, change in changes.items():
            store = self.stack.shape.stores[name]
            is_late = speaker.outcome_unknown or any(holds_nonce(row, speaker.nonce) for row in change.added)
            hurt = [] if store.noisy else foreign_rows(change)
            if store.acts and is_late and not speaker.may_act:
                self.harm = f'stores.{name}: probe "{speaker.id}", not marked "acts", touched a device or service'
            elif hurt and not store.acts:
                cause = f'late, by probe "{speaker.id}"' if is_late else "at a reset, which may be undoing writes"
                self.harm = f"stores.{name}: {describe_harm(hurt)} {cause}"
        speaker.outcome_unknown = False
        return changes

    def _is_proven(self, reply: str) -> bool | None:
        reset = self.stack.file.reset
        if reset.reply is UNSET and not reset.parked:
            return None
        try:
            if reset.reply is not UNSET and not holds(reset.reply, reply, {}, "contains"):
                return False
        except RegexTimeout as error:
            raise CallError(str(error)) from None
        return not (reset.parked and self.stack.is_parked())
