"""Takes a reading of every store. The stores that are slow to answer are read at the same time."""

import math
from collections.abc import Iterable
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING

from harness.base.errors import CallError, NotSent, TimedOut
from harness.journal.changes import Reading
from harness.probe.placeholders import Variables
from harness.target.calls import Caller
from harness.target.definition import TargetFile
from harness.target.failures import is_outage
from harness.target.response import Response
from harness.target.stores import StoreReader

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

# The names of stores that make the same request, and so share its response.
Group = tuple[str, ...]

# A quicker read costs less than handing it to a thread.
_QUICK_SECONDS = 0.002
# Connections that all open in one instant overflow a small server's backlog, and each one that it drops costs a second.
_STAGGER_SECONDS = 0.0005
# A server that takes one connection at a time answers the next only when we close the last.
_STALL_SECONDS = 0.25


class Readings:
    def __init__(self, caller: Caller, file: TargetFile) -> None:
        self.stores = StoreReader(caller, file)
        self._caller = caller
        self._file = file
        self._threads: ThreadPoolExecutor | None = None
        groups: dict[str, Group] = {}
        for name, store in file.stores.items():
            request = repr((store.link, store.method, store.template(), store.until, store.quiet, store.listen))
            groups[request] = (*groups.get(request, ()), name)
        self._links = {group: file.stores[group[0]].link for group in groups.values()}
        # How long each took last time.
        self._seconds = dict.fromkeys(self._links, math.inf)
        self._listening = [group for group in self._links if file.stores[group[0]].listen]
        self._held = [g for g, link in self._links.items() if file.links[link].is_held and g not in self._listening]
        self._free = [group for group in self._links if group not in self._listening + self._held]
        self._takes_turns = file.reads_at_once == 1

    def take(self, variables: Variables) -> Reading:
        slow = [group for group in self._free if self._seconds[group] >= _QUICK_SECONDS]
        if self._takes_turns or not slow or len(slow + self._held) < 2:
            reading = self._read_in_turn(self._links, variables)
        else:
            reading = self._read_in_turn([group for group in self._free if group not in slow], variables)
            # A link's first call is made alone: a stack may ban whoever gives a wrong token several times.
            firsts = {link: group for group in slow[::-1] if (link := self._links[group]) not in self._caller.reached}
            reading |= self._read_at_once([group for group in slow if group in firsts.values()], [], variables)
            rest = [group for group in slow if group not in firsts.values()]
            reading |= self._read_at_once(rest, self._listening + self._held, variables)
        return {name: reading[name] for name in self._file.stores}

    def close(self) -> None:
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)
        self.stores.close()

    def _read_in_turn(self, groups: Iterable[Group], variables: Variables) -> Reading:
        return {name: store for group in groups for name, store in self._read(group, variables).items()}

    def _read_at_once(self, groups: list[Group], meanwhile: list[Group], variables: Variables) -> Reading:
        futures: dict[Group, Future[Reading]] = {}
        try:
            for group in groups:
                futures[group] = self._start(group, variables)
            reading = self._read_in_turn(meanwhile, variables)
            for future in futures.values():
                if len(futures) > 1 and not _is_done_within(future, _STALL_SECONDS):
                    self._caller.stop_keeping_connections()
                if (error := future.exception()) and not (len(futures) > 1 and _may_be_overload(error)):
                    raise error
        finally:
            for future in futures.values():
                future.cancel()
        for group, future in futures.items():
            reading |= self._read(group, variables) if future.exception() else future.result()
        # A read that failed beside the others has worked alone.
        self._takes_turns |= any(future.exception() for future in futures.values())
        return reading

    def _start(self, group: Group, variables: Variables) -> "Future[Reading]":
        if self._threads is None:
            from concurrent.futures import ThreadPoolExecutor

            self._threads = ThreadPoolExecutor(self._file.reads_at_once)
        future = self._threads.submit(self._read, group, variables)
        _is_done_within(future, _STAGGER_SECONDS)
        return future

    def _read(self, group: Group, variables: Variables) -> Reading:
        began = monotonic()
        responses: dict[tuple[str, str], Response] = {}
        reading = {}
        for name in group:
            try:
                reading[name] = self.stores.read_one(name, variables, responses)
            except CallError as error:
                error.place = f'store "{name}"'
                raise
        self._seconds[group] = monotonic() - began
        return reading


def _is_done_within(future: "Future[Reading]", seconds: float) -> bool:
    with suppress(TimeoutError):
        future.exception(seconds)
    return future.done()


def _may_be_overload(error: BaseException) -> bool:
    """A 5xx or a dropped connection. The others have had all their time."""
    return isinstance(error, CallError) and is_outage(error) and not isinstance(error, TimedOut | NotSent)
