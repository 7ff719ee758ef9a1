"""Joins a spec, its domains and its verdicts into the ledger."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from msgspec import to_builtins
from msgspec.structs import replace

from harness.base.files import MARK
from harness.ledger.domains import Domains, read_domains
from harness.ledger.faults import Faults
from harness.ledger.spec import Capability, Criterion, Spec, read_spec
from harness.ledger.verdicts import VERDICTS, Verdict

_SHOWN = (
    "reason",
    "evidence",
    "detail",
    "implementation",
    "probes",
    "target",
    "journal",
    "date",
    "build",
    "model_judged",
)


def read_promises(spec_path: Path, domains_path: Path, faults: Faults) -> tuple[Spec, Domains]:
    spec = read_spec(spec_path, faults)
    for capability in spec.capabilities.values():
        if not capability.state:
            problem = f'capability "{capability.title}" has no State line. Add one, such as `State: planned`.'
            faults.add(spec.at(capability.line), problem)
    domains = Domains([], [])
    with faults.caught():
        domains = read_domains(domains_path, spec, faults)
    return spec, domains


@dataclass(slots=True)
class Ledger:
    spec: Spec
    domains: Domains
    verdicts: dict[str, Verdict]
    # Criteria whose verdict a person wrote or edited.
    declared: list[str]

    @classmethod
    def of(cls, spec: Spec, domains: Domains, verdicts: dict[str, Verdict]) -> "Ledger":
        current = {name: _current(criterion, verdicts.get(name)) for name, criterion in spec.criteria.items()}
        return cls(spec, domains, current, [name for name in current if name in verdicts and not verdicts[name].scored])

    def by_domain(self) -> dict[str, list[Capability]]:
        grouped: dict[str, list[Capability]] = {name: [] for name in self.domains.names}
        for slug, capability in self.spec.capabilities.items():
            for name in self.domains.of_capability[slug]:
                grouped[name].append(capability)
        return grouped

    def totals(self, capabilities: Iterable[Capability]) -> dict[str, int]:
        counts = Counter(self.verdicts[criterion.id].verdict for each in capabilities for criterion in each.criteria)
        return {verdict: counts[verdict] for verdict in VERDICTS}

    def unproven(self) -> list[Capability]:
        """Those whose State says live while their criteria do not all pass."""
        claimed = (capability for capability in self.spec.capabilities.values() if capability.claims_live)
        return [capability for capability in claimed if self.totals([capability])["pass"] < len(capability.criteria)]

    def as_yaml(self) -> str:
        declared = set(self.declared)
        document = {
            "totals": self.totals(self.spec.capabilities.values()),
            "domains": {name: self.totals(capabilities) for name, capabilities in self.by_domain().items()},
            "claimed_live_unproven": [capability.slug for capability in self.unproven()],
            "capabilities": [
                {
                    "id": slug,
                    "title": capability.title,
                    "state": capability.state,
                    "domains": self.domains.of_capability[slug],
                    "criteria": [self._row(criterion, criterion.id in declared) for criterion in capability.criteria],
                }
                for slug, capability in self.spec.capabilities.items()
            ],
        }
        body = yaml.dump(document, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=1_000_000)
        return f"# {MARK}\n# Edit the spec, the domains or the verdicts instead.\n{body}"

    def _row(self, criterion: Criterion, declared: bool) -> dict[str, Any]:
        verdict = self.verdicts[criterion.id]
        row = {"id": criterion.id, "text": criterion.text, "clock": criterion.clock, "verdict": verdict.verdict}
        row |= {name: to_builtins(getattr(verdict, name), order="sorted") for name in _SHOWN} | {"declared": declared}
        return {name: value for name, value in row.items() if value}


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        """Equal inputs give equal bytes, whether or not two verdicts share one object."""
        return True


def _current(criterion: Criterion, verdict: Verdict | None) -> Verdict:
    if verdict is None:
        return Verdict("untested", "none", "not-run", "it has not been scored")
    if verdict.text_hash not in ("", criterion.text_hash) and verdict.reason != "no-probe":
        return replace(verdict, verdict="untested", reason="stale", detail="its text changed after it was scored")
    if verdict.probes_hash not in ("", criterion.probes_hash):
        return replace(verdict, verdict="untested", reason="stale", detail="its probe changed after it was scored")
    return verdict
