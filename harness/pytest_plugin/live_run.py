"""The run inside a process that executes tests: plain pytest, or one xdist worker."""

import inspect
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from harness.base.errors import HarnessError, UsageError
from harness.base.text import one_line
from harness.journal.conversations import Conversation, Gatherer
from harness.journal.records import ProbeEntry, ProbeRecord, Record
from harness.probe.definition import Probe, read_probes, short_hash
from harness.probe.validation import vet_files, vet_probe
from harness.pytest_plugin.outcome import Progress
from harness.runner.attempt import Attempt
from harness.runner.plan import entry, header, may_have_written
from harness.runner.recorder import Listener
from harness.runner.runner import Runner, open_run
from harness.target.opening import open_target, peek_target
from harness.target.stack import Stack

PROBE = pytest.StashKey[Probe]()


class LiveRun:
    """Nothing is started or contacted before the first live test."""

    last: Conversation

    def __init__(self, config: pytest.Config, path: Path | None, out: Listener, spool: Path | None = None) -> None:
        definition = peek_target(path)
        self.shape = definition.file.shape()
        self.hide = definition.secrets.hide
        self.progress = Progress()
        self._skipped: list[ProbeRecord] = []
        # A plugin such as pytest-rerunfailures may try a test again.
        self._tries: Counter[str] = Counter()
        self._held_back: set[str] = set()
        self._attempted: str | None = None
        self._config = config
        self._path = path
        self._out = out
        self._spool = spool
        self.entries: dict[str, ProbeEntry] = {}
        self._homes: dict[str, Path] = {}
        self._refusal = ""
        self._runner: Runner | None = None
        self._gatherer = Gatherer()
        self._resources = ExitStack()

    def join(self, runner: Runner, tries: Counter[str]) -> None:
        """Uses a run that is already open, whose records must then reach `gather`."""
        self._runner, self._tries = runner, tries
        self.hide = runner.stack.target.secrets.hide

    def gather(self, record: Record) -> None:
        if (conversation := self._gatherer.add(record)) and not conversation.verdict.revised:
            self.last = conversation

    def enlist_file(self, path: Path) -> list[Probe]:
        try:
            probes = read_probes(path)
            vet_files({path: probes}, self.shape)
            self._enlist(probes, path)
        except UsageError as error:
            # xdist goes on after a collection error, and a bad file must mean that nothing is sent.
            self._refusal = f"Nothing is sent while a probe file is bad: {error}"
            raise
        return probes

    def enlist_test(self, item: pytest.Item) -> None:
        criteria, requires = ([a for mark in item.iter_markers(n) for a in mark.args] for n in ("criteria", "requires"))
        acts = item.get_closest_marker("acts") is not None
        probe = item.stash[PROBE] = Probe(item.nodeid, [], criteria=criteria, requires=requires, acts=acts)
        self._enlist([probe], item.path)
        self.entries[probe.id].hash = short_hash(
            inspect.getsource(item.function) if isinstance(item, pytest.Function) else ""
        )

    def probe_of(self, item: pytest.Item) -> Probe:
        if PROBE not in item.stash:
            pytest.fail("name `assistant` as an argument, so that the test is known to be live", pytrace=False)
        vet_probe(item.stash[PROBE], self.shape, str(item.path))
        probe = replace(item.stash[PROBE])
        # Each try tells its turns anew.
        probe.turns, probe.cleanup = [], []
        return probe

    @contextmanager
    def attempt(self, probe: Probe, session: pytest.Session) -> Iterator[Attempt | None]:
        """Afterwards `last` is the conversation."""
        runner = self._runner or self._start(session)
        with runner.turn():
            if runner.halt:
                pytest.fail(one_line(self.hide(runner.halt)), pytrace=False)
            self._tries[probe.id] += 1
            self._attempted = probe.id
            if probe.id in self._held_back:
                runner.withhold(probe, self._tries[probe.id])
                yield None
                return
            try:
                with runner.attempt(probe, self._tries[probe.id]) as attempt:
                    yield attempt
            finally:
                if self.last.verdict.outcome_unknown and may_have_written(probe, [self.last]):
                    self._held_back.add(probe.id)
        if runner.halt:
            session.shouldfail = one_line(self.hide(runner.halt))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        yield
        self.progress.has_returned = True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if PROBE in item.stash:
            if report.failed and (hidden := self.hide(report.longreprtext)) != report.longreprtext:
                report.longrepr = hidden
            self.progress.see(report, call.excinfo and call.excinfo.value)
            if report.when == "teardown":
                self._end_test(item)
        if report.when == "teardown":
            self.progress, self._attempted = Progress(), None
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, exitstatus: int) -> None:
        with self._resources:
            if runner := self._runner:
                for verdict in self._skipped:
                    runner.dialogue.recorder.emit(verdict)
                if exitstatus in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR):
                    runner.interruption = "pytest was interrupted"

    def _end_test(self, item: pytest.Item) -> None:
        if self._runner is None or self._attempted != item.nodeid:
            self._tries[item.nodeid] += 1
            unsent = ProbeRecord(item.nodeid, "unchecked", "", "none", {}, attempt=self._tries[item.nodeid])
            self._skipped.append(self.progress.amend(unsent))
        elif (verdict := self.progress.amend(self.last.verdict)).status != self.last.verdict.status:
            # Another fixture's teardown has failed it.
            self._runner.dialogue.recorder.emit(replace(verdict, revised=True))

    def _enlist(self, probes: Sequence[Probe], path: Path) -> None:
        seen: set[str] = set()
        for probe in probes:
            home = self._homes.setdefault(probe.id, path)
            if home != path or probe.id in seen:
                raise UsageError(f'{path}: duplicate probe id "{probe.id}", also in {home}. Rename one.')
            seen.add(probe.id)
            self.entries[probe.id] = entry(probe, path.name)

    def _start(self, session: pytest.Session) -> Runner:
        if not self._refusal:
            try:
                self._runner = self._open(session)
                return self._runner
            except HarnessError as error:
                self._refusal = str(error)
        pytest.fail(one_line(self._refusal), pytrace=False)

    def _open(self, session: pytest.Session) -> Runner:
        option, enter = self._config.option, self._resources.enter_context
        stack = enter(Stack(enter(open_target(self._path, option.probe_defect))))
        # Only these learn the tokens of a login.
        self.hide = stack.target.secrets.hide
        probes = (getattr(item, "probe", None) or item.stash.get(PROBE, None) for item in session.items)
        selected = [probe.id for probe in probes if isinstance(probe, Probe)]
        run = header(stack, list(self.entries.values()), selected=selected, defects=option.probe_defect)
        listeners = [self._out, self.gather]
        return enter(
            open_run(
                stack, run, listeners, allow_acts=option.allow_acts, wait_lock=option.probe_wait_lock, spool=self._spool
            )
        )
