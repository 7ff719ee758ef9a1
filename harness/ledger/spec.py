"""Reads a spec: its capabilities, their criteria, and the probes written under those."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from harness.base.documents import parse_json, read_text
from harness.base.errors import UsageError
from harness.base.text import composed, fold, words
from harness.ledger.faults import Faults
from harness.ledger.markdown import Block, blocks, state_in
from harness.probe.definition import Probe, parse_probes, short_hash
from harness.probe.validation import vet_probe

_ID = re.compile(r"(?<!`)\{ ?# ?([^\s{}]+) ?\}")
_BROKEN_ID = re.compile(r"(?<!`)\{ ?#")
_CLOCK = re.compile(r"`?\[clock\]`?", re.IGNORECASE)
_CHECK_BOX = re.compile(r"^\[[ xXхХ✓]?\] ?")


@dataclass(slots=True)
class Criterion:
    id: str
    text: str
    line: int
    clock: bool
    probes: list[Probe] = field(default_factory=list)

    @property
    def draft_id(self) -> str:
        return f"{self.id}-draft"

    @property
    def text_hash(self) -> str:
        return short_hash(fold(self.text))

    @property
    def probes_hash(self) -> str:
        return short_hash({probe.id: probe.definition_hash() for probe in self.probes})


@dataclass(slots=True)
class Capability:
    slug: str
    title: str
    line: int
    state: str = ""
    criteria: list[Criterion] = field(default_factory=list)

    @property
    def claims_live(self) -> bool:
        return words(self.state)[:1] in (("live",), ("работает",))


@dataclass(slots=True)
class Spec:
    path: Path
    capabilities: dict[str, Capability] = field(default_factory=dict)
    criteria: dict[str, Criterion] = field(default_factory=dict)
    # What stood near criteria and was not counted as one.
    notes: list[str] = field(default_factory=list)

    def at(self, line: int) -> str:
        return f"{self.path}:{line}"


def slug(title: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", composed(title).lower()))


def read_spec(path: Path, faults: Faults) -> Spec:
    spec = Spec(path)
    sections: list[list[Block]] = [[Block("section", 0, "")]]
    for block in blocks(read_text(path)):
        if block.kind == "fault":
            faults.add(spec.at(block.line), block.text)
        elif block.kind in ("section", "capability"):
            sections.append([block])
        else:
            sections[-1].append(block)
    for heading, *body in sections:
        if heading.kind == "capability":
            _add_capability(spec, heading, body, faults)
        else:
            _vet_outside(spec, body, faults)
    if not spec.capabilities:
        faults.add(path, "has no capability. Each is a level-3 heading, such as `### Reminders`.")
        faults.refuse()
    _link_probes(spec, faults)
    return spec


def _vet_outside(spec: Spec, body: list[Block], faults: Faults) -> None:
    for block in body:
        place = spec.at(block.line)
        if block.kind == "dod" or (block.kind == "item" and _ID.search(block.text)):
            faults.add(place, "criteria outside a capability. Put a level-3 heading (###) above them.")
            return
        if state_in(block) is not None and not spec.capabilities:
            # Many a document opens with its own `Status: draft`.
            spec.notes.append(f"{place}: not counted: a State line above the first capability.")
        elif state_in(block) is not None:
            faults.add(place, "a State line outside a capability. Put a level-3 heading (###) above it, or reword it.")
        elif block.kind == "probe":
            spec.notes.append(f"{place}: not counted: a probe block outside a capability.")
        elif block.kind == "item" and spec.capabilities:
            spec.notes.append(f"{place}: not counted: a list item outside a capability.")


def _add_capability(spec: Spec, heading: Block, body: list[Block], faults: Faults) -> None:
    title = _ID.sub("", heading.text).strip()
    named = _ID.search(heading.text)
    capability = Capability(slug(named[1] if named else title), title, heading.line)
    place = spec.at(heading.line)
    if not capability.slug:
        faults.add(place, "this capability has no name.")
    elif (first := spec.capabilities.setdefault(capability.slug, capability)) is not capability:
        faults.add(place, f'capability "{capability.slug}" is also on line {first.line}. Rename one.')

    states, items = _states_and_items(spec, body, faults)
    capability.state = states[0].text if states else ""
    for extra in states[1:]:
        faults.add(spec.at(extra.line), f'a second State line in "{title}". A new capability needs a ### heading.')
    for item in items:
        if criterion := _criterion(spec, capability, item, faults):
            capability.criteria.append(criterion)
            if (twin := spec.criteria.setdefault(criterion.id, criterion)) is not criterion:
                problem = f'criterion id collision: "{criterion.id}" is also on line {twin.line}.'
                faults.add(spec.at(criterion.line), f"{problem} Give one of them another {{#id}}.")
    if not capability.criteria:
        faults.add(place, f'capability "{title}" has no criteria. List them under a `DoD:` line.')


def _states_and_items(spec: Spec, body: list[Block], faults: Faults) -> tuple[list[Block], list[list[Block]]]:
    """The State lines, and the blocks of each criterion. A sub-item is its parent's, unless marked as a criterion."""
    states: list[Block] = []
    items: list[list[Block]] = []
    parents: list[list[Block]] = []
    listing = begun = False
    # The depth that the list of criteria hangs from: that of a bulleted `- DoD:`, when they are nested under it.
    floor = 0
    for block in body:
        is_probe, is_item = block.kind == "probe", block.kind == "item"
        if block.kind == "dod":
            listing, begun, floor, parents = True, False, block.depth, []
        # An unindented probe block is outside the list for Markdown, and under the last item for a reader.
        while parents and parents[-1][0].depth > block.depth - is_item and not (is_probe and block.depth <= floor):
            parents.pop()
        if is_item and block.depth <= floor:
            listing, floor = listing and not begun, 0
        if listing and is_item and (not parents or _is_marked(block.text)):
            items.append([block])
            parents.append(items[-1])
            begun = True
            continue
        if parents:
            parents[-1].append(block)
            continue
        if (state := state_in(block)) is not None and not _ID.search(state):
            states.append(block._replace(text=state))
        elif is_probe or (block.kind != "subheading" and _ID.search(block.text)):
            what = "a probe block" if is_probe else "a criterion id"
            faults.add(spec.at(block.line), f"{what} outside any criterion. Move it into the list under `DoD:`.")
        elif block.text and (is_item or (listing and block.kind != "subheading" and not block.text.endswith(":"))):
            spec.notes.append(f"{spec.at(block.line)}: not counted: it is not an item of the list under `DoD:`.")
        listing = listing and not begun
    return states, items


def _is_marked(text: str) -> bool:
    return any(mark.search(text) for mark in (_ID, _CLOCK, _CHECK_BOX))


def _criterion(spec: Spec, capability: Capability, item: list[Block], faults: Faults) -> Criterion | None:
    line = item[0].line
    marked = _CHECK_BOX.sub("", " ".join(block.text for block in item if block.kind != "probe"))
    ids = _ID.findall(marked)
    text = " ".join(_CLOCK.sub("", _ID.sub("", marked)).split())
    if len(ids) > 1:
        faults.add(spec.at(line), f"one item has several ids: {', '.join(ids)}. Start each criterion with a bullet.")
    if _BROKEN_ID.search(text):
        faults.add(spec.at(line), "a broken id. Write it as {#one-word}.")
    if not text:
        if marked or len(item) > 1:
            faults.add(spec.at(line), "this criterion has no text. Say what must hold.")
        return None
    criterion = Criterion("", text, line, bool(_CLOCK.search(marked)))
    criterion.id = ids[0] if ids else f"{capability.slug}-{criterion.text_hash[:6]}"
    for block in item:
        if block.kind == "probe":
            with faults.caught():
                criterion.probes.append(_probe(block.text, criterion, f"{spec.at(block.line)}: probe block"))
    return criterion


def _probe(text: str, criterion: Criterion, source: str) -> Probe:
    data = parse_json(text, source)
    if not isinstance(data, dict):
        raise UsageError(f'{source}: must hold one probe, such as {{"turns": [...]}}.')
    number = len(criterion.probes) + 1
    [probe] = parse_probes([{"id": criterion.id + f"-{number}" * (number > 1)} | data], source)
    vet_probe(probe, None, source)
    probe.title = probe.title or criterion.text
    probe.criteria = list(dict.fromkeys([criterion.id, *probe.criteria]))
    return probe


def _link_probes(spec: Spec, faults: Faults) -> None:
    """A block that names further criteria becomes a probe of theirs too."""
    lines: dict[str, int] = {}
    for criterion, probe in [(owner, probe) for owner in spec.criteria.values() for probe in owner.probes]:
        place = spec.at(criterion.line)
        if probe.id in lines:
            faults.add(place, f'duplicate probe id "{probe.id}", also under line {lines[probe.id]}. Rename one.')
        lines[probe.id] = criterion.line
        vet_links(spec, f'{place}: probe "{probe.id}"', probe.criteria, faults)
        for name in spec.criteria.keys() & probe.criteria[1:]:
            spec.criteria[name].probes.append(probe)


def vet_links(spec: Spec, place: str, criteria: Iterable[str], faults: Faults, advice: str = "") -> None:
    for name in criteria:
        if name not in spec.criteria:
            faults.add_unknown(place, "criterion", name, spec.criteria, advice)
