"""The lines that tell a reader how much of the spec is live."""

import io
from collections import Counter
from collections.abc import Mapping

from harness.base.console import Console
from harness.base.text import one_line
from harness.ledger.join import Ledger
from harness.ledger.verdicts import VERDICTS, Verdict


def counted(totals: Mapping[str, int]) -> str:
    return ", ".join(f"{totals[verdict]} {verdict}" for verdict in VERDICTS if totals[verdict] or verdict == "pass")


def declared_share(ledger: Ledger) -> str:
    """For the headline, so that a person's word is not read as a measurement."""
    declared = Counter(ledger.verdicts[name].verdict for name in ledger.declared)
    return f"Declared by hand, not measured: {declared.total()} ({counted(declared)})." if declared else ""


def score_summary(verdicts: Mapping[str, Verdict]) -> list[str]:
    reasons = Counter(f"{entry.verdict}, {entry.reason}" for entry in verdicts.values() if entry.reason)
    lines = [f"Criteria: {counted(Counter(entry.verdict for entry in verdicts.values()))}."]
    lines += [f"  {count} {reason}" for reason, count in sorted(reasons.items())]
    return lines + _failures(verdicts)


def ledger_summary(ledger: Ledger) -> list[str]:
    capabilities = ledger.spec.capabilities.values()
    groups = [*ledger.by_domain().items(), ("all", list(capabilities))]
    table = io.StringIO()
    rows = [[name, *map(str, ledger.totals(members).values())] for name, members in groups]
    Console(table).table([["domain", *VERDICTS], *rows], "<" + ">" * len(VERDICTS))

    sizes = f"Capabilities: {len(capabilities)}. Criteria: {len(ledger.verdicts)}"
    headline = f"{sizes} ({counted(ledger.totals(capabilities))}). {declared_share(ledger)}"
    lines = [headline.strip(), *table.getvalue().splitlines()]
    lines += _failures(ledger.verdicts)
    if unproven := ledger.unproven():
        lines.append("State says live, and not every criterion passes:")
        lines += [one_line(f"  {each.title} ({each.slug}): {counted(ledger.totals([each]))}") for each in unproven]
    if judged := [name for name, verdict in ledger.verdicts.items() if verdict.model_judged]:
        lines.append(one_line(f"Model-judged: {', '.join(judged)}"))
    if ledger.declared:
        lines.append(one_line(f"Declared by hand, not scored from a journal: {', '.join(ledger.declared)}"))
    return lines + ledger.spec.notes


def _failures(verdicts: Mapping[str, Verdict]) -> list[str]:
    failed = [(name, entry.detail or entry.reason) for name, entry in verdicts.items() if entry.verdict == "fail"]
    return [one_line(f"FAIL {name}" + (f": {why}" if why else "")) for name, why in failed]
