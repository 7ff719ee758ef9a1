"""Many journals in one view: the latest result of each probe in full, and a digest of every run."""

from collections import Counter
from collections.abc import Iterable

from harness.base.errors import UsageError
from harness.base.shelves import Pile, ranked
from harness.journal.records import Evidence
from harness.results.history import Flakiness, History, Latest
from harness.results.notices import flaky_notice, headline
from harness.results.outcome import CHECKED, STATES
from harness.results.run import RunResult


class Overview:
    def __init__(self, runs: Iterable[RunResult]) -> None:
        """Oldest first. Give a generator, and only one is in memory at a time."""
        found: dict[tuple[str, Evidence], History] = {}
        for run in runs:
            found.setdefault((run.journal.target, run.journal.evidence), History()).add(run)
        if not found:
            raise UsageError("There is no journal of a run of probes to report on.")
        # By target and evidence, the live ones first.
        self.histories = dict(sorted(found.items(), key=lambda item: (item[0][1] != "live", item[0])))
        results = (result for history in self.histories.values() for result in history.current())
        # Worst first.
        self.results = ranked(Latest, results, lambda result: STATES.index(result.outcome.state))
        digests = (run for history in self.histories.values() for run in history.runs)
        # Newest first.
        self.runs = sorted(digests, key=lambda run: (run.journal.started, run.journal.written))[::-1]
        tally = Counter((result.run, result.outcome.state) for result in self.results)
        # How many of `results` are in each state, worst first.
        self.counts = Counter(state for _, state in tally.elements())
        current = {run for run, _ in tally} | {history.runs[-1] for history in found.values()}
        # The runs that `results` come from, and the last of each history.
        self.current = [run for run in self.runs if run in current]
        noticed = [notice for run in self.current for notice in run.notices]
        suspects = self.results if any(history.flaky for history in found.values()) else ()
        self.flaky_passes = Pile(Latest, filter(self.is_flaky_pass, suspects))
        self.flaky_notice = flaky_notice(
            f"{one.outcome.id}: {flaky.rate} on this build of {one.run.journal.target}"
            for one in self.flaky_passes
            if (flaky := self.flaky(one))
        )
        self.headline = headline(self.counts.elements(), noticed + [self.flaky_notice] * bool(self.flaky_passes))
        levels = {evidence for _, evidence in found}
        self.evidence = "mixed" if len(levels) > 1 else levels.pop()
        self.targets = ", ".join(
            f"{name} ({level})" if self.evidence == "mixed" else name for name, level in self.histories
        )

    def flaky(self, result: Latest) -> Flakiness | None:
        """Over its runs, whatever the latest one says."""
        history = self.histories[result.run.journal.target, result.run.journal.evidence]
        return history.flaky.get(result.outcome.id) if result.outcome.state in CHECKED else None

    def is_flaky_pass(self, result: Latest) -> bool:
        return result.outcome.state == "pass" and self.flaky(result) is not None
