"""Phrases about a run that the terminal and the written reports share."""

from harness.journal.changes import describe_changes
from harness.journal.records import Leftover, ResetRecord, RunRecord
from harness.results.tally import Tally


def conditions(run: RunRecord) -> list[str]:
    """How a run differed from a plain one."""
    found = [f"defect {name}" for name in run.defects]
    found += [f"{len(run.planned)} of {len(run.probes)} probes selected"] * (len(run.planned) < len(run.probes))
    found += [f"{run.repeat} times each"] * (run.repeat > 1) + ["no resets"] * run.no_reset
    found += [f"shuffled with seed {run.seed}"] * (run.seed is not None)
    return found + ["rescored, with nothing sent"] * bool(run.rescore_of)


def describe_totals(tally: Tally, *, unreached: int = 0) -> str:
    """`23 pass, 2 fail (1 known)`"""
    known = f" ({tally.known} known)" if tally.known else ""
    parts = [f"{count} {status}{known * (status == 'fail')}" for status, count in tally.totals.items()]
    parts += [f"{unreached} not reached"] * (unreached > 0)
    checked = tally.passes or tally.failures
    return ", ".join(parts if checked else [*parts, "no probe was checked"])


def describe_leftovers(leftovers: list[Leftover]) -> list[str]:
    return [
        f"{left.store}: {left.net:+} rows"
        if left.change == "net"
        else f"{left.store}: row {left.key} {left.change} by {left.probe}"
        for left in leftovers
    ]


def describe_drift(reset: ResetRecord, run: RunRecord) -> str:
    """What changed at a reset. Others write to a noisy store all day, so its changes are no news."""
    noisy = run.shape.noisy if run.shape else ()
    changes = {name: change for name, change in reset.changes.items() if name not in noisy}
    when = "at the end" if reset.probe is None else f"before {'the cleanup of ' * reset.cleanup}{reset.probe}"
    return f"{describe_changes(changes)} ({when})" if changes else ""


def reset_trouble(reset: ResetRecord) -> str:
    return reset.error or ("it was not proven" if reset.proven is False else "")
