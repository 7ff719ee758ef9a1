"""What the journal says of a test written in Python, once pytest has run it and torn it down."""

import inspect
from dataclasses import dataclass

import pytest
from msgspec.structs import replace

from harness.base.text import clip
from harness.journal.records import Check, ProbeRecord, Status


@dataclass(slots=True)
class Phase:
    report: pytest.TestReport
    error: BaseException | None


def settled(result: ProbeRecord, item: pytest.Item, phases: list[Phase], *, spoke: bool) -> ProbeRecord:
    """`result` is what the runner saw. Trouble that it found stands; otherwise the test has the last word."""
    if result.status not in ("pass", "unchecked"):
        return result
    bad = next((phase for phase in phases if not phase.report.passed), None)
    if bad is None and len(phases) == len(("setup", "call", "teardown")):
        if not (spoke and "assert" in source_of(item)):
            return result
        return replace(result, status="pass", reason="", checks=[*result.checks, _own_check(ok=True)])
    if bad is None:
        return replace(result, status="error", reason="the test did not run to its end")

    said = clip(f"{type(bad.error).__name__}: {bad.error}" if bad.error else bad.report.longreprtext, 2000)
    known = (bad.report.wasxfail or "xfail") if hasattr(bad.report, "wasxfail") else ""
    if isinstance(bad.error, AssertionError | pytest.fail.Exception) and spoke:
        checks = [*result.checks, _own_check(ok=False, message=said, known=known)]
        return replace(result, status="fail", reason=f"test: {said}", checks=checks, known=bool(known))
    # A slip in the test itself says nothing about the assistant.
    status: Status = "skipped" if bad.report.skipped and not known else "error"
    return replace(result, status=status, reason=said)


def source_of(item: pytest.Item) -> str:
    return inspect.getsource(item.function) if isinstance(item, pytest.Function) else ""


def _own_check(*, ok: bool, message: str = "", known: str = "") -> Check:
    return Check("test", ok, "the test's own assertions", message, known)
