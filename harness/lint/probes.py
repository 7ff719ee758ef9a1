"""Faults in probe files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import UNSET, to_builtins

from harness.base.errors import UsageError
from harness.base.text import fold
from harness.journal.records import Shape
from harness.lint.findings import Fault, invalid, mixed_scripts
from harness.probe.definition import Answer, Probe, Rows, StoreExpectation, Turn, parse_probes
from harness.probe.placeholders import names_in
from harness.probe.validation import expects_write, vet_probe

_PLACEHOLDER = re.compile(r"\{\{[^{}]*\}\}")
# In `\bсвет` and `[a-zа-я]`, the Latin letters are syntax.
_REGEX_SYNTAX = re.compile(r"\\u\w{4}|\\.|\[[^\[\]]*\]")


def lint_probes(parts: Iterable[Any], path: Path, shape: Shape | None) -> Iterator[Fault]:
    ids: set[str] = set()
    # What is said, to the first probe that says it.
    scripts: dict[tuple[str, ...], str] = {}
    for probe in _each_probe(parts, path, shape):
        if isinstance(probe, Fault):
            yield probe
            continue
        place = f'probe "{probe.id}"'
        if probe.id in ids:
            yield invalid(path, f"{place}: another probe has this id. Rename one.")
        ids.add(probe.id)
        utterances: list[Turn | Answer] = [one for turn in probe.main_turns for one in (turn, *(turn.answers or ()))]
        if (script := tuple(fold(one.say) for one in utterances)) in scripts:
            yield Fault(str(path), "twin", f'{place}: says the same as probe "{scripts[script]}". Merge their checks.')
        scripts.setdefault(script, probe.id)
        yield from mixed_scripts(path, place, " ".join(_texts(to_builtins([probe.turns, probe.cleanup, probe.always]))))
        if probe.stores is not UNSET:
            yield from mixed_scripts(path, f"{place}, stores", " ".join(_texts(to_builtins(probe.stores))))
        if not _has_check(probe):
            problem = 'has no check, so it can never pass. Give a turn "reply", "fields" or "stores".'
            yield Fault(str(path), "no-check", f"{place}: {problem}")
        for store in _unmarked_writes(probe, shape):
            problem = (
                f"expects a write in {store}, and neither matches the row by {{{{nonce}}}} nor cleans up, "
                'so its row cannot be told from a real one. Add a "match" with {{nonce}}, or a "cleanup".'
            )
            yield Fault(str(path), "unmarked-write", f"{place}: {problem}")


def _each_probe(parts: Iterable[Any], path: Path, shape: Shape | None) -> Iterator[Probe | Fault]:
    """Each probe is read by itself, so that one fault does not hide the next. A fault outside them is raised."""
    before = count()
    for part in parts:
        data = {"probes": part} if isinstance(part, list) else part
        entries = data.get("probes") if isinstance(data, dict) else None
        parse_probes(data | {"probes": []} if isinstance(entries, list) else data, str(path))
        for entry in entries or ():
            try:
                [probe] = parse_probes(data | {"probes": [entry]}, str(path), next(before))
                vet_probe(probe, shape, str(path))
                yield probe
            except UsageError as fault:
                yield invalid(path, fault)


def _texts(value: Any, key: str = "") -> Iterator[str]:
    """What is said and what is expected, without the syntax around it."""
    if isinstance(value, str):
        text = _PLACEHOLDER.sub(" ", value)
        yield _REGEX_SYNTAX.sub(" ", text) if key == "regex" else text
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, key)
    elif isinstance(value, dict):
        for name, item in value.items():
            if not ("say" in value and name in ("note", "known")):
                yield from _texts(item, name)


def _has_check(probe: Probe) -> bool:
    return probe.stores is not UNSET or any(
        turn.reply is not UNSET or turn.fields or turn.stores is not UNSET or turn.max_ms for turn in probe.main_turns
    )


def _unmarked_writes(probe: Probe, shape: Shape | None) -> Iterator[str]:
    writes: defaultdict[str, list[StoreExpectation]] = defaultdict(list)
    for stores in (*(turn.stores for turn in probe.main_turns), probe.stores):
        for store, expected in () if stores is UNSET else stores.items():
            if expects_write(expected):
                writes[store].append(expected)
    for store, expectations in writes.items():
        # A command to a device can carry no nonce, and its record is not to be undone.
        is_act = shape.stores[store].acts if shape else probe.acts
        nets = [e.counts[0] - e.counts[1] if isinstance(e, Rows) else int(e) for e in expectations]
        takes_it_back = nets[0] > 0 and not sum(nets)
        if not (probe.cleanup or is_act or takes_it_back or any(map(_matches_nonce, expectations))):
            yield store


def _matches_nonce(expected: StoreExpectation) -> bool:
    columns = to_builtins(expected.match or {}).values() if isinstance(expected, Rows) else ()
    # A row that must lack the nonce is not marked by it.
    return any("nonce" in names_in(m | {"not": None} if isinstance(m, dict) else m) for m in columns)
