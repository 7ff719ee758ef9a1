"""Under pytest-xdist: gives each worker its replica, and merges the workers' records into one journal."""

import os
import signal
import tempfile
import threading
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import pytest
from msgspec.structs import replace

from harness.base.errors import HarnessError
from harness.journal.reading import decode
from harness.journal.records import MEASURED, EndRecord, ProbeRecord, Record, RunRecord, StopRecord
from harness.journal.writing import encode
from harness.runner.recorder import Listener
from harness.runner.signals import is_stopping, stop_on_signals
from harness.target.lock import address, conversation_lock, needs_lock
from harness.target.opening import peek_target

KEY = "probe_harness"
_STOP = "stop"
_TIDYING_SECONDS = 60


def courier(channel: Any) -> Listener:
    """In a worker. Each record goes to the controller as it happens, on a channel beside xdist's own."""

    def obey(_: str) -> None:
        if not is_stopping():
            os.kill(os.getpid(), signal.SIGINT)

    def send(record: Record) -> None:
        try:
            channel.send(encode(record))
        except OSError:
            raise HarnessError("the controller is gone, so nothing more can be recorded") from None

    channel.setcallback(obey)
    return send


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
        self._channels: dict[str, Any] = {}
        self._closed: set[str] = set()
        # Each worker's records arrive on a thread of its own.
        self._arrival = threading.Condition()
        self._failure = ""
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
        channel = self._channels[node.gateway.id] = node.gateway.newchannel()
        channel.setcallback(partial(self._receive, node.gateway.id), endmarker=None)
        node.workerinput[KEY] = {"target": self._names[replica], "spool": spool, "channel": channel}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        worker = getattr(report, "node").gateway.id  # noqa: B009
        if worker in self._strangers and report.when == "call" and "live" in report.keywords:
            report.outcome, report.longrepr = "failed", self._stranger(worker)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._busy[self._replica_of[node.gateway.id]] -= 1

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._resources.enter_context(stop_on_signals())

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """After Ctrl-C the workers are still tidying up, and xdist is about to end them."""
        with self._resources, self._arrival:
            self._stop_workers()
            self._arrival.wait_for(lambda: not self._still_speaking(), _TIDYING_SECONDS)
            if self._header:
                self._write(self._merged_end())
            self._failure = "the journal is closed"

    def _still_speaking(self) -> list[str]:
        return [worker for worker in self._speakers if worker not in self._ends and worker not in self._closed]

    def _stop_workers(self) -> None:
        for worker in self._still_speaking():
            with suppress(OSError):
                self._channels[worker].send(_STOP)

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

    def _receive(self, worker: str, line: bytes | None) -> None:
        record = decode(line) if line else None
        with self._arrival:
            if record is None:
                self._closed.add(worker)
            elif isinstance(record, RunRecord):
                self._greet(worker, record)
            elif isinstance(record, EndRecord):
                self._ends[worker] = record
            else:
                if worker in self._strangers and isinstance(record, ProbeRecord) and record.status in MEASURED:
                    record = replace(
                        record, status="error", reason=self._stranger(worker), cause="replica", known=False
                    )
                self._write(replace(record, worker=self._conversation_of(worker)))
            self._arrival.notify()

    def _write(self, record: Record) -> None:
        try:
            if not self._failure:
                self._out(record)
        except HarnessError as error:
            self._failure = str(error)
            self._stop_workers()

    def _stranger(self, worker: str) -> str:
        return f"replica {self._names[self._replica_of[worker]]} runs another build than the first to answer"

    def _greet(self, worker: str, header: RunRecord) -> None:
        self._speakers.append(worker)
        if self._header is None:
            # The journal is named for the first replica, whichever of them speaks first.
            self._header = replace(header, target=self._targets[0].name)
            self._write(self._header)
        elif _build(header) != _build(self._header):
            self._strangers.add(worker)

    def _conversation_of(self, worker: str) -> str:
        place = self._places[self._replica_of[worker]]
        return f"replica {self._places.index(place) + 1}" if place else worker

    def _merged_end(self) -> EndRecord:
        """Counts add up over replicas. Of the workers on one, the first to speak and the last to end count."""
        spoke = [worker for worker in self._speakers if worker in self._ends]
        firsts = {self._conversation_of(worker): self._ends[worker].before for worker in reversed(spoke)}
        lasts = {self._conversation_of(worker): end for worker, end in self._ends.items()}.values()
        ends = list(self._ends.values())
        is_whole = len(spoke) == len(self._speakers) and not any(isinstance(end, StopRecord) for end in ends)
        return (EndRecord if is_whole else StopRecord)(
            {},
            _added_up(list(firsts.values())),
            _added_up([end.after for end in lasts]),
            [left for end in lasts for left in end.left_behind],
            [new for end in lasts for new in end.appeared],
            next((end.stopped for end in ends if end.stopped), "" if is_whole else "a worker died"),
            any(end.harm for end in ends),
            round(monotonic() - self._started, 3),
        )


def _build(header: RunRecord) -> tuple[dict[str, Any], set[str]]:
    fields = {name: value for name, value in header.about.items() if name not in ("images", "errors")}
    return fields, set(header.about.get("images", {}).values())


def _added_up(counts: list[dict[str, int]]) -> dict[str, int]:
    return {name: sum(one.get(name, 0) for one in counts) for each in counts for name in each}
