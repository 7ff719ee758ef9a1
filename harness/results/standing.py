"""Whether a probe is flaky, judged over its runs. The ledger and nightly alerts share the rule."""

from dataclasses import dataclass, replace

from harness.results.builds import Build, differs, is_known
from harness.results.outcome import Outcome, State

# What ends flakiness, each in a row.
PASSING_RUNS = 7
FAILED_ATTEMPTS = 5


@dataclass(frozen=True, slots=True)
class Standing:
    """Of one definition of a probe, on one build."""

    state: State
    hash: str
    build: Build
    # How often a passing run has followed a failing one, since it last settled.
    recoveries: int = 0
    passing_runs: int = 0
    failed_attempts: int = 0

    @property
    def is_settled(self) -> bool:
        """No earlier run has a bearing on what the next one will mean."""
        return self.state != "flaky" and not self.recoveries


def standing_after(old: Standing | None, outcome: Outcome, hash: str, build: Build) -> Standing:
    """`outcome` is a pass or a failure of some kind."""
    if old is None or old.hash != hash or differs(old.build, build) or "known" in (old.state, outcome.state):
        old = Standing(outcome.state, hash, build)
    passing_runs = old.passing_runs + 1 if outcome.state == "pass" else 0
    failed_attempts = old.failed_attempts + outcome.failures if outcome.state == "fail" else 0
    new = Standing(outcome.state, hash, old.build | build, 0, passing_runs, failed_attempts)
    if passing_runs >= PASSING_RUNS or failed_attempts >= FAILED_ATTEMPTS:
        return new
    recoveries = old.recoveries + bool(passing_runs and old.failed_attempts)
    # With no build to go by, the first recovery may well be a repair.
    has_flipped = old.state == "flaky" or recoveries >= (1 if is_known(new.build) else 2)
    return replace(new, state="flaky" if has_flipped else new.state, recoveries=recoveries)
