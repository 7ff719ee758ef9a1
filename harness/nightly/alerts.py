"""What follows a night's run: the comparison, the alerts and the heartbeat."""

from collections.abc import Iterator
from pathlib import Path

from harness.base.errors import Exit, UsageError
from harness.journal.reading import read_journal
from harness.nightly import news
from harness.nightly.nights import Nights
from harness.nightly.outbox import Outbox, notify
from harness.reports.wording import describe_totals
from harness.results.compare import Move
from harness.results.tally import Tally, percentile
from harness.target.stack import Stack


def announce(stack: Stack, nights: Nights, outbox: Outbox, journal: Path, tally: Tally) -> list[Move]:
    """Queues tonight's alert, if there is news, and gives what moved."""
    tonight = read_journal(journal)
    past = nights.past(set(tonight.run.planned), without=outbox.unannounced)
    moved = news.moves(past, tonight)
    found = news.news(past, tonight, moved)
    if len(outbox.unannounced) > 1:
        found["an earlier run was killed"] = []
    unreached = len(tonight.run.planned) * tonight.run.repeat - len(tonight.conversations)
    totals = describe_totals(tally, unreached=unreached)
    alert = {
        "title": news.headline(stack.target.name, found),
        "message": news.message(found, f"{totals} ({tonight.started:%Y-%m-%d %H:%M} UTC)"),
        "target": stack.target.name,
        "changes": {heading.replace(" ", "_"): ids for heading, ids in found.items()},
        "totals": tally.totals,
    }
    outbox.queue(stack, alert if found else None)
    return moved


def send(stack: Stack, outbox: Outbox, tally: Tally, exit_code: int) -> Iterator[str]:
    """Yields what to tell the log. Nothing that goes wrong here changes the run's result."""
    try:
        yield from outbox.deliver(stack)
    except UsageError as error:
        yield str(error)
    if call := stack.file.heartbeat:
        beat = {
            "status": "up" if exit_code == Exit.OK else "down",
            "message": describe_totals(tally),
            "ms": round(percentile(sorted(tally.latencies_ms), 50)) if tally.latencies_ms else None,
            "target": stack.target.name,
        }
        if failure := notify(stack, call, beat):
            yield f"The heartbeat was not delivered: {failure}"
