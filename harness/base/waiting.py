"""The one loop for waiting, and the one clock."""

from collections.abc import Callable
from time import monotonic, time

_EPOCH = time() - monotonic()


def clock() -> float:
    """Unix time that does not jump when the machine's clock is set."""
    return round(_EPOCH + monotonic(), 3)


def keep_trying(attempt: Callable[[], float | None]) -> None:
    """Calls `attempt` until it gives None. A number that it gives is the seconds to sleep before the next call."""
    first = [attempt()]
    if first[0] is None:
        return
    # Most waits are over at once, and need no import.
    import tenacity

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda pause: pause is not None),
        wait=lambda state: max(0, state.outcome.result()) if state.outcome else 0,
    )
    retrying(lambda: first.pop() if first else attempt())
