"""Gives each criterion its verdict."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import UsageError
from harness.journal.reading import moment
from harness.journal.records import ProbeEntry
from harness.ledger.catalog import Catalog
from harness.ledger.evidence import Gathered
from harness.ledger.faults import Faults
from harness.ledger.spec import Criterion, Spec, vet_links
from harness.ledger.verdicts import REASONS, Citation, Verdict, scored_before
from harness.probe.definition import Probe
from harness.results.builds import differs, known_parts
from harness.results.history import History, Latest
from harness.results.outcome import Outcome, State

_VERDICT_OF = {reason: verdict for verdict, reasons in REASONS.items() for reason in reasons} | {"pass": "pass"}
_FAILURES = ("check-failed", "flaky")
# Each result as a verdict's reason, and in words. They quote no reply: verdicts are shared more widely than journals.
_REASONS: dict[State, tuple[str, str]] = {
    "fail": ("check-failed", "failed"),
    "known": ("check-failed", "failed"),
    "flaky": ("flaky", ""),
    "contaminated": ("contaminated", "was contaminated by an earlier conversation"),
    "error": ("error", "could not be measured"),
    "blocked": ("precondition", "was blocked: a check that it requires did not hold"),
    "unreached": ("not-run", "was not reached before the run stopped"),
    "skipped": ("not-run", "was skipped without --allow-acts"),
    "unchecked": ("unchecked", "has no checks"),
    "pass": ("pass", "passed"),
}
# Which of a criterion's probes speaks for it.
_WORST_FIRST = (*_FAILURES, "contaminated", "error", "precondition", "stale", "not-run", "unchecked", "pass")


class _Testimony(NamedTuple):
    """What one probe says about one criterion."""

    reason: str
    probe: str
    detail: str
    result: Latest | None = None
    # What shows a probe to be flaky, where `result` holds no failure.
    earlier_failure: Latest | None = None


def score(
    spec: Spec,
    evidence: Gathered,
    out: Path,
    files: Mapping[Path, list[Probe]] | None = None,
    *,
    forgive_old_links: bool = False,
) -> dict[str, Verdict]:
    """The verdicts that are to replace `out`. With `files`, those are today's probes, whatever the journals list."""
    catalog = _catalog_of(files) if files else evidence.catalog
    faults = Faults()
    advice = "" if files else "If the probe has changed since, name today's files with --probes."
    old_links = Faults()
    for listing in catalog.listings():
        blamed = old_links if forgive_old_links and listing.source != evidence.newest else faults
        vet_links(spec, f'{listing.source}: probe "{listing.entry.id}"', listing.entry.criteria, blamed, advice)
    faults.refuse()
    evidence.notes += [f"Not counted: {fault.removesuffix(advice).strip()}" for fault in old_links.found]

    before = scored_before(out)
    linked = catalog.by_criterion()
    verdicts = {}
    for name, criterion in spec.criteria.items():
        probes = linked.get(name, {})
        if criterion.probes:
            # The block has taken the draft's place, though old journals still list it.
            probes.pop(criterion.draft_id, None)
        probes |= {probe.id: {probe.definition_hash()} for probe in criterion.probes}
        verdicts[name] = _Scorer(criterion, probes, evidence, out.resolve().parent).verdict(before.get(name))
    return verdicts


def refuse_older(evidence: Gathered, out: Path) -> None:
    """A live verdict in `out` gives way only to its own run or to a newer live one."""
    live = [entry for entry in scored_before(out).values() if entry.evidence == "live"]
    newest = max(evidence.live_runs, default=None)
    for entry in sorted(live, key=lambda entry: entry.date, reverse=True):
        # A newer run of other probes must not bring back an older result of the deciding one.
        result = evidence.histories["live"].latest.get(entry.runs[0].probe) if entry.runs else None
        given, recorded = result.run.journal.started if result else newest, moment(entry.date)
        if recorded not in evidence.live_runs and (given is None or given < recorded):
            journal = os.path.relpath(out.resolve().parent / entry.journal)
            raise UsageError(
                f"{out}: holds verdicts from the live run {journal} ({entry.target}, {recorded:%Y-%m-%d %H:%M} UTC), "
                f"and these journals would replace them with {'older results' if given else 'no live evidence'}. "
                "Give that journal too, or use another --out."
            )


def _catalog_of(files: Mapping[Path, list[Probe]]) -> Catalog:
    catalog = Catalog()
    for path, probes in files.items():
        catalog.see(
            [ProbeEntry(probe.id, probe.criteria, probe.definition_hash()) for probe in probes], path, live=True
        )
    return catalog


@dataclass(slots=True)
class _Scorer:
    criterion: Criterion
    # Each probe, with the hashes of the definitions that may be today's.
    probes: dict[str, set[str]]
    evidence: Gathered
    folder: Path
    reworded_after: str = ""

    def verdict(self, before: Verdict | None) -> Verdict:
        if before:
            reworded = before.text_hash != self.criterion.text_hash
            self.reworded_after = before.scored_to if reworded else before.reworded_after
        findings = {kind: self._findings(self.evidence.histories[kind]) for kind in ("live", "simulated", "scripted")}
        ran = {kind: found for kind, found in findings.items() if any(_was_run(finding) for finding in found)}
        verdict = self._decide(ran, findings)

        dates = [_date(finding.result) for found in ran.values() for finding in found if finding.result]
        verdict.scored_to = max([*dates, before.scored_to if before else ""])
        verdict.reworded_after = self.reworded_after
        verdict.probes = sorted(self.probes)
        if "scripted" in ran:
            verdict.implementation = _VERDICT_OF[ran["scripted"][0].reason]
        verdict.text_hash, verdict.probes_hash = self.criterion.text_hash, self.criterion.probes_hash
        verdict.seal = verdict.own_seal()
        return verdict

    def _decide(self, ran: dict[str, list[_Testimony]], findings: dict[str, list[_Testimony]]) -> Verdict:
        if not self.probes:
            return Verdict("untested", "none", "no-probe", "no probe names it")
        if not ran:
            first = next((found[0] for found in findings.values() if found[0].result), findings["live"][0])
            return Verdict("untested", "none", "not-run", f"{first.probe} {first.detail}")
        kind, found = next(iter(ran.items()))
        reason, detail = found[0].reason, f"{found[0].probe} {found[0].detail}"
        if reason == "pass" and kind == "live":
            if any(finding.result and finding.result.outcome.worst.reads_stores for finding in found):
                return self._entry("pass", None, "", kind, found)
            reason, detail = "no-readback", "its probes passed, and none of them checked the stores"
        elif kind != "live" and reason in ("pass", *_FAILURES):
            reason, detail = "not-live", f"{detail}, on {kind} evidence"

        simulated = ran.get("simulated")
        live_is_silent = kind != "live" or _VERDICT_OF[reason] == "untested"
        if self.criterion.clock and live_is_silent and simulated and simulated[0].reason == "pass":
            return self._entry("simulated", None, "", "simulated", simulated)
        return self._entry(_VERDICT_OF[reason], reason, detail, kind, found)

    def _findings(self, history: History) -> list[_Testimony]:
        found = (self._finding(probe, history) for probe in self.probes)
        return sorted(found, key=lambda finding: (_WORST_FIRST.index(finding.reason), finding.probe))

    def _finding(self, probe: str, history: History) -> _Testimony:
        result = history.latest.get(probe)
        if result is None:
            return _Testimony("not-run", probe, "was left out of the run")
        current, (reason, detail) = self.probes[probe], _reason(result.outcome)
        flaky = history.flaky.get(probe)
        if flaky and result.outcome.state in ("pass", "fail"):
            reason, detail = "flaky", f"{detail} in its last run, and {flaky.rate} on this build"
        failure = flaky.last_failure if flaky and reason == "flaky" and not result.outcome.failures else None
        # Where it is in doubt which definition is today's, a failure stands and a pass does not.
        edited = result.entry.hash not in current or (len(current) > 1 and reason == "pass")
        if reason == "not-run":
            stale = ""
        elif differs(result.run.build, history.build):
            stale = "last ran on an older build"
        elif edited:
            stale = "was edited after its last run"
        elif self.reworded_after and result.run.journal.started <= moment(self.reworded_after):
            stale = "last ran before the criterion's text changed"
        elif self.criterion.id not in result.entry.criteria:
            stale = "did not name this criterion when it last ran"
        else:
            stale = ""
        return _Testimony("stale" if stale else reason, probe, stale or detail, result, None if stale else failure)

    def _entry(self, verdict: str, reason: str | None, detail: str, kind: str, found: list[_Testimony]) -> Verdict:
        results = [finding.result for finding in found if finding.result]
        run = results[0].run
        runs = [
            Citation(
                result.entry.id, one.verdict.status, self._located(result), result.run.journal.id, one.verdict.attempt
            )
            for finding in found
            for result in filter(None, (finding.result, finding.earlier_failure))
            for one in islice(result.outcome.worst_first(), 1)
        ]
        return Verdict(
            verdict,
            kind,
            reason,
            detail,
            target=run.journal.target,
            journal=self._located(results[0]),
            date=_date(results[0]),
            build=known_parts(run.about) or "unknown",
            runs=runs,
            model_judged=any(result.outcome.model_judged for result in results),
        )

    def _located(self, result: Latest) -> str:
        """Relative to the verdicts, so that the two can move together."""
        return os.path.relpath(result.run.journal.path.resolve(), self.folder)


def _reason(outcome: Outcome) -> tuple[str, str]:
    reason, detail = _REASONS[outcome.state]
    if outcome.only_on_rerun:
        detail = outcome.reason
    elif outcome.state == "flaky":
        detail = f"passed {outcome.passes} of {len(outcome.attempts)} repeats"
    elif outcome.state == "unreached" and outcome.attempts:
        detail = f"finished only {len(outcome.attempts)} of {outcome.planned} repeats"
    elif reason == "check-failed":
        names = ", ".join(dict.fromkeys(check.name for check in outcome.worst.failed))
        detail += f": {names}" * bool(names)
    return reason, detail + " (known)" * (outcome.state == "known")


def _was_run(finding: _Testimony) -> bool:
    return finding.result is not None and any(one.state != "skipped" for one in finding.result.outcome.attempts)


def _date(result: Latest) -> str:
    """In UTC and of one width, so that dates compare as text."""
    return result.run.journal.started.isoformat(timespec="microseconds")
