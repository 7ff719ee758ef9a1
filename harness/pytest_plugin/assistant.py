"""The `assistant` fixture, for live tests written in Python."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pytest

from harness.base.documents import convert
from harness.base.errors import UsageError
from harness.base.text import one_line, unknown
from harness.journal.changes import counted
from harness.journal.records import Change, Changes, TurnRecord
from harness.probe.definition import Turn
from harness.probe.validation import BUILT_IN, vet_turn
from harness.pytest_plugin.items import fail_with, stop_unless_measured
from harness.pytest_plugin.live_run import LiveRun
from harness.runner.attempt import Attempt


@dataclass(frozen=True)
class Reply:
    text: str
    fields: Mapping[str, Any]
    ms: float
    # The stores that this turn moved.
    changes: Changes


class _Moved(dict[str, Change]):
    """Holds the stores that moved. Asked for one that stood still, it gives an empty change."""

    def __init__(self, changes: Changes, stores: Collection[str]) -> None:
        super().__init__(changes)
        self._stores = stores

    def __missing__(self, name: str) -> Change:
        if name not in self._stores:
            raise KeyError(unknown("store", name, self._stores))
        return Change(0)


class Assistant:
    def __init__(self, attempt: Attempt, run: LiveRun) -> None:
        self._attempt = attempt
        self._run = run

    @property
    def nonce(self) -> str:
        """A word that no other test or run has used."""
        return self._attempt.nonce

    def say(self, text: str, **checks: Any) -> Reply:
        """Sends the text as it is. `checks` are a turn's keys in a probe file, such as `reply` and `stores`."""
        __tracebackhide__ = True
        if not text.strip():
            raise UsageError("say(): it says nothing. wait() is the waiting step.")
        record = self._take(self._turn(text, checks), self._attempt.say)
        return Reply(record.reply or "", record.fields, record.ms or 0, self._every_store(counted(record.changes)))

    def wait(self, within: float, stores: Mapping[str, Any], *, after: str = "", **checks: Any) -> Changes:
        """A waiting step. `after` is said first, and is not waited out. Gives what changed meanwhile."""
        __tracebackhide__ = True
        step = self._turn("", {"within": within, "stores": stores, **checks})
        if after:
            self._take(self._turn(after, {}), partial(self._attempt.say, following=step))
        elif not self._run.progress.has_spoken:
            raise UsageError("wait(): a waiting step counts from a reply. Give `after`, or call say() first.")
        record = self._take(step, self._attempt.wait)
        return self._every_store(counted(record.changes))

    def changes(self) -> Changes:
        """The stores that have moved since the reset, read now."""
        __tracebackhide__ = True
        if self._run.progress.has_spoken:
            with self._run.progress.assertions.answering(with_stores=True):
                self._attempt.read()
        self._stop_at_trouble()
        return self._every_store(self._attempt.judge.changes)

    def cleanup(self, text: str, *, always: bool = False) -> None:
        """Says this after the test and a reset, if there is something to undo, or `always`."""
        turn = self._turn(text, {"always": always})
        turn.say = turn.say.replace(self.nonce, "{{nonce}}")
        self._attempt.probe.cleanup.append(turn)
        self._attempt.plan_again()

    def _take(self, turn: Turn, take: Callable[[Turn], TurnRecord]) -> TurnRecord:
        __tracebackhide__ = True
        self._stop_at_trouble()
        self._attempt.probe.turns.append(turn)
        self._attempt.plan_again()
        self._run.progress.has_spoken = True
        with self._run.progress.assertions.answering():
            record = take(turn)
        self._stop_at_trouble()
        return record

    def _every_store(self, changes: Changes) -> Changes:
        return _Moved(changes, self._run.shape.stores)

    def _turn(self, text: str, checks: dict[str, Any]) -> Turn:
        turn = convert({"say": text.replace("{{", "{{{{"), **checks}, Turn, "say()")
        try:
            vet_turn(
                turn,
                self._run.shape,
                {*BUILT_IN, *filter(str.isidentifier, self._attempt.judge.variables)},
                acts=self._attempt.probe.acts,
                nonce=self.nonce,
            )
        except ValueError as error:
            raise UsageError(f"say(): {error}") from None
        return turn

    def _stop_at_trouble(self) -> None:
        __tracebackhide__ = True
        if self._attempt.judge.must_stop:
            verdict = self._attempt.judge.verdict()
            end = pytest.xfail if verdict.known else pytest.fail
            end(one_line(self._run.hide(f"{verdict.status.upper()} {verdict.reason}")))


def converse(run: LiveRun, item: pytest.Item) -> Iterator[Assistant]:
    if item.config.getoption("setuponly", False):
        pytest.skip("--setup-only sends nothing")
    entered, told, progress = False, False, run.progress
    with run.attempt(run.probe_of(item), item.session) as attempt:
        if attempt and not attempt.judge.must_stop:
            entered, attempt.amend = True, progress.amend
            progress.assertions.start()
            try:
                yield Assistant(attempt, run)
            finally:
                progress.assertions.stop()
                attempt.judge.may_read_stores = bool(
                    run.shape.stores and (progress.trouble or not progress.has_returned)
                )
            told = progress.trouble is not None and attempt.judge.must_stop
    if not entered:
        stop_unless_measured(run.last)
    # The cleanup went wrong, or the test caught the exception that should have ended it.
    if attempt and attempt.judge.must_stop and not told:
        fail_with(run.last)
