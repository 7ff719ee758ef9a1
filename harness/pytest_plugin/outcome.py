"""What the journal says of a test written in Python, from how pytest says that it went."""

import traceback
from dataclasses import dataclass, field

import pytest
from msgspec.structs import replace

from harness.base.text import clip
from harness.journal.records import Check, ProbeRecord, Status
from harness.pytest_plugin.assertions import AssertionWatch


@dataclass(slots=True)
class Progress:
    """Of one try at one test."""

    # Its first report that is no pass, and the exception behind that.
    trouble: pytest.TestReport | None = None
    error: BaseException | None = None
    has_returned: bool = False
    has_spoken: bool = False
    assertions: AssertionWatch = field(default_factory=AssertionWatch)

    def see(self, report: pytest.TestReport, error: BaseException | None) -> None:
        if self.trouble is None and not report.passed:
            self.trouble, self.error = report, error

    def amend(self, verdict: ProbeRecord) -> ProbeRecord:
        """`verdict` is what the judge saw. Trouble that it found stands; otherwise the test has the last word."""
        if verdict.status not in ("pass", "unchecked"):
            return verdict
        checks = [check for check in verdict.checks if check.name not in ("test", "stores")]
        if self.trouble is None:
            if not self.has_returned:
                return replace(verdict, status="error", reason="the test did not run to its end", cause="stopped")
            if not self.assertions.has_seen:
                return verdict
            if self.assertions.has_seen_on_stores:
                checks.append(Check("stores", True, "the test's own assertions, after changes()"))
            return replace(verdict, status="pass", reason="", checks=[*checks, _own_check(ok=True)])

        said = clip(f"{type(self.error).__name__}: {self.error}" if self.error else self.trouble.longreprtext, 2000)
        known = (self.trouble.wasxfail or "xfail") if hasattr(self.trouble, "wasxfail") else ""
        if self.has_spoken and _is_a_failed_check(self.error):
            checks.append(_own_check(ok=False, message=said, known=known))
            return replace(
                verdict, status="fail", reason=f"test: {said}", cause="check", checks=checks, known=bool(known)
            )
        # A slip in the test itself says nothing about the assistant.
        status: Status = "skipped" if self.trouble.skipped and not known else "error"
        return replace(verdict, status=status, reason=said, cause="stopped")


def _is_a_failed_check(error: BaseException | None) -> bool:
    if not isinstance(error, AssertionError | pytest.fail.Exception):
        return False
    # pytest-timeout ends a test with pytest.fail() too.
    return all(
        frame.f_globals.get("__name__") != "pytest_timeout" for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def _own_check(*, ok: bool, message: str = "", known: str = "") -> Check:
    return Check("test", ok, "the test's own assertions", message, known)
