"""Under pytest-xdist: gives each worker its replica, and merges the workers' records into one journal."""

import tempfile
from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from time import monotonic
from typing import Any

import pytest
from msgspec.structs import replace

from harness.errors import HarnessError
from harness.journal import decode, encode
from harness.records import MEASURED, EndRecord, ProbeRecord, Record, RunRecord, StopRecord
from harness.runner.recorder import Listener
from harness.target.lock import address, conversation_lock, needs_lock
from harness.target.opening import peek_target

KEY = "probe_harness"


class Courier:
    """In a worker. Records travel to the controller on xdist's own reports."""

    def __init__(self, config: pytest.Config) -> None:
        self._lines: list[bytes] = []
        # What is still here at the end goes with the worker's last message.
        getattr(config, "workeroutput")[KEY] = self._lines  # noqa: B009

    def write(self, record: Record) -> None:
        self._lines.append(encode(record))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._lines:
            setattr(report, KEY, self._lines[:])
            self._lines.clear()


class Controller:
    def __init__(self, config: pytest.Config, names: list[str], paths: list[Path | None], out: Listener) -> None:
        self._names = names
        self._out = out
        self._wait_seconds = config.getoption("probe_wait_lock")
        self._targets = [peek_target(path) for path in paths]
        # Each worker starts a sandbox of its own, so those share nothing.
        self._places = [
            address(target) if path and needs_lock(target) else None
            for path, target in zip(paths, self._targets, strict=True)
        ]
        self._resources = ExitStack()
        self._spools: dict[str, str] = {}
        self._remote_places: set[str] = set()
        self._replica_of: dict[str, int] = {}
        self._busy = Counter(dict.fromkeys(range(len(names)), 0))
        self._started = monotonic()
        self._header: RunRecord | None = None
        self._strangers: set[str] = set()
        self._totals: Counter[str] = Counter()
        self._speakers: list[str] = []
        self._ends: dict[str, EndRecord] = {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        replica = self._replica_of[node.gateway.id] = min(self._busy, key=self._busy.__getitem__)
        self._busy[replica] += 1
        spool = None
        if place := self._places[replica]:
            is_local = node.gateway.spec.popen and not node.gateway.spec.via
            if place in self._remote_places or (not is_local and place in self._spools):
                self._refuse("workers on other machines cannot take turns; give each a --probe-target of its own")
            if is_local:
                spool = self._spool_for(replica, place)
            else:
                self._remote_places.add(place)
        node.workerinput[KEY] = {"target": self._names[replica], "spool": spool}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if lines := report.__dict__.pop(KEY, None):
            self._take(getattr(report, "node").gateway.id, lines)  # noqa: B009

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._busy[self._replica_of[node.gateway.id]] -= 1
        self._take(node.gateway.id, getattr(node, "workeroutput", {}).pop(KEY, []))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self) -> Generator[None, None, None]:
        with self._resources:
            yield
            if self._header:
                self._out(self._merged_end())

    def _spool_for(self, replica: int, place: str) -> str:
        """The controller holds the lock for the whole run. Its workers take turns on the spool."""
        if place not in self._spools:
            try:
                self._resources.enter_context(conversation_lock(self._targets[replica], self._wait_seconds))
            except HarnessError as error:
                self._refuse(str(error))
            self._spools[place] = self._resources.enter_context(tempfile.NamedTemporaryFile(prefix="probes-")).name  # noqa: SIM115
        return self._spools[place]

    def _refuse(self, reason: str) -> None:
        self._resources.close()
        raise pytest.UsageError(reason)

    def _take(self, worker: str, lines: list[bytes]) -> None:
        for record in map(decode, lines):
            if isinstance(record, RunRecord):
                self._greet(worker, record)
            elif isinstance(record, EndRecord):
                self._ends[worker] = record
            elif isinstance(record, ProbeRecord):
                if worker in self._strangers and record.status in MEASURED:
                    reason = f"replica {self._names[self._replica_of[worker]]} runs another build than the first"
                    record = replace(record, status="error", reason=reason, known=False)
                self._totals[record.status] += 1
                self._out(replace(record, worker=self._conversation_of(worker)))
            else:
                self._out(record)

    def _greet(self, worker: str, header: RunRecord) -> None:
        self._speakers.append(worker)
        if self._header is None:
            # The journal is named for the first replica, whichever of them speaks first.
            self._header = replace(header, target=self._targets[0].name, distributed=True)
            self._out(self._header)
        elif _build(header) != _build(self._header):
            self._strangers.add(worker)

    def _conversation_of(self, worker: str) -> str:
        place = self._places[self._replica_of[worker]]
        return f"replica {self._places.index(place) + 1}" if place else worker

    def _merged_end(self) -> EndRecord:
        """Counts add up over replicas. Of the workers on one, the first to speak and the last to end count."""
        spoke = [worker for worker in self._speakers if worker in self._ends]
        firsts = {self._conversation_of(worker): self._ends[worker].before for worker in reversed(spoke)}
        lasts = {self._conversation_of(worker): end.after for worker, end in self._ends.items()}
        ends = list(self._ends.values())
        is_whole = len(spoke) == len(self._speakers) and not any(isinstance(end, StopRecord) for end in ends)
        return (EndRecord if is_whole else StopRecord)(
            dict(self._totals),
            _added_up(list(firsts.values())),
            _added_up(list(lasts.values())),
            [left for end in ends for left in end.left_behind],
            next((end.stopped for end in ends if end.stopped), "" if is_whole else "a worker died"),
            round(monotonic() - self._started, 3),
        )


def _build(header: RunRecord) -> tuple[dict[str, Any], set[str]]:
    fields = {name: value for name, value in header.about.items() if name not in ("images", "errors")}
    return fields, set(header.about.get("images", {}).values())


def _added_up(counts: list[dict[str, int]]) -> dict[str, int]:
    return {name: sum(one.get(name, 0) for one in counts) for each in counts for name in each}
