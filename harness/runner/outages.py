"""The one rule for giving up on a stack, for probes and for an eval's cases alike."""

from collections.abc import Sequence
from time import monotonic, sleep

from harness.base.errors import CallError, NotSent, TimedOut
from harness.journal.records import Status
from harness.target.failures import is_outage, is_refusal
from harness.target.stack import Stack

_TIMEOUTS_IN_A_ROW = 3
_FIRST_PAUSE_SECONDS = 0.25


class Outages:
    def __init__(self, stack: Stack, link: str) -> None:
        # The status and the reason of all that is left to send, once the stack is given up on.
        self.given_up: tuple[Status, str] | None = None
        self._stack = stack
        self._link = link
        self._since = 0.0
        self._timeouts = self._failed_starts = 0

    def await_ready(self) -> None:
        """Raises CallError when a `ready` check cannot be made."""
        if obstacle := self._stack.wait_until_ready():
            self.given_up = "blocked", f"the stack is not ready: {obstacle}"

    def weigh_refusal(self, error: CallError) -> None:
        if is_refusal(error):
            self._give_up("refuses the credentials", f"{error}. Check the link's token or `login`")

    def weigh(self, errors: Sequence[CallError], began: float, *, got_started: bool, got_through: bool) -> None:
        """Gives a stack that is restarting time to come back, and gives up on one that does not."""
        for error in () if got_started else errors:
            self.weigh_refusal(error)
        outages = [error for error in errors if is_outage(error)]
        if got_through or not outages:
            self._timeouts = self._failed_starts = 0
        if not outages:
            return
        self._timeouts += sum(isinstance(error, TimedOut) for error in outages)
        self._failed_starts = 0 if got_started else self._failed_starts + 1
        if self._failed_starts == 1:
            self._since = began
        patience_left = self._since + self._stack.caller.patience(self._link) - monotonic()
        if isinstance(outages[-1], TimedOut):
            is_down = self._timeouts >= _TIMEOUTS_IN_A_ROW
        else:
            # A connection that is refused has been tried for the whole of `patience` already.
            is_down = isinstance(outages[-1], NotSent) or (self._failed_starts > 1 and patience_left <= 0)
        if is_down:
            self._give_up("is down", f"{outages[-1]}. Check that it is running")
        elif self._failed_starts and patience_left > 0:
            sleep(min(patience_left, _FIRST_PAUSE_SECONDS * 2 ** (self._failed_starts - 1)))

    def _give_up(self, why: str, detail: object) -> None:
        self.given_up = "error", f"not sent, because the stack {why}: {detail}"
