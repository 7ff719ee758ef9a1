"""verdicts.json: its entries, and the rules that each must keep."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec

from harness.base.documents import convert, parse_json, read_text
from harness.base.errors import UsageError
from harness.ledger.faults import Faults
from harness.ledger.outputs import existing_json, not_ours
from harness.ledger.spec import Criterion, Spec
from harness.probe.definition import short_hash

REASONS = {
    "pass": (),
    "fail": ("check-failed", "flaky"),
    "blocked": ("precondition", "error", "contaminated"),
    "simulated": (),
    "untested": ("no-probe", "not-run", "unchecked", "no-readback", "not-live", "stale"),
}
VERDICTS = tuple(REASONS)
_EVIDENCE_NEEDED = {"pass": "live", "fail": "live", "simulated": "simulated"}
_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}]')


class Citation(msgspec.Struct):
    """Where the conversation of one probe is."""

    probe: str
    status: str
    journal: str
    id: str
    attempt: int


class Verdict(msgspec.Struct, omit_defaults=True):
    """Only the first three fields are needed in an entry that a person writes."""

    verdict: str
    evidence: str | None
    reason: str | None
    detail: str = ""
    probes: list[str] = []
    target: str = ""
    journal: str = ""
    date: str = ""
    build: Any = None
    # The deciding probe comes first. A flaky probe's pass is followed by its last failure.
    runs: list[Citation] = []
    # A check of one of those runs rests on a model's opinion.
    model_judged: bool = False
    # How its probes did on a scripted stack.
    implementation: str = ""
    text_hash: str = ""
    probes_hash: str = ""
    # The start of the newest run that was ever scored for it, and of the last one before its text changed.
    scored_to: str = ""
    reworded_after: str = ""
    seal: str = ""

    def own_seal(self) -> str:
        return short_hash(msgspec.structs.replace(self, seal=""))

    @property
    def scored(self) -> bool:
        """`probes score` wrote it, and nobody has edited it since."""
        return self.seal == self.own_seal()


def scored_before(path: Path) -> dict[str, Verdict]:
    """The file that `score` is about to replace. Refuses one that holds anything of a person's."""
    data = existing_json(path, "score")
    try:
        verdicts = msgspec.convert(data or {}, dict[str, Verdict])
    except msgspec.ValidationError:
        raise not_ours(path, "score") from None
    if (data and msgspec.to_builtins(verdicts) != data) or not all(verdict.scored for verdict in verdicts.values()):
        raise not_ours(path, "score")
    return verdicts


def read_verdicts(path: Path, spec: Spec, more_reasons: Collection[str], faults: Faults) -> dict[str, Verdict]:
    text = read_text(path)
    data = parse_json(text, str(path))
    if not isinstance(data, dict):
        raise UsageError(f'{path}:1: expected an object that maps each criterion id to {{"verdict": ...}}.')
    verdicts = {}
    for (name, entry), line in zip(data.items(), _key_lines(text), strict=True):
        place = f"{path}:{line}"
        if name not in spec.criteria:
            faults.add_unknown(place, "criterion", name, spec.criteria, "If the spec changed, run `probes score`.")
        place += f': "{name}"'
        with faults.caught():
            filled = {"evidence": None, "reason": None} | entry if isinstance(entry, dict) else entry
            verdicts[name] = convert(filled, Verdict, place)
            _vet(verdicts[name], spec.criteria.get(name), more_reasons, place, faults)
    return verdicts


def _vet(entry: Verdict, criterion: Criterion | None, more: Collection[str], place: str, faults: Faults) -> None:
    if entry.verdict not in REASONS:
        faults.add_unknown(place, "verdict", entry.verdict, VERDICTS)
        return
    reasons = REASONS[entry.verdict]
    if entry.reason and not reasons:
        faults.add(place, f'`{entry.verdict}` takes no reason, and has "{entry.reason}". Remove it.')
    elif entry.reason and entry.reason not in (*reasons, *more):
        advice = "More can be listed under `reasons` in the domains file."
        faults.add_unknown(place, f"`{entry.verdict}` reason", entry.reason, [*reasons, *more], advice)
    needed = _EVIDENCE_NEEDED.get(entry.verdict)
    if needed and entry.evidence != needed:
        problem = f"`{entry.verdict}` needs {needed} evidence, and has {entry.evidence or 'none'}."
        faults.add(place, f"{problem} Without it the verdict is `untested`.")
    if entry.verdict == "simulated" and criterion and not criterion.clock:
        faults.add(place, "`simulated` is only for a [clock] criterion. Probe this one live.")


def _key_lines(text: str) -> list[int]:
    """The line of each top-level key of a valid JSON object."""
    lines = []
    depth, line, position = 0, 1, 0
    for token in _JSON_TOKEN.finditer(text):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 1 and token[2]:
            line += text.count("\n", position, token.start())
            position = token.start()
            lines.append(line)
    return lines
