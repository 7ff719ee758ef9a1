"""The run's one journal and its summary, kept by the process that the person started."""

import io
from collections.abc import Generator

import pytest
from msgspec.structs import replace

from harness.base.console import Console
from harness.base.errors import Exit, HarnessError
from harness.journal.records import EndRecord, Record
from harness.journal.writing import JournalWriter, new_name
from harness.reports.terminal import TerminalReport
from harness.target.opening import SANDBOX_NOTICE


class JournalKeeper:
    def __init__(self, config: pytest.Config, *, on_sandbox: bool) -> None:
        given = config.getoption("probe_out")
        folder = config.invocation_params.dir
        self._journal = JournalWriter(folder / given if given else new_name(folder / "out", "pytest"))
        self._on_sandbox = on_sandbox
        self._summary = io.StringIO()
        self._report = TerminalReport(Console(self._summary), self._journal.path, summary_only=True)
        self._failure = ""

    def write(self, record: Record) -> None:
        if isinstance(record, EndRecord):
            # Tests and other workers have had their say since the runner counted.
            record = replace(record, totals=self._report.result.totals())
        try:
            self._journal.write(record)
        except HarnessError as error:
            self._failure = str(error)
            raise
        finally:
            self._report(record)

    def pytest_report_header(self) -> list[str]:
        return [SANDBOX_NOTICE] * self._on_sandbox

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        with self._journal:
            yield
        # To pytest a run of nothing but skips is green, and so is a pass that was revised.
        is_bad = self._failure or (self._journal.is_begun and self._report.result.exit_code() != Exit.OK)
        if is_bad and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._journal.is_begun or self._failure:
            terminalreporter.section("probes")
            lines = [*self._summary.getvalue().splitlines(), self._failure or f"Journal: {self._journal.path}"]
            for line in filter(None, lines + self.pytest_report_header()):
                terminalreporter.line(line)
