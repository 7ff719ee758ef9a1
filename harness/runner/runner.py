"""Takes probes through a stack one after another, and decides when a run must stop."""

import gc
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic, sleep

from harness.base.errors import CallError, NotSent, OutOfTurn, TimedOut
from harness.journal.changes import counts
from harness.journal.records import EndRecord, ProbeRecord, Record, Status, StopRecord
from harness.probe.definition import Probe
from harness.runner.attempt import Attempt
from harness.runner.dialogue import Dialogue
from harness.runner.recorder import Listener, Recorder
from harness.runner.signals import Tidying
from harness.target.calls import is_outage, is_refusal
from harness.target.stack import Stack

_TIMEOUTS_IN_A_ROW = 3
_FIRST_PAUSE_SECONDS = 0.25


class Runner:
    def __init__(
        self, stack: Stack, listeners: Sequence[Listener], *, reset: bool = True, allow_acts: bool = False
    ) -> None:
        self.recorder = Recorder(stack.target.secrets, listeners)
        self._stack = stack
        self._dialogue = Dialogue(stack, self.recorder)
        self._reset = reset
        self._allow_acts = allow_acts
        self._started = monotonic()
        self._totals: Counter[str] = Counter()
        self._halt = ""
        # The status and reason of each probe that is left once the stack is given up on.
        self._given_up: tuple[Status, str] | None = None
        self._outage_since = 0.0
        self._timeouts = self._failed_starts = 0

    @property
    def halt(self) -> str:
        """Why no further probe may be sent or recorded."""
        return self._halt or self.recorder.failure

    def run_all(self, probes: Iterable[Probe], repeat: int = 1) -> None:
        """Ends with the last reset and the closing record, however it ends."""
        interruption = ""
        try:
            for probe, number in ((probe, number) for probe in probes for number in range(1, repeat + 1)):
                if self.halt:
                    break
                self.run(probe, number)
        except BaseException as error:
            interruption = f"stopped by {str(error) or type(error).__name__}"
            raise
        finally:
            with Tidying():
                self.recorder.emit(self.finish(interruption))

    def run(self, probe: Probe, number: int = 1) -> None:
        with self.attempt(probe, number) as attempt:
            if attempt:
                attempt.play()

    @contextmanager
    def attempt(self, probe: Probe, number: int = 1) -> Iterator[Attempt | None]:
        """Gives an isolated attempt, or None when the probe may not be sent. Its result is recorded on the way out."""
        if refusal := self._refusal(probe):
            self._conclude(ProbeRecord(probe.id, *refusal, "none", {}, attempt=number))
            yield None
            return
        began = monotonic()
        attempt = Attempt(self._dialogue, probe, number)
        try:
            attempt.isolate(reset=self._reset)
            yield attempt
        except BaseException:
            attempt.judge.note_error("interrupted")
            raise
        finally:
            with Tidying():
                try:
                    attempt.clean_up()
                finally:
                    self._conclude(attempt.result())
        self._weigh_outage(attempt, began)
        if attempt.errors:
            # A traceback holds its frames in a cycle, and a frame may hold 32 MiB of a response.
            attempt.errors.clear()
            gc.collect()

    def withhold(self, probe: Probe) -> None:
        """Keeps on record that an earlier outcome is still unknown."""
        reason = "held back: its last outcome is unknown, and it may have written. Look at the stores; --id sends it"
        self._conclude(ProbeRecord(probe.id, "error", reason, "none", {}, outcome_unknown=True))

    def follow(self, record: Record) -> None:
        """Takes in a record of another process that shares this conversation."""
        self._dialogue.leaks.see(record)
        self._dialogue.readback.forget()
        if isinstance(record, ProbeRecord):
            self._note_halt(record)

    def finish(self, interruption: str = "") -> EndRecord:
        """Resets once more, so that the owner's next sentence meets no parked question."""
        dialogue, readback = self._dialogue, self._dialogue.readback
        trouble = ""
        if dialogue.speaker.id and (dialogue.said_since_reset or not (self._given_up or dialogue.harm)):
            if self._given_up:
                self._stack.caller.reached.clear()
            try:
                readback.start()
                dialogue.reset(None)
            except CallError as error:
                readback.is_current = False
                trouble = str(error) if isinstance(error, OutOfTurn) else ""
        stopped = interruption or self.halt or dialogue.harm or (self._given_up[1] if self._given_up else trouble)
        return (StopRecord if interruption or self.recorder.failure else EndRecord)(
            dict(self._totals),
            counts(readback.first),
            counts(readback.last) if readback.is_current else {},
            readback.footprint.left_behind(),
            stopped,
            round(monotonic() - self._started, 3),
        )

    def _refusal(self, probe: Probe) -> tuple[Status, str] | None:
        if probe.acts and not self._allow_acts:
            return "skipped", "it can touch real devices or services; --allow-acts gives consent"
        if self._given_up:
            return self._given_up
        try:
            if obstacle := self._stack.wait_until_ready():
                self._given_up = "blocked", f"the stack is not ready: {obstacle}"
                return self._given_up
            unmet = self._stack.unmet(probe.requires)
        except CallError as error:
            if is_refusal(error):
                self._give_up("refuses the credentials", error)
            return "error", str(error)
        return ("blocked", unmet) if unmet else None

    def _conclude(self, result: ProbeRecord) -> None:
        self._totals[result.status] += 1
        self._note_halt(result)
        self._dialogue.emit(result)

    def _note_halt(self, result: ProbeRecord) -> None:
        if result.halt:
            self._halt = f'to do no more harm, nothing was sent after probe "{result.id}": {result.halt}'

    def _weigh_outage(self, attempt: Attempt, began: float) -> None:
        """Gives a stack that is restarting time to come back, and gives up on one that does not."""
        if not attempt.turns_sent and any(map(is_refusal, attempt.errors)):
            self._give_up("refuses the credentials", attempt.errors[-1])
        outages = [error for error in attempt.errors if is_outage(error)]
        if attempt.got_through or not outages:
            self._timeouts = self._failed_starts = 0
        if not outages:
            return
        self._timeouts += sum(isinstance(error, TimedOut) for error in outages)
        self._failed_starts = 0 if attempt.turns_sent else self._failed_starts + 1
        if self._failed_starts == 1:
            self._outage_since = began
        assert self._stack.file.chat
        patience_left = self._outage_since + self._stack.caller.patience(self._stack.file.chat.link) - monotonic()
        if (
            isinstance(outages[-1], NotSent)
            or self._timeouts >= _TIMEOUTS_IN_A_ROW
            or (self._failed_starts > 1 and patience_left <= 0)
        ):
            self._give_up("is down", f"{outages[-1]}. Check that it is running")
        elif self._failed_starts and patience_left > 0:
            sleep(min(patience_left, _FIRST_PAUSE_SECONDS * 2 ** (self._failed_starts - 1)))

    def _give_up(self, why: str, detail: object) -> None:
        self._given_up = "error", f"not sent, because the stack {why}: {detail}. `probes doctor` tries each call"
