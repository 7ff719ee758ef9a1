"""What follows a night's run: the comparison, the alerts and the heartbeat."""

from collections.abc import Iterator

from harness.base.errors import Exit, UsageError
from harness.nightly import news
from harness.nightly.nights import Nights
from harness.nightly.outbox import Outbox, notify
from harness.results.compare import Move
from harness.results.notices import describe_totals
from harness.results.outcome import percentile
from harness.results.run import RunResult
from harness.target.stack import Stack


def announce(stack: Stack, nights: Nights, outbox: Outbox, tonight: RunResult) -> list[Move]:
    """Queues tonight's alert, if there is news, and gives what moved."""
    past = nights.past(set(tonight.header.planned), outbox.unannounced)
    moved = news.moves(past, tonight)
    found = news.news(past, tonight, moved)
    if len(outbox.unannounced) > 1:
        found["an earlier run was killed"] = []
    planned = tonight.as_planned()
    totals = f"{describe_totals(planned)} ({tonight.journal.started:%Y-%m-%d %H:%M} UTC)"
    alert = {
        "title": news.title(stack.target.name, found),
        "message": news.message(found, tonight, totals),
        "target": stack.target.name,
        "changes": {heading.replace(" ", "_"): ids for heading, ids in found.items()},
        "totals": planned.totals(),
    }
    outbox.queue(stack, alert if found else None)
    return moved


def send(stack: Stack, outbox: Outbox, tonight: RunResult, exit_code: int) -> Iterator[str]:
    """Yields what to tell the log. Nothing that goes wrong here changes the run's result."""
    try:
        yield from outbox.deliver(stack)
    except UsageError as error:
        yield str(error)
    if call := stack.file.heartbeat:
        beat = {
            "status": "up" if exit_code == Exit.OK else "down",
            "message": describe_totals(tonight.as_planned()),
            "ms": round(percentile(latencies, 50)) if (latencies := tonight.latencies_ms()) else None,
            "target": stack.target.name,
        }
        if failure := notify(stack, call, beat):
            yield f"The heartbeat was not delivered: {failure}"
