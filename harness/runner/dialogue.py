"""What the probes of one run share: the stack, its stores, the judge, and the conversation that a reset must clear."""

from collections.abc import Callable, Iterable
from functools import partial
from time import monotonic, sleep
from typing import TypeVar

from msgspec import UNSET

from harness.base.errors import CallError, HarnessError, StrayMessage
from harness.base.waiting import clock, keep_trying
from harness.journal.changes import net
from harness.journal.records import AnyStep, Change, ReadingRecord, Record, RemoveRecord, ResetRecord, Step, each_row
from harness.judge.judge import RESET_SENDS, Judge, Standard
from harness.judge.ownership import Place
from harness.probe.matchers import Undecided, holds
from harness.probe.thinking import UNCLOSED, without_thinking
from harness.runner.opinions import ModelJudge
from harness.runner.readback import Readback, Tell
from harness.runner.recorder import Recorder
from harness.runner.signals import is_stopping
from harness.target.failures import RateLimited
from harness.target.stack import Stack

T = TypeVar("T")


class Dialogue:
    def __init__(self, stack: Stack, recorder: Recorder, judge: Judge, tell: Tell) -> None:
        self.stack = stack
        self.recorder = recorder
        self.judge = judge
        self.tell = tell
        self.readback = Readback(stack, judge.mark, tell)
        self.model_judge = ModelJudge(stack, tell)
        self.has_spoken = self.said_since_reset = False
        # The calls that have failed since the runner last looked.
        self.errors: list[CallError] = []
        # Tells the other processes on this conversation.
        self.share: Callable[[Record, Standard], None] | None = None
        # The rows that `remove` has been made for, and their nonces: a key may come again.
        self._removed: set[tuple[Place, str]] = set()

    def emit(self, record: Record, standard: Standard = None) -> None:
        """The judge sees it, then the journal."""
        lag = record.lag if isinstance(record, Step) else 0
        revisions = []
        try:
            revisions = self.judge.see(record, standard)
            if isinstance(record, Step) and record.lag > lag:
                self.readback.allow_for(record)
        finally:
            for one in (record, *revisions):
                self.recorder.emit(one)
        if self.share:
            try:
                self.share(record, standard)
            except HarnessError as error:
                self.recorder.failure = error

    def follow(self, record: Record, standard: Standard) -> None:
        """Takes in a record of another process, which has written it to the journal itself."""
        self.judge.see(record, standard)
        if isinstance(record, Step):
            self.readback.follow(record)

    def fail(self, step: AnyStep, error: CallError, problem: str = "") -> None:
        self.errors.append(error)
        step.error = step.error or problem or str(error)
        step.stray |= isinstance(error, StrayMessage)

    def send(self, step: AnyStep, call: Callable[[], T]) -> T:
        """After HTTP 429 the call is made again, up to the timeout, if the stores show that it changed nothing."""
        give_up, results = monotonic() + self.stack.file.timeout, []

        def attempt() -> float | None:
            try:
                results.append(call())
            except RateLimited as error:
                if monotonic() + error.seconds > give_up:
                    raise
                self.tell(f"waiting {error.seconds:g} s for a rate limit")
                sleep(max(error.seconds, self.readback.settle))
                if any(self._may_be_ours(*item) for item in self.readback.peek(step).items()):
                    raise
                return 0
            return None

        keep_trying(attempt)
        return results[0]

    def _may_be_ours(self, store: str, change: Change) -> bool:
        is_marked = any(self.judge.ownership.author_in(row.after or row.before) for row in change.rows)
        return is_marked or not self.stack.shape.stores[store].noisy

    def read(self, probe: str | None, attempt: int = 1) -> None:
        record = ReadingRecord(probe, attempt=attempt)
        try:
            self.readback.watch(record)
        except CallError as error:
            self.fail(record, error)
        self.emit(record)

    def reset(self, probe: str | None, attempt: int = 1, *, cleanup: bool = False) -> ResetRecord:
        """Clears the conversation, again until that is proven, and takes the reading that the next turn starts from."""
        stack, by = self.stack, self.stack.file.reset_by
        if by == "fresh" and cleanup:
            stack.start_conversation()
        for sends in range(1, RESET_SENDS + 1):
            say = stack.file.reset.say if by == "phrase" else ""
            record = ResetRecord(probe, say, None, {}, by=by, attempt=attempt, cleanup=cleanup)
            try:
                self.tell("waiting for the reset")
                if stack.file.session and probe is not None:
                    self.send(record, stack.open_session)
                if by != "fresh":
                    record.reply = self.send(record, stack.reset)
                self.said_since_reset = False
                if record.reply:
                    record.reply, record.thinking = without_thinking(record.reply)
                    if record.reply is None:
                        raise CallError(UNCLOSED)
                record.proven = self._is_proven(record.reply or "")
                if record.proven is not False or sends == RESET_SENDS:
                    if probe is None:
                        self._watch_to_the_end(record)
                    else:
                        # What lands later is seen by the turn that follows.
                        self.readback.watch(record)
                    record.stores = net(record.changes)
            except CallError as error:
                self.fail(record, error)
            finally:
                self.emit(record)
            if record.error or record.proven is not False:
                break
        return record

    def _watch_to_the_end(self, record: ResetRecord) -> None:
        """A delete that has not landed yet may still take another row, and after this nobody would see that."""
        due = {} if is_stopping() else self.judge.deletes_under_way()
        under_way = clock() - min(due.values(), default=clock())
        self.readback.watch(record, "settle", lambda _: _stand(set(due), record), patient=True)
        if record.lag:
            record.lag = round(record.lag + under_way, 3)

    def remove(self, places: Iterable[Place], probe: str | None, attempt: int = 1) -> None:
        """One row at a time, each on a fresh reading, since taking one away may give the next another key."""
        for place in list(places):
            author = self.judge.ownership.claims.get(place)
            is_safe = self.readback.is_current and not self.judge.is_halted
            if (
                author
                and is_safe
                and self.stack.file.stores[place[0]].remove
                and (place, author.nonce) not in self._removed
            ):
                record = RemoveRecord(probe, *place, attempt=attempt, cleanup=True)
                self._remove(record)
                if not record.error:
                    self._removed.add((place, author.nonce))

    def _remove(self, record: RemoveRecord) -> None:
        def stands(_: object) -> bool:
            return _stand({(record.store, record.key)}, record)

        try:
            row = (self.readback.last[record.store].rows or {})[record.key]
            self.send(record, partial(self.stack.remove, record.store, row))
        except CallError as error:
            self.fail(record, error)
        finally:
            # A reading that fails does not mean that the call did.
            unread = ReadingRecord(record.probe, attempt=record.attempt, cleanup=True)
            try:
                self.readback.watch(record, awaited=None if record.error else stands)
            except CallError as error:
                self.fail(unread, error)
            self.emit(record)
            if unread.error:
                self.emit(unread)

    def _is_proven(self, reply: str) -> bool | None:
        reset = self.stack.file.reset
        if reset.reply is UNSET and not reset.parked:
            return None
        try:
            if reset.reply is not UNSET and not holds(reset.reply, reply, {}, "contains"):
                return False
        except Undecided as error:
            raise CallError(str(error)) from None
        return not (reset.parked and self.stack.is_parked())


def _stand(places: set[Place], step: AnyStep) -> bool:
    """The step has left one of these rows untouched."""
    return bool(places - {(store, row.key) for store, row in each_row(step.changes)})
