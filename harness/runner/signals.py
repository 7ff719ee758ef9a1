"""Turns SIGINT, SIGTERM and a time limit into one exception, held back while a run tidies up."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from harness.errors import Exit, Interrupted

TIDYING_SECONDS = 30


class _Gate:
    depth = 0
    held: Interrupted | None = None

    def handle(self, number: int, _: object) -> None:
        if number == signal.SIGALRM:
            stop = Interrupted("the time limit", Exit.UNMEASURED)
        else:
            stop = Interrupted(signal.Signals(number).name, 128 + number)
        if self.depth and not self.held:
            self.held = stop
        else:
            self.held = None
            raise stop


_gate = _Gate()


@contextmanager
def stop_on_signals(*, time_limit: float = 0) -> Iterator[None]:
    wanted = [signal.SIGINT, signal.SIGTERM, *([signal.SIGALRM] if time_limit else [])]
    # nohup has asked for a hang-up to be ignored.
    wanted += [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)
    previous = {number: signal.signal(number, _gate.handle) for number in wanted}
    if time_limit:
        # It comes again and again, so that tidying up cannot hang either.
        signal.setitimer(signal.ITIMER_REAL, time_limit, TIDYING_SECONDS)
    try:
        yield
    finally:
        if time_limit:
            signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in previous.items():
            signal.signal(number, handler)


class Tidying:
    """Inside it the first signal waits for the end. A second one does not."""

    def __enter__(self) -> None:
        _gate.depth += 1

    def __exit__(self, *_: object) -> None:
        _gate.depth -= 1
        if not _gate.depth and (stop := _gate.held):
            _gate.held = None
            raise stop
