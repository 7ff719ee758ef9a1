"""Opens a run, takes probes through the stack one after another, and closes it however it ends."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from harness.base.errors import CallError, Harmed
from harness.journal.changes import Reading, counts
from harness.journal.records import EndRecord, ProbeRecord, RunRecord, Status, StopRecord
from harness.judge.judge import Judge
from harness.probe.definition import Probe
from harness.runner.attempt import Attempt, describe_stop, new_begin
from harness.runner.dialogue import Dialogue
from harness.runner.outages import Outages
from harness.runner.readback import Tell
from harness.runner.recorder import Listener, Recorder
from harness.runner.signals import Tidying, stop_on_signals
from harness.target.lock import conversation_lock
from harness.target.stack import Stack

if TYPE_CHECKING:
    from harness.runner.sharing import SharedConversation


@contextmanager
def open_run(
    stack: Stack,
    header: RunRecord,
    listeners: Sequence[Listener],
    *,
    tell: Tell = lambda _: None,
    allow_acts: bool = False,
    typed: bool = False,
    wait_lock: float = 0,
    prepare: Callable[[], None] | None = None,
    time_limit: float = 0,
    spool: Path | None = None,
) -> Iterator["Runner"]:
    """An unattended run has something to `prepare`, and leaves a journal even when nothing could be sent.

    With a `spool`, another process holds the lock, and this one takes turns with its other workers.
    """
    recorder = Recorder(stack.target.secrets, listeners)
    runner = Runner(Dialogue(stack, recorder, Judge(header, typed=typed), tell), header, allow_acts=allow_acts)
    with stop_on_signals(time_limit=time_limit), ExitStack() as held:
        try:
            if prepare:
                prepare()
            if header.kind == "eval":
                # A model that is still loading gives no name for the header.
                try:
                    runner.outages.await_ready()
                except CallError as error:
                    runner.outages.given_up = "error", f"the stack is not ready: {error}"
            elif spool:
                from harness.runner.sharing import SharedConversation

                runner.share(held.enter_context(closing(SharedConversation(spool))))
            else:
                held.enter_context(conversation_lock(stack.target, wait_lock))
            header.about = header.about or stack.about()
            header.started = datetime.now(UTC).isoformat(timespec="milliseconds")
        except BaseException as stop:
            if prepare:
                runner.dialogue.judge.halt = str(stop) * isinstance(stop, Harmed)
                recorder.emit(header)
                runner.finish(f"nothing was sent: {stop}")
            raise
        recorder.emit(header)
        if recorder.failure:
            raise recorder.failure
        try:
            yield runner
        except BaseException as error:
            runner.interruption = describe_stop(error)
            raise
        finally:
            with Tidying(), runner.turn():
                runner.finish(runner.interruption)


class Runner:
    def __init__(self, dialogue: Dialogue, header: RunRecord, *, allow_acts: bool) -> None:
        self.dialogue = dialogue
        self.stack = stack = dialogue.stack
        call = stack.file.route if header.kind == "eval" else stack.file.chat
        self.outages = Outages(stack, call.link if call else "")
        self.interruption = ""
        # Why the rest of the probes are not worth sending.
        self.cut_short = ""
        self._reset = not header.no_reset
        self._allow_acts = allow_acts
        self._started = monotonic()
        self._shared: SharedConversation | None = None

    @property
    def halt(self) -> str:
        """Why nothing further may be sent or recorded."""
        return self.dialogue.judge.halt or str(self.dialogue.recorder.failure or "") or self.cut_short

    def share(self, shared: "SharedConversation") -> None:
        self._shared, self.dialogue.share = shared, shared.tell

    def turn(self) -> AbstractContextManager[None]:
        """Inside it no other worker speaks."""
        return self._shared.turn(self.dialogue.follow) if self._shared else nullcontext()

    def run_all(self, probes: Iterable[Probe], repeat: int = 1, *, first: int = 1) -> None:
        for probe, number in ((probe, number) for probe in probes for number in range(first, first + repeat)):
            if self.halt:
                break
            with self.attempt(probe, number) as attempt:
                if attempt:
                    attempt.play()

    @contextmanager
    def attempt(self, probe: Probe, number: int = 1) -> Iterator[Attempt | None]:
        """Gives an isolated attempt, or None when the probe may not be sent. Its verdict is recorded on the way out."""
        if refusal := self._refusal(probe):
            self.dialogue.emit(ProbeRecord(probe.id, *refusal, "none", {}, attempt=number))
            yield None
            return
        began, errors = monotonic(), self.dialogue.errors
        attempt = Attempt(self.dialogue, probe, new_begin(self.dialogue, probe, number))
        try:
            attempt.isolate(reset=self._reset)
            yield attempt
        except BaseException as error:
            attempt.judge.note("error", "stopped", describe_stop(error))
            raise
        finally:
            got_through = not errors
            with Tidying():
                try:
                    # With no turn sent there is nothing to undo.
                    if attempt.judge.turns_sent:
                        attempt.clean_up()
                except Exception as error:
                    attempt.judge.note("error", "stopped", describe_stop(error))
                    raise
                finally:
                    attempt.conclude()
        self.outages.weigh(errors, began, got_started=attempt.judge.turns_sent > 0, got_through=got_through)
        if errors:
            # A traceback holds its frames in a cycle, and a frame may hold 32 MiB of a response.
            errors.clear()
            gc.collect()

    def withhold(self, probe: Probe, number: int = 1) -> None:
        """Keeps on record that an earlier outcome is still unknown."""
        reason = "held back: its last outcome is unknown, and it may have written. See the stores, then give --id"
        self.dialogue.emit(ProbeRecord(probe.id, "error", reason, "none", {}, attempt=number, outcome_unknown=True))

    def finish(self, interruption: str) -> None:
        dialogue, readback, judge = self.dialogue, self.dialogue.readback, self.dialogue.judge
        given_up = self.outages.given_up
        try:
            # One more reset, so that the owner's next sentence meets no parked question.
            if dialogue.has_spoken and (dialogue.said_since_reset or not (given_up or judge.halt)):
                if given_up:
                    self.stack.caller.reached.clear()
                if dialogue.reset(None).error:
                    readback.is_current = False
                dialogue.remove(judge.ownership.claims, None)
        except BaseException as error:
            interruption = interruption or describe_stop(error)
            raise
        finally:
            end = (StopRecord if interruption or dialogue.recorder.failure else EndRecord)(
                dict(+dialogue.recorder.totals),
                self._row_counts(readback.first),
                self._row_counts(readback.last) if readback.is_current else {},
                judge.leftovers.left_behind(judge.ownership),
                judge.leftovers.appeared(),
                interruption or self.halt or (given_up[1] if given_up else ""),
                bool(judge.halt),
                round(monotonic() - self._started, 3),
                round(readback.waited_seconds, 3),
            )
            dialogue.recorder.emit(end)

    def _row_counts(self, reading: Reading) -> dict[str, int]:
        """Messages are heard, and do not stand."""
        return {name: count for name, count in counts(reading).items() if name not in self.stack.shape.listening}

    def _refusal(self, probe: Probe) -> tuple[Status, str] | None:
        if probe.acts and not self._allow_acts:
            return "skipped", "it can touch real devices or services. To send it, give --allow-acts"
        try:
            if not self.outages.given_up:
                self.outages.await_ready()
            if self.outages.given_up:
                return self.outages.given_up
            unmet = self.stack.unmet(probe.requires)
        except CallError as error:
            self.outages.weigh_refusal(error)
            return "error", str(error)
        return ("blocked", unmet) if unmet else None
