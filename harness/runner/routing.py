"""Sends a fixture's cases to the route call, and decides when a router must be given up on."""

from collections import Counter
from collections.abc import Callable, Iterable
from time import monotonic
from typing import Any

from msgspec.structs import replace

from harness.base.errors import CallError, HarnessError, NotSent, TimedOut
from harness.journal.records import CaseRecord, EndRecord, RunRecord, StopRecord
from harness.probe.fixture import why_unscorable
from harness.runner.plan import header
from harness.runner.recorder import Recorder
from harness.target.calls import is_outage
from harness.target.response import BadValue, Response
from harness.target.stack import Stack

_TIMEOUTS_IN_A_ROW = 3
# Higher, since these are quick, and a router may well crash on a few like utterances that stand together.
_OUTAGES_IN_A_ROW = 10


class Router:
    def __init__(self, stack: Stack) -> None:
        assert stack.file.route
        self._stack = stack
        self._expressions = stack.file.route.fields
        self._timeouts = self._outages = 0
        # Why no more cases are sent.
        self._given_up = ""

    def start(self, **details: Any) -> RunRecord:
        """Waits for the `ready` checks before it reads the header: a model that is still loading gives no name."""
        try:
            obstacle = self._stack.wait_until_ready()
        except CallError as error:
            obstacle = str(error)
        self._given_up = obstacle and f"the stack is not ready: {obstacle}"
        return header(self._stack, [], **details)

    def answer(self, case: CaseRecord) -> CaseRecord:
        if self._given_up:
            return replace(case, error=f"not sent, because {self._given_up}")
        self._stack.start_probe()
        try:
            response = self._stack.route(case.utterance)
        except CallError as error:
            self._weigh(error)
            return replace(case, error=str(error))
        self._weigh(None)
        got, error_text = self._read(response, case)
        return replace(case, got=got, ms=response.ms, error=error_text or why_unscorable(case.want, got))

    def _read(self, response: Response, case: CaseRecord) -> tuple[dict[str, Any], str]:
        """A field that the case does not label is kept for coverage, and cannot make it an error."""
        got, problem = {}, ""
        for field, expression in self._expressions.items():
            key = f"fields.{field}"
            try:
                if (value := response.value(key, expression)) is None:
                    if field in case.want:
                        raise response.bad_value(key, expression, None, "")
                else:
                    got[field] = value
            except BadValue as error:
                if field in case.want:
                    problem = problem or str(error)
        return got, problem

    def _weigh(self, error: CallError | None) -> None:
        if error is None or not is_outage(error):
            self._timeouts = self._outages = 0
            return
        self._timeouts += isinstance(error, TimedOut)
        self._outages += 1
        if isinstance(error, NotSent) or self._timeouts >= _TIMEOUTS_IN_A_ROW or self._outages >= _OUTAGES_IN_A_ROW:
            self._given_up = "the router is down. Check that it is running; `probes doctor` tries each call"


def record_eval(
    recorder: Recorder, run: RunRecord, cases: Iterable[CaseRecord], answer: Callable[[CaseRecord], CaseRecord]
) -> None:
    """Closes the journal however it ends, so that the finished cases can be scored."""
    started = monotonic()
    totals: Counter[str] = Counter()
    stopped = ""
    recorder.emit(run)
    try:
        for case in cases:
            if recorder.failure:
                break
            answered = answer(case)
            recorder.emit(answered)
            totals["error" if answered.error else "routed"] += 1
    except BaseException as error:
        stopped = f"stopped by {str(error) or type(error).__name__}"
        raise
    finally:
        closing = StopRecord if stopped else EndRecord
        recorder.emit(closing(dict(totals), {}, {}, stopped=stopped, seconds=round(monotonic() - started, 3)))
    if recorder.failure:
        raise HarnessError(recorder.failure)
