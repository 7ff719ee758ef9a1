"""The run inside a process that executes tests: plain pytest, or one xdist worker."""

import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import cast

import pytest

from harness.base.errors import HarnessError, UsageError
from harness.base.text import one_line
from harness.journal.reading import Conversation, Gatherer, JournalFull
from harness.journal.records import ProbeEntry, ProbeRecord, Record
from harness.probe.definition import Probe, read_probes, short_hash
from harness.probe.validation import vet_files, vet_probe
from harness.pytest_plugin.outcome import Phase, settled, source_of
from harness.pytest_plugin.sharing import SharedConversation
from harness.runner.attempt import Attempt
from harness.runner.plan import entry, header
from harness.runner.recorder import Listener, hide_secrets
from harness.runner.runner import Runner
from harness.runner.signals import Tidying, stop_on_signals
from harness.target.lock import conversation_lock
from harness.target.opening import open_target, peek_target
from harness.target.stack import Stack

_PROBE = pytest.StashKey[Probe]()


class LiveRun:
    """Nothing is started or contacted before the first live test."""

    last: Conversation

    def __init__(self, config: pytest.Config, path: Path | None, out: Listener, spool: Path | None = None) -> None:
        definition = peek_target(path)
        self.shape = definition.file.shape()
        self._secrets = definition.secrets
        self.hide = self._secrets.hide
        # How the current test's set-up, call and teardown went.
        self.phases: list[Phase] = []
        # A Python test's result waits here for the end of its teardown, which may still fail it.
        self._test: pytest.Item | None = None
        self._unsettled: ProbeRecord | None = None
        self._skipped: list[ProbeRecord] = []
        self._config = config
        self._path = path
        self._out = out
        self._spool = spool
        self._shared: SharedConversation | None = None
        self._entries: dict[str, ProbeEntry] = {}
        self._homes: dict[str, Path] = {}
        self._refusal = ""
        self._runner: Runner | None = None
        self._gatherer = Gatherer()
        self._resources = ExitStack()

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
        probe = item.stash[_PROBE] = Probe(item.nodeid, [], criteria=criteria, requires=requires, acts=acts)
        self._enlist([probe], item.path)
        self._entries[probe.id].hash = short_hash(source_of(item))

    def probe_of(self, item: pytest.Item) -> Probe:
        if _PROBE not in item.stash:
            pytest.fail("name `assistant` as an argument, so that the test is known to be live", pytrace=False)
        vet_probe(item.stash[_PROBE], self.shape, str(item.path))
        return item.stash[_PROBE]

    @contextmanager
    def attempt(
        self, probe: Probe, session: pytest.Session, test: pytest.Item | None = None
    ) -> Iterator[Attempt | None]:
        """Afterwards `last` is the conversation."""
        runner = self._runner or self._start(session)
        self._test = test
        with self._turn(runner):
            if runner.halt:
                pytest.fail(one_line(self.hide(runner.halt)), pytrace=False)
            with runner.attempt(probe) as attempt:
                yield attempt
        if runner.halt:
            session.shouldfail = one_line(self.hide(runner.halt))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if _PROBE not in item.stash:
            return report
        if report.failed and (hidden := self.hide(report.longreprtext)) != report.longreprtext:
            report.longrepr = hidden
        self.phases.append(Phase(report, call.excinfo and call.excinfo.value))
        if report.when == "teardown":
            if self._test is not item:
                unsent = ProbeRecord(item.nodeid, "unchecked", "", "none", {})
                self._skipped.append(self._hidden(settled(unsent, item, self.phases, spoke=False)))
            with suppress(JournalFull):
                self._settle()
            self.phases = []
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, exitstatus: int) -> None:
        with self._resources:
            if runner := self._runner:
                with Tidying(), self._turn(runner):
                    with suppress(JournalFull):
                        self._settle()
                    for result in self._skipped:
                        runner.recorder.emit(result)
                    interrupted = exitstatus in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR)
                    runner.recorder.emit(runner.finish("pytest was interrupted" * interrupted))

    def _enlist(self, probes: Sequence[Probe], path: Path) -> None:
        seen: set[str] = set()
        for probe in probes:
            home = self._homes.setdefault(probe.id, path)
            if home != path or probe.id in seen:
                raise UsageError(f'{path}: duplicate probe id "{probe.id}", also in {home}. Rename one.')
            seen.add(probe.id)
            self._entries[probe.id] = entry(probe, path.name)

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
        if threading.current_thread() is threading.main_thread():
            enter(stop_on_signals())
        target = enter(open_target(self._path, option.probe_defect))
        listeners: list[Listener] = [self._gather, self._pass_on]
        if self._spool:
            self._shared = SharedConversation(self._spool)
            self._resources.callback(self._shared.close)
            listeners.append(self._shared.tell)
        else:
            enter(conversation_lock(target, option.probe_wait_lock))
        stack = enter(Stack(target))
        probes = (getattr(item, "probe", None) or item.stash.get(_PROBE, None) for item in session.items)
        selected = [probe.id for probe in probes if isinstance(probe, Probe)]
        self._out(header(stack, list(self._entries.values()), selected=selected, defects=option.probe_defect))
        return Runner(stack, listeners, allow_acts=option.allow_acts)

    def _pass_on(self, record: Record) -> None:
        if self._test and isinstance(record, ProbeRecord):
            self._unsettled = record
        else:
            self._out(record)

    def _settle(self) -> None:
        test, result, self._test, self._unsettled = self._test, self._unsettled, None, None
        if test and result:
            self._out(self._hidden(settled(result, test, self.phases, spoke=bool(self.last.turns))))

    def _hidden(self, result: ProbeRecord) -> ProbeRecord:
        return cast("ProbeRecord", hide_secrets(result, self._secrets))

    def _gather(self, record: Record) -> None:
        if conversation := self._gatherer.add(record):
            self.last = conversation

    def _turn(self, runner: Runner) -> AbstractContextManager[None]:
        return self._shared.turn(runner.follow) if self._shared else nullcontext()
