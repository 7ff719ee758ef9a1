"""Show what moved between two journals, probe by probe. The exit code is 1 if anything got worse."""

import argparse
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.base.console import Console
from harness.base.errors import Exit, UsageError
from harness.base.text import as_json, as_text, clip, one_line, plural
from harness.journal.reading import Journal, read_journal

if TYPE_CHECKING:
    from harness.results.compare import Move

_CONTEXT_CHARACTERS = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD")
    parser.add_argument("new", type=Path, metavar="NEW")
    parser.add_argument("--json", action="store_true", help="print the changes as one JSON object")


def main(args: argparse.Namespace) -> int:
    from harness.results.compare import KINDS, compare_journals

    old, new = read_journal(args.old), read_journal(args.new)
    if old.run.kind != new.run.kind:
        routing, probes = (old, new) if old.run.kind == "eval" else (new, old)
        raise UsageError(f"{routing.path} is a routing eval and {probes.path} is a run of probes. Give two of a kind.")
    if old.run.kind == "eval":
        from harness.cli.compare_evals import compare_evals

        return compare_evals(old, new, as_data=args.json)
    moves = compare_journals(old, new)
    worse = any(move.worse for move in moves)
    sides = {"old": _side(old), "new": _side(new)}
    if args.json:
        groups = {kind: [_as_data(move) for move in moves if move.kind == kind] for kind in KINDS}
        print(as_json({"worse": worse, "moved": bool(moves)} | sides | groups))
    else:
        console = Console()
        for name, side in sides.items():
            facts = "{journal}: {target}, {evidence} evidence, {started}. {result}: {totals}".format_map(side)
            console.line((name.upper(), "bold"), f" {one_line(facts)}")
        if new.started < old.started:
            console.line(("NEW started before OLD. Are they the right way round?", "yellow"))
        show_moves(moves, console)
    return Exit.FAILED if worse else Exit.OK


def _side(journal: Journal) -> dict[str, Any]:
    from harness.results.run import notices, outcomes, verdict

    overall = verdict((outcome.state for outcome in outcomes(journal)), notices(journal))
    return {
        "journal": str(journal.path),
        "target": journal.run.target,
        "evidence": journal.run.evidence,
        "started": journal.started.isoformat(timespec="seconds"),
        "complete": journal.complete,
        "result": overall.words,
        "totals": overall.totals,
    }


def _as_data(move: "Move") -> dict[str, Any]:
    return {name: value for name, value in move._asdict().items() if name != "kind"}


def show_moves(moves: list["Move"], console: Console) -> None:
    for kind, in_group in groupby(moves, key=lambda move: move.kind):
        group = list(in_group)
        console.line()
        console.line((f"{kind.replace('_', ' ').capitalize()} ({len(group)})", "bold"))
        for move in group:
            change, *more = _describe(move)
            name = move.id if move.turn is None else f"{move.id}, turn {move.turn}"
            line = f"{'!' if move.worse else ' '} {one_line(name + change)}"
            console.line((line, "red" if move.worse else "green" if kind == "fixed" else "plain"))
            for text in filter(None, more):
                console.line((f"    {one_line(clip(text, 600))}", "dim"))
    console.line()
    if worse := sum(move.worse for move in moves):
        console.line((f"Got worse: {plural(worse, 'change')}, marked with !", "red"))
    else:
        console.line(f"{plural(len(moves), 'change')}, and nothing got worse." if moves else "Nothing moved.")


def _describe(move: "Move") -> list[str]:
    """What follows the name on its line, then any lines under it."""
    if move.kind == "definition_changed":
        return [""]
    if move.kind == "reply_changed":
        pairs = enumerate(zip(move.old, move.new, strict=False))
        alike = next((place for place, (one, other) in pairs if one != other), min(len(move.old), len(move.new)))
        start = max(0, alike - _CONTEXT_CHARACTERS)
        cut = "…" * (start > 0)
        return ["", f"- {cut}{move.old[start:]}", f"+ {cut}{move.new[start:]}"]
    if move.kind == "latency_changed":
        return [f": {move.old:,.0f} ms → {move.new:,.0f} ms"]
    if move.kind in ("added", "removed"):
        return [f": {move.new or f'was {move.old}'}", move.detail]
    old, new = ("none" if value is None else clip(as_text(value), 200) for value in (move.old, move.new))
    return [f": {old} → {new}", move.detail]
