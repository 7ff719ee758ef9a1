"""The `assistant` fixture, for live tests written in Python."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pytest

from harness.documents import convert
from harness.errors import CallError, UsageError
from harness.preflight import BUILT_IN, vet_turn
from harness.probe_file import Turn
from harness.pytest_plugin.items import fail_with, stop_unless_measured
from harness.pytest_plugin.live_run import LiveRun
from harness.records import Changes, Check
from harness.runner.attempt import Attempt
from harness.text import clip, one_line


@dataclass(frozen=True)
class Reply:
    text: str
    fields: Mapping[str, Any]
    ms: float
    # The stores that this turn moved.
    changes: Changes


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
        turn = self._turn(text, checks)
        self._stop_if_troubled()
        record = self._attempt.say(turn)
        self._stop_if_troubled()
        return Reply(record.reply or "", record.fields, record.ms or 0, record.changes)

    def changes(self) -> Changes:
        """The stores that have moved since the reset, read now."""
        __tracebackhide__ = True
        try:
            self._attempt.look_again()
        except CallError as error:
            self._attempt.judge.note_error(str(error))
        changes = self._attempt.changes()
        self._attempt.judge.close_probe(changes)
        self._stop_if_troubled()
        return changes

    def cleanup(self, text: str) -> None:
        """Says this after the test and a reset, whatever happens."""
        self._attempt.probe.cleanup.append(self._turn(text, {}))

    def _turn(self, text: str, checks: dict[str, Any]) -> Turn:
        turn = convert({"say": text.replace("{{", "{{{{"), **checks}, Turn, "say()")
        try:
            vet_turn(turn, self._run.shape, {*BUILT_IN, *self._attempt.judge.variables}, acts=self._attempt.probe.acts)
        except ValueError as error:
            raise UsageError(f"say(): {error}") from None
        return turn

    def _stop_if_troubled(self) -> None:
        __tracebackhide__ = True
        if self._attempt.judge.troubled:
            status, reason, known = self._attempt.judge.result()
            (pytest.xfail if known else pytest.fail)(one_line(self._run.hide(f"{status.upper()} {reason}")))


def converse(run: LiveRun, item: pytest.Item) -> Iterator[Assistant]:
    if item.config.getoption("setuponly", False):
        pytest.skip("--setup-only sends nothing")
    entered = False
    with run.attempt(run.probe_of(item), item.session) as attempt:
        if attempt and not attempt.judge.troubled:
            entered = True
            yield Assistant(attempt, run)
            _note_outcome(attempt, run.call_report)
    if not entered:
        stop_unless_measured(run.last)
    passed = run.call_report and run.call_report.passed
    if not entered or (passed and run.last.result.status not in ("pass", "unchecked")):
        fail_with(run.last)


def _note_outcome(attempt: Attempt, report: pytest.TestReport | None) -> None:
    judge = attempt.judge
    if judge.troubled:
        return
    if report is None or (report.skipped and not hasattr(report, "wasxfail")):
        judge.note_error("the test did not run to its end")
    elif attempt.turns_sent or not report.passed:
        crash = getattr(report.longrepr, "reprcrash", None)
        message = "" if report.passed else clip(crash.message if crash else report.longreprtext, 2000)
        known = (report.wasxfail or "xfail") if hasattr(report, "wasxfail") else ""
        judge.probe_checks = [Check("test", report.passed, "the test's own assertions", message, known)]
        judge.close_probe(attempt.changes())
