"""What `probes compare` does."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any

from harness.base.console import Console
from harness.base.errors import Exit, UsageError
from harness.base.text import as_json, as_text, clip, one_line, plural
from harness.journal.reading import Journal
from harness.results.compare import KINDS, Move, compare_runs
from harness.results.notices import headline, notices
from harness.results.run import RunResult, read_run
from harness.routing.moves import Comparison
from harness.routing.render import print_sections
from harness.routing.score import Score

_CONTEXT_CHARACTERS = 200
_NAMES_SHOWN = 5


def main(args: argparse.Namespace) -> int:
    old, new = Journal(args.old), Journal(args.new)
    if old.kind != new.kind:
        raise UsageError(
            f"{old.path} is {old.description} and {new.path} is {new.description}. Give two runs, or two evals."
        )
    if old.kind == "eval":
        return _compare_evals(old, new, as_data=args.json)
    results = read_run(old.require()), read_run(new)
    moves = compare_runs(*results)
    worse = any(move.worse for move in moves)
    sides = {"old": _side(results[0]), "new": _side(results[1])}
    if args.json:
        sys.stdout.writelines(_json_pieces({"worse": worse, "moved": bool(moves)} | sides, moves))
    else:
        console = Console()
        for name, side in sides.items():
            facts = "{journal}: {target}, {evidence} evidence, {started}. {result}: {totals}".format_map(side)
            console.line((name.upper(), "bold"), f" {one_line(facts)}")
        if new.started < old.started:
            console.line(("NEW started before OLD. Are they the right way round?", "yellow"))
        show_moves(moves, console, every_reply=args.replies)
    return Exit.FAILED if worse else Exit.OK


def _compare_evals(old: Journal, new: Journal, *, as_data: bool) -> int:
    comparison = Comparison(Score(old), Score(new))
    if as_data:
        print(as_json(comparison.as_data()))
    else:
        console = Console()
        print_sections(console, comparison.sections())
        console.line("\n", (comparison.summary(), "bold"))
    return comparison.exit_code()


def _side(result: RunResult) -> dict[str, Any]:
    overall = headline((outcome.state for outcome in result.outcomes()), notices(result))
    return {
        "journal": str(result.journal.path),
        "target": result.header.target,
        "evidence": result.header.evidence,
        "started": result.journal.started.isoformat(timespec="seconds"),
        "complete": result.is_closed,
        "result": overall.words,
        "totals": overall.totals,
    }


def _json_pieces(summary: dict[str, Any], moves: Sequence[Move]) -> Iterator[str]:
    """One object: the summary, and then a list for each kind of move."""

    yield as_json(summary).removesuffix("}")
    for kind in KINDS:
        yield f',"{kind}":['
        for number, move in enumerate(move for move in moves if move.kind == kind):
            yield "," * (number > 0) + as_json(_as_data(move))
        yield "]"
    yield "}\n"


def _as_data(move: Move) -> dict[str, Any]:
    return {name: value for name, value in move._asdict().items() if name not in ("kind", "is_rewording")}


def show_moves(moves: Sequence[Move], console: Console, *, every_reply: bool = False) -> None:
    def shown() -> Iterator[Move]:
        return (move for move in moves if every_reply or not move.is_rewording)

    def reworded() -> Iterator[str]:
        return (probe for probe, _ in groupby(move.id for move in moves if move.is_rewording and not every_reply))

    sizes = Counter(move.kind for move in shown())
    for kind, group in groupby(shown(), key=lambda move: move.kind):
        console.line()
        console.line((f"{kind.replace('_', ' ').capitalize()} ({sizes[kind]})", "bold"))
        for move in group:
            change, *more = _describe(move)
            name = move.id if move.turn is None else f"{move.id}, turn {move.turn}"
            line = f"{'!' if move.worse else ' '} {one_line(name + change)}"
            console.line((line, "red" if move.worse else "green" if kind == "fixed" else "plain"))
            for text in filter(None, more):
                console.line((f"    {one_line(clip(text, 600))}", "dim"))
    console.line()
    if probes := sum(1 for _ in reworded()):
        names = ", ".join(islice(reworded(), _NAMES_SHOWN)) + ", …" * (probes > _NAMES_SHOWN)
        console.line(one_line(f"Only reworded, in {plural(probes, 'probe')}: {names}"))
        console.line(("`probes compare OLD.jsonl NEW.jsonl --replies` shows the wordings.", "dim"))
    if worse := sum(move.worse for move in moves):
        console.line((f"Got worse: {plural(worse, 'change')}, marked with !", "red"))
    else:
        console.line(f"{plural(len(moves), 'change')}, and nothing got worse." if moves else "Nothing moved.")


def _describe(move: Move) -> list[str]:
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
