"""What can go wrong, kept apart down to the exit code."""

from enum import IntEnum
from typing import Any, Literal


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    UNMEASURED = 3


class HarnessError(Exception):
    """A fault that a person can act on, shown without a traceback."""

    exit_code = Exit.UNMEASURED


class UsageError(HarnessError):
    """Bad arguments or a bad file. Nothing was sent."""

    exit_code = Exit.USAGE


class UnsetVariable(UsageError):
    """A target file needs an environment variable that is not set."""


class Harmed(HarnessError):
    """A cleanup has removed or changed a row of the owner's."""

    exit_code = Exit.FAILED


class CallError(HarnessError):
    """A call gave no usable answer."""

    # The part of the target that made the call, such as `store "notes"`.
    place = ""
    # Where a reading failed: what the other stores held.
    readable: dict[str, Any] | None = None

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.place, super().__str__()]))


class NotSent(CallError):
    """The request provably never left, so it is safe to send again."""


class Unsendable(NotSent):
    """This link cannot carry this request. That says nothing of the stack, and trying again will not help."""


class StrayMessage(CallError):
    """The stack sent a message that nobody asked for, so an earlier reply may have been the wrong one."""


class OutOfTurn(StrayMessage, Unsendable):
    """A stray message that was seen before this request left."""


class Streamed(CallError):
    """The answer is a stream, and the call does not say where it ends."""


class Dropped(CallError):
    """The request left and the stack broke off. It may have acted."""


class TimedOut(CallError):
    """The request left and no whole answer came in time. The stack may have acted."""


class ContainerFault(OSError):
    """A container cannot be entered. A `bare` one has no tool to connect with."""

    def __init__(self, kind: Literal["engine", "missing", "stopped", "bare"], problem: str) -> None:
        super().__init__(problem)
        self.kind = kind


class Interrupted(KeyboardInterrupt):
    """SIGINT, SIGTERM, or the end of a run's time limit."""

    def __init__(self, cause: str, exit_code: int) -> None:
        super().__init__(cause)
        self.exit_code = exit_code
