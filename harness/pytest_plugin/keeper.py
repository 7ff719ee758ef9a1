"""The run's one journal and its summary, kept by the process that the person started."""

import io
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path

import pytest
from msgspec.structs import replace

from harness.base.console import Console
from harness.base.errors import Exit
from harness.base.files import refuse_existing
from harness.journal.reading import JournalWriter
from harness.journal.records import EndRecord, Record
from harness.reports.terminal import TerminalReport
from harness.target.opening import SANDBOX_NOTICE


class JournalKeeper:
    def __init__(self, config: pytest.Config, *, on_sandbox: bool) -> None:
        given = config.getoption("probe_out")
        self._folder = config.invocation_params.dir
        self._out: Path | None = self._folder / given if given else None
        if self._out:
            refuse_existing(self._out)
        self._on_sandbox = on_sandbox
        self._journal: JournalWriter | None = None
        self._summary = io.StringIO()
        self._report = TerminalReport(Console(self._summary), summary_only=True)
        self._resources = ExitStack()

    def write(self, record: Record) -> None:
        if self._journal is None:
            journal = JournalWriter(self._out) if self._out else JournalWriter.new_in(self._folder / "out", "pytest")
            self._journal = self._resources.enter_context(journal)
        if isinstance(record, EndRecord):
            # Tests and other workers have had their say since the runner counted.
            record = replace(record, totals=self._report.tally.totals)
        self._report(record)
        self._journal.write(record)

    def pytest_report_header(self) -> list[str]:
        return [SANDBOX_NOTICE] * self._on_sandbox

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        with self._resources:
            yield
        verdict = self._report.tally.exit_code(complete=self._report.complete)
        # To pytest a run of nothing but skips is green.
        if self._journal and session.exitstatus == pytest.ExitCode.OK and verdict != Exit.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._journal:
            terminalreporter.section("probes")
            lines = [*self._summary.getvalue().splitlines(), f"Journal: {self._journal.path}"]
            for line in filter(None, lines + self.pytest_report_header()):
                terminalreporter.line(line)
