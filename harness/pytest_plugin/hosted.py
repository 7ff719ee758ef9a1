"""Tests in Python as part of a run that a command has opened, so that they share its journal and its judge."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import pytest

from harness.base.errors import HarnessError, UsageError
from harness.journal.records import ProbeEntry, Record
from harness.probe.definition import Probe
from harness.probe.validation import vet_probe
from harness.pytest_plugin import LIVE_RUN
from harness.pytest_plugin.live_run import PROBE, LiveRun
from harness.runner.runner import Runner

_OPTIONS = (
    # A project's own options may name another target, leave out the live tests, or start workers.
    *("-o", "addopts=", "-o", "probe_target="),
    # pytest-timeout would take the alarm that the run's time limit needs.
    *("-p", "no:timeout", "-p", "no:cacheprovider", "-p", "harness.pytest_plugin"),
    *("-W", "ignore::pytest.PytestAssertRewriteWarning", "--capture=no", "--tb=short", "--color=no"),
)
_ORDINARY_ENDS = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)


class HostedTests:
    """The tests of these files that use `assistant`. It is a plugin of each pytest session that it starts."""

    def __init__(self, paths: Sequence[Path], target: Path | None) -> None:
        self.files: dict[Path, list[Probe]] = {path: [] for path in paths}
        self.entries: list[ProbeEntry] = []
        self._target = target and target.absolute()
        self._runner: Runner | None = None
        self._live: LiveRun | None = None
        self._tries: Counter[str] = Counter()
        self._chosen: Collection[str] = ()
        self._faults: list[str] = []
        self._interruption: BaseException | None = None
        self._session()
        for path, tests in self.files.items():
            if not tests:
                raise UsageError(f"{path}: has no test that takes the `assistant` fixture.")

    def run(self, runner: Runner, ids: Collection[str]) -> None:
        """One attempt at each."""
        self._runner, self._chosen = runner, set(ids)
        if ids and not runner.halt:
            self._session()

    def listen(self, record: Record) -> None:
        if self._live:
            self._live.gather(record)

    def pytest_configure(self, config: pytest.Config) -> None:
        self._live = LiveRun(config, self._target, self.listen)
        if self._runner:
            self._live.join(self._runner, self._tries)
        config.pluginmanager.register(self._live, LIVE_RUN)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._faults.append(f"{report.nodeid}: pytest cannot collect it:\n{report.longreprtext}")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self._runner is None:
            try:
                self._enlist([item for item in items if PROBE in item.stash])
            except UsageError as fault:
                self._faults.append(str(fault))
        items[:] = [item for item in items if item.nodeid in self._chosen]

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._interruption = excinfo.value

    def _enlist(self, items: list[pytest.Item]) -> None:
        assert self._live
        given = {path.resolve(): tests for path, tests in self.files.items()}
        for item in items:
            test = item.stash[PROBE]
            vet_probe(test, self._live.shape, str(item.path))
            test.tags = [mark.name for mark in item.iter_markers()]
            given[item.path.resolve()].append(test)
            self.entries.append(self._live.entries[test.id])

    def _session(self) -> None:
        os.environ.pop("PYTEST_ADDOPTS", None)
        with redirect_stdout(StringIO()) as output:
            code = pytest.main([*_OPTIONS, *(str(path.absolute()) for path in self.files)], plugins=[self])
        error = HarnessError if self._runner else UsageError
        if self._faults:
            raise error("\n".join(self._faults))
        if isinstance(self._interruption, KeyboardInterrupt):
            raise self._interruption
        if self._interruption or code not in _ORDINARY_ENDS:
            last_lines = "\n".join(output.getvalue().splitlines()[-20:])
            raise error(f"pytest ended early, with exit code {int(code)}.\n{last_lines}".strip())
