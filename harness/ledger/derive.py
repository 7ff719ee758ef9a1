"""Makes a probe file from a spec."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from harness.base.files import replace_file
from harness.base.text import one_line, plural
from harness.ledger.faults import Faults
from harness.ledger.outputs import SHAREABLE, as_json_file, existing_json, not_ours
from harness.ledger.spec import Criterion, read_spec, vet_links
from harness.probe.definition import Probe, short_hash

_QUOTE = re.compile(r'«([^«»]+)»|„([^„“”]+)[“”]|“([^“”]+)”|"([^"]+)"|`([^`]+)`')
_RUSSIAN = re.compile("[а-яё]", re.IGNORECASE)
_DRAFT_NOTE = "Nobody has vetted this sentence, so it counts as an act. Put a probe block with checks in the spec."


def derive(spec_path: Path, out: Path, other_files: Mapping[Path, list[Probe]]) -> list[str]:
    """Writes the file and returns a summary. A criterion that another file covers gets no draft."""
    faults = Faults()
    spec = read_spec(spec_path, faults)
    written = {probe.id: probe for criterion in spec.criteria.values() for probe in criterion.probes}
    taken = set(written)
    covered = {name for probe in written.values() for name in probe.criteria}
    for path, probes in other_files.items():
        for probe in probes:
            vet_links(spec, f'{path}: probe "{probe.id}"', probe.criteria, faults)
            if probe.id in written:
                faults.add(path, f'duplicate probe id "{probe.id}", also in {spec_path}. Rename one.')
            taken.add(probe.id)
            covered.update(probe.criteria)
    faults.refuse()

    uncovered = [criterion for name, criterion in spec.criteria.items() if name not in covered]
    drafts = {criterion.id: draft for criterion in uncovered if (draft := _draft(criterion)) and draft.id not in taken}
    old = existing_json(out, "derive")
    if old and old != _sealed(old.get("probes")):
        raise not_ours(out, "derive")
    document = _sealed(msgspec.to_builtins([*written.values(), *drafts.values()]))
    replace_file(out, as_json_file(document), mode=SHAREABLE)

    lines = [*spec.notes, f"{out}: {plural(len(written), 'probe')} and {plural(len(drafts), 'draft')}."]
    lines += [f"Criteria that no probe covers ({len(uncovered)} of {len(spec.criteria)}):"] * bool(uncovered)
    for criterion in uncovered:
        marks = " [clock]" * criterion.clock + " (draft only)" * (criterion.id in drafts)
        lines.append(one_line(f"  {criterion.id}{marks}: {criterion.text}"))
    return lines


def _draft(criterion: Criterion) -> Probe | None:
    """Says the first quotation only: a later one is usually the reply. Code counts when it is Russian."""
    quotes = [(found[0][0], found[found.lastindex or 0].strip()) for found in _QUOTE.finditer(criterion.text)]
    russian = [text for _, text in quotes if _RUSSIAN.search(text)]
    said = next(iter(russian or [text for mark, text in quotes if text and mark != "`"]), None)
    if said is None:
        return None
    return Probe(
        criterion.draft_id,
        [said.replace("{{", "{{{{")],
        title=criterion.text,
        criteria=[criterion.id],
        tags=["draft"],
        acts=True,
        note=_DRAFT_NOTE,
    )


def _sealed(probes: Any) -> dict[str, Any]:
    return {"note": f"Written by `probes derive`; edit the spec instead. Seal {short_hash(probes)}.", "probes": probes}
