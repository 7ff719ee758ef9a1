"""Takes a reading of every store. The stores that are slow to answer are read at the same time."""

import math
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from harness.base.errors import CallError, NotSent, StrayMessage, TimedOut
from harness.journal.changes import Reading
from harness.probe.placeholders import Variables
from harness.target.calls import Caller
from harness.target.definition import TargetFile
from harness.target.failures import RateLimited, is_refusal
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
# After this long, the reads may be waiting for us to close a connection.
_STALL_SECONDS = 0.25


class _Outcome(NamedTuple):
    link: str
    reading: Reading
    error: CallError | None


class _Taking:
    """A reading that is under way."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.reading: Reading = {}
        self.errors: list[CallError] = []
        # Their other stores would only cost the same wait, or the same refusal, again.
        self.lost_links: set[str] = set()

    def add(self, outcome: _Outcome) -> None:
        self.reading |= outcome.reading
        if error := outcome.error:
            self.errors.append(error)
            if isinstance(error, NotSent | TimedOut | RateLimited) or is_refusal(error):
                self.lost_links.add(outcome.link)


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
        """An error that it raises holds the stores that could be read."""
        taking = _Taking(variables)
        slow = [group for group in self._free if self._seconds[group] >= _QUICK_SECONDS]
        if self._takes_turns or self._caller.was_rate_limited or not slow or len(slow + self._held) < 2:
            self._read_in_turn(self._links, taking)
        else:
            self._read_in_turn([group for group in self._free if group not in slow], taking)
            # A link's first call is made alone: a stack may ban whoever gives a wrong token several times.
            firsts = {link: group for group in slow[::-1] if (link := self._links[group]) not in self._caller.reached}
            self._read_at_once([group for group in slow if group in firsts.values()], [], taking)
            rest = [group for group in slow if group not in firsts.values()]
            self._read_at_once(rest, self._listening + self._held, taking)
        if taking.errors:
            # A stray message also puts the probe before it in doubt, so no other error may hide it.
            error = min(taking.errors, key=lambda error: not isinstance(error, StrayMessage))
            error.readable = taking.reading
            raise error
        return {name: taking.reading[name] for name in self._file.stores}

    def close(self) -> None:
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)
        self.stores.close()

    def _read_in_turn(self, groups: Iterable[Group], taking: _Taking) -> None:
        for group in groups:
            if self._links[group] not in taking.lost_links:
                taking.add(self._read(group, taking.variables))

    def _read_at_once(self, groups: list[Group], meanwhile: list[Group], taking: _Taking) -> None:
        """What fails beside others is read again alone, and so is everything from then on."""
        futures: dict[Group, Future[_Outcome]] = {}
        try:
            for group in groups:
                if self._links[group] not in taking.lost_links:
                    futures[group] = self._start(group, taking.variables)
            self._read_in_turn(meanwhile, taking)
            for future in futures.values():
                if len(futures) > 1 and not _is_done_within(future, _STALL_SECONDS):
                    self._caller.stop_keeping_connections()
            outcomes = {group: future.result() for group, future in futures.items()}
        finally:
            for future in futures.values():
                future.cancel()
        links = Counter(self._links[group] for group in futures)
        crowded_out = [group for group, one in outcomes.items() if one.error and links[self._links[group]] > 1]
        for group, outcome in outcomes.items():
            if group not in crowded_out:
                taking.add(outcome)
        self._takes_turns |= bool(crowded_out)
        self._read_in_turn(crowded_out, taking)

    def _start(self, group: Group, variables: Variables) -> "Future[_Outcome]":
        if self._threads is None:
            from concurrent.futures import ThreadPoolExecutor

            self._threads = ThreadPoolExecutor(self._file.reads_at_once)
        future = self._threads.submit(self._read, group, variables)
        _is_done_within(future, _STAGGER_SECONDS)
        return future

    def _read(self, group: Group, variables: Variables) -> _Outcome:
        began = monotonic()
        responses: dict[tuple[str, str], Response] = {}
        reading: Reading = {}
        for name in group:
            try:
                reading[name] = self.stores.read_one(name, variables, responses)
            except CallError as error:
                error.place = f'store "{name}"'
                return _Outcome(self._links[group], reading, error)
        self._seconds[group] = monotonic() - began
        return _Outcome(self._links[group], reading, None)


def _is_done_within(future: "Future[_Outcome]", seconds: float) -> bool:
    with suppress(TimeoutError):
        future.exception(seconds)
    return future.done()
