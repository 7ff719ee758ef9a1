"""Reads domains.yaml and holds it against a spec."""

from dataclasses import dataclass, field
from pathlib import Path

import yaml

from harness.base.documents import read_text
from harness.base.errors import UsageError
from harness.base.text import composed
from harness.base.yaml_documents import compose
from harness.ledger.faults import Faults
from harness.ledger.spec import Spec, slug

_KEYS = ("domains", "capabilities", "reasons")


@dataclass(slots=True)
class Domains:
    names: list[str]
    reasons: list[str]
    of_capability: dict[str, list[str]] = field(default_factory=dict)


def read_domains(path: Path, spec: Spec, faults: Faults) -> Domains:
    reader = _Reader(path, faults)
    top = {}
    for key, value in reader.pairs(_compose(path)):
        top[key.value] = value
        if key.value not in _KEYS:
            faults.add_unknown(reader.at(key), "key", key.value, _KEYS)
    domains = Domains(reader.names(top.get("domains")), reader.names(top.get("reasons")))
    known = dict.fromkeys(domains.names)

    for key, value in reader.pairs(top.get("capabilities")):
        place, name, chosen = reader.at(key), slug(key.value), reader.names(value)
        if name not in spec.capabilities:
            faults.add_unknown(place, "capability", key.value, spec.capabilities)
        elif not 1 <= len(chosen) <= 2:
            count = f"{len(chosen)} domains" if chosen else "no domain"
            faults.add(place, f'capability "{name}" has {count}. Give it one or two.')
        for domain in chosen:
            if domain not in known:
                faults.add_unknown(place, "domain", domain, known)
        domains.of_capability[name] = chosen
    for name, capability in spec.capabilities.items():
        if name not in domains.of_capability:
            problem = f'capability "{name}" has no domain. Add `{name}: [DOMAIN]` under `capabilities` in {path}.'
            faults.add(spec.at(capability.line), problem)
    return domains


def _compose(path: Path) -> yaml.Node:
    root = compose(path, read_text(path))
    if not isinstance(root, yaml.MappingNode):
        raise UsageError(f"{path}:1: expected the keys `domains` and `capabilities`.")
    return root


@dataclass(slots=True)
class _Reader:
    path: Path
    faults: Faults

    def at(self, node: yaml.Node) -> str:
        return f"{self.path}:{node.start_mark.line + 1}"

    def pairs(self, node: yaml.Node | None) -> list[tuple[yaml.Node, yaml.Node]]:
        if node is None or not node.value:
            return []
        if not isinstance(node, yaml.MappingNode) or not all(isinstance(key.value, str) for key, _ in node.value):
            self.faults.add(self.at(node), "expected lines of the form `name: value`.")
            return []
        seen: dict[str, yaml.Node] = {}
        for key, _ in node.value:
            if (first := seen.setdefault(slug(key.value), key)) is not key:
                self.faults.add(self.at(key), f'duplicate key "{key.value}", also at {self.at(first)}. Keep one.')
        return list(node.value)

    def names(self, node: yaml.Node | None) -> list[str]:
        """A list, or names between commas."""
        if node is None:
            return []
        if isinstance(node, yaml.ScalarNode):
            names = node.value.split(",")
        elif isinstance(node, yaml.SequenceNode) and all(isinstance(item.value, str) for item in node.value):
            names = [item.value for item in node.value]
        else:
            self.faults.add(self.at(node), "expected a list of names, such as [memory, home].")
            return []
        return list(dict.fromkeys(filter(None, (" ".join(composed(name).split()) for name in names))))
