"""Sends one probe between all the others, to find the one that leaves the assistant broken."""

from collections.abc import Iterable

from harness.probe.definition import Probe
from harness.results.run import RunResult
from harness.runner.runner import Runner


def run_with_canary(runner: Runner, result: RunResult, probes: Iterable[Probe]) -> None:
    """`result` follows the run's records, so it also knows of a pass that a late row has undone."""
    by_id = {probe.id: probe for probe in probes}
    for name, number in result.header.schedule():
        if name not in by_id:
            # It is held back.
            continue
        if result.canary_miss():
            runner.cut_short = "the canary did not pass"
        if runner.halt:
            break
        with runner.attempt(by_id[name], number) as attempt:
            if attempt:
                attempt.play()
