"""One attempt at one probe: reset, turns, readback, cleanup."""

from collections.abc import Callable
from time import sleep

from msgspec import UNSET
from msgspec.structs import replace

from harness.base.errors import CallError, NotSent
from harness.base.waiting import clock, keep_trying
from harness.journal.changes import counted, key_checksums, net
from harness.journal.records import BeginRecord, Changes, PlannedTurn, ProbeRecord, ReadingRecord, TurnRecord
from harness.judge.undoing import has_landed, may_say, must_see_it_land, planned_writes
from harness.probe.definition import Probe, Turn, expected_counts
from harness.probe.placeholders import fill_text, new_nonce
from harness.probe.thinking import UNCLOSED, without_thinking
from harness.runner.dialogue import Dialogue

_WATCH_SECONDS = 0.1


def new_begin(dialogue: Dialogue, probe: Probe, number: int) -> BeginRecord:
    started = dialogue.stack.start_probe().isoformat(timespec="seconds")
    return _with_plan(BeginRecord(probe.id, new_nonce(dialogue.stack.file.language), started, number), probe, dialogue)


class Attempt:
    def __init__(self, dialogue: Dialogue, probe: Probe, begin: BeginRecord) -> None:
        self.probe = probe
        self.nonce = begin.nonce
        # Has the last word on the verdict, as a test in Python does.
        self.amend: Callable[[ProbeRecord], ProbeRecord] | None = None
        self._dialogue = dialogue
        self._readback = readback = dialogue.readback
        self._number = begin.attempt
        self._left_out: list[str] = []
        unread = ReadingRecord(probe.id, attempt=begin.attempt)
        if not readback.first:
            try:
                readback.start()
                begin.older = key_checksums(readback.first)
            except CallError as error:
                dialogue.fail(unread, error)
        dialogue.emit(begin, probe)
        assert dialogue.judge.running
        self.judge = dialogue.judge.running
        if unread.error:
            dialogue.emit(unread)

    def isolate(self, *, reset: bool) -> None:
        if self.judge.must_stop:
            return
        if reset:
            self._dialogue.reset(self.probe.id, self._number)
        elif self._dialogue.stack.shape.stores:
            self.read()

    def play(self) -> None:
        turns = self.probe.main_turns
        for turn, following in zip(turns, [*turns[1:], None], strict=True):
            if failure := self._dialogue.recorder.failure:
                self.judge.note("error", "stopped", str(failure))
            if self.judge.must_stop:
                return
            if turn.within:
                self.wait(turn)
            else:
                self.say(turn, following)

    def say(self, turn: Turn, following: Turn | None = None) -> TurnRecord:
        """Gives the record of its last reply."""
        number = self.judge.turns_sent + 1
        record = self._take_turn(turn, number, following=following)
        while (answer := self.judge.due_answer) and not self.judge.must_stop:
            record = self._take_turn(turn, number, following=following, answer=answer.say)
        if record.is_answered:
            # The question was another probe's.
            self.read()
        return record

    def wait(self, turn: Turn) -> TurnRecord:
        number, judge, readback = self.judge.turns_sent + 1, self.judge, self._readback
        record = TurnRecord(self.probe.id, number, "", None, {}, None, [], attempt=self._number, within=turn.within)
        deadline = judge.author.replied_at + turn.within

        def look() -> float | None:
            began = clock()
            if judge.awaits_write(turn, record, readback.peek(record)):
                record.lacked_at = began
            else:
                record.held_at = began
            return None if record.held_at or began >= deadline else min(_WATCH_SECONDS, deadline - clock())

        self._dialogue.tell(f"waiting up to {turn.within:g} s, as the probe asks")
        try:
            if any(any(expected_counts(wanted)) for wanted in (turn.stores or {}).values()):
                keep_trying(look)
                readback.watch(record, "settle")
            else:
                sleep(max(0, max(deadline, judge.author.replied_at + readback.settle) - clock()))
                readback.watch(record)
        except CallError as error:
            self._dialogue.fail(record, error)
        except BaseException as error:
            record.error = describe_stop(error)
            raise
        finally:
            # What it waits for is no slow write.
            record.stores, record.lag = net(record.changes), 0
            self._dialogue.emit(record, turn)
        return record

    def read(self) -> None:
        self._dialogue.read(self.probe.id, self._number)

    def plan_again(self) -> None:
        """After the probe has gained a turn or a cleanup turn."""
        if (begin := _with_plan(self.judge.begin, self.probe, self._dialogue)) != self.judge.begin:
            self._dialogue.emit(replace(begin, older={}), self.probe)

    def clean_up(self) -> None:
        if not self._readback.is_current and (self.probe.cleanup or self._dialogue.stack.file.can_remove):
            self.read()
        self._dialogue.remove(self.judge.footprint.claimed(), self.probe.id, self._number)
        needs_reset, can_reset = True, True
        for number, turn in enumerate(self.probe.cleanup_turns, 1):
            if needs_reset and can_reset and may_say(self.judge, number):
                can_reset = not self._dialogue.reset(self.probe.id, self._number, cleanup=True).error
            # A turn that does not go as expected is followed by a reset, so that the next cannot confirm it.
            needs_reset = True
            if can_reset and may_say(self.judge, number):
                record = self._take_turn(turn, number, cleanup=True)
                needs_reset = bool(record.error) or not all(check.ok for check in record.checks)
            else:
                self._left_out.append(turn.say.replace("{{nonce}}", self.nonce))

    def conclude(self) -> None:
        verdict = self.judge.verdict()
        verdict.left_out = self._left_out
        self._dialogue.emit(self.amend(verdict) if self.amend else verdict)

    def _take_turn(
        self, turn: Turn, number: int, *, cleanup: bool = False, following: Turn | None = None, answer: str = ""
    ) -> TurnRecord:
        text = fill_text(answer or turn.say, self.judge.variables)
        record = TurnRecord(self.probe.id, number, text, None, {}, None, [], attempt=self._number, cleanup=cleanup)
        record.is_answer = bool(answer)
        try:
            self._send(record)
            if not record.unsent or answer:
                self._consult(turn, record)
                self.judge.hear(turn, record)
                if self.judge.due_answer:
                    record.is_answered, self._readback.is_current = True, False
                else:
                    self._read_back(turn, record, following)
                    if turn.row_captures:
                        self._consult(turn, record)
        except BaseException as error:
            record.error = f"{describe_stop(error)}; outcome unknown"
            # The stack may still be at work, and a cleanup now could come before its question or its write.
            self._read_back(turn, record, None)
            raise
        finally:
            self._dialogue.emit(record, turn)
        return record

    def _consult(self, turn: Turn, record: TurnRecord) -> None:
        self._dialogue.model_judge.consult(record, self.judge.claims(turn, record, counted(record.changes)))

    def _send(self, record: TurnRecord) -> None:
        dialogue = self._dialogue
        dialogue.has_spoken = dialogue.said_since_reset = True
        dialogue.tell("waiting for the reply")
        try:
            said = dialogue.send(record, lambda: dialogue.stack.say(record.say))
            record.reply, record.fields, record.ms, record.first_ms = said
        except NotSent as error:
            record.unsent = True
            dialogue.fail(record, error, f"not sent: {error}")
        except CallError as error:
            dialogue.fail(record, error, f"{error}; outcome unknown")
        finally:
            record.replied_at = clock()
        if record.reply is not None:
            record.reply, record.thinking = without_thinking(record.reply)
            record.error = UNCLOSED if record.reply is None else ""

    def _read_back(self, turn: Turn, record: TurnRecord, following: Turn | None) -> None:
        judge, readback = self.judge, self._readback
        may_go_on = not (turn.reads_stores or judge.must_stop) and all(check.ok for check in record.checks)
        if turn.wait and not record.error:
            self._dialogue.tell(f"waiting {turn.wait:g} s, as the turn asks")
            sleep(turn.wait)
        try:
            if record.reply is None:
                # Nothing says how many writes to expect, so the whole of `poll` is the probe's.
                readback.watch(record, "poll")
            elif record.cleanup and turn.stores is UNSET:
                is_last = record.n == len(self.probe.cleanup)

                def is_pending(changes: Changes) -> bool:
                    return not has_landed(judge, changes, is_last=is_last)

                readback.watch(record, awaited=is_pending, patient=must_see_it_land(judge, record.n))
            elif may_go_on and following and following.within and not turn.wait:
                # The waiting step reads for both.
                record.unsettled, readback.is_current = True, False
            elif may_go_on and following and not following.reads_stores:
                readback.watch(record)
                record.unsettled = readback.settle > 0
            else:
                readback.watch(
                    record, "settle", lambda changes: judge.awaits_write(turn, record, changes), patient=True
                )
        except CallError as error:
            self._dialogue.fail(record, error)
        record.stores = net(record.changes)


def describe_stop(error: BaseException) -> str:
    return f"stopped by {str(error) or type(error).__name__}"


def _with_plan(begin: BeginRecord, probe: Probe, dialogue: Dialogue) -> BeginRecord:
    shape = dialogue.stack.shape
    writes, may_write = planned_writes(probe, shape) if shape.stores else ([], [])
    cleanup = [PlannedTurn(turn.say, turn.always) for turn in probe.cleanup_turns]
    return replace(begin, cleanup=cleanup, writes=writes, may_write=may_write)
