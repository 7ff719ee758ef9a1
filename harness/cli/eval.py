"""What `probes eval` does."""

import argparse
import sys
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

from harness.base.console import Console
from harness.base.errors import Exit, Interrupted, UsageError
from harness.base.files import refuse_foreign, replace_file
from harness.base.text import as_json, unknown
from harness.cli.eval_arms import Arms
from harness.cli.shared import sandbox_notices
from harness.journal.reading import Journal
from harness.routing.bars import check_bars
from harness.routing.render import as_html, as_markdown, print_scores
from harness.routing.score import Score


def main(args: argparse.Namespace) -> int:
    console = Console(sys.stderr)
    if args.journal:
        if args.fixture or args.target or args.decisions or args.out or args.defect:
            raise UsageError(
                "--journal sends nothing, so it takes no FIXTURE, --target, --decisions, --out or --defect."
            )
        scores = [Score(Journal(path)) for path in args.journal]
        _vet(args, {name for score in scores for name in score.fields}, [])
        with sandbox_notices(console, on_sandbox=any(score.run.fixture.get("sandbox") for score in scores)):
            return _report(scores, args, console)
    if not args.fixture:
        raise UsageError("Give a FIXTURE to score, or --journal to show an earlier eval.")

    with ExitStack() as resources:
        arms = Arms(args, resources)
        _vet(args, {field for case in arms.fixture.cases for field in case.want}, arms.outs)
        resources.enter_context(sandbox_notices(console, on_sandbox=arms.on_sandbox))
        try:
            arms.run(console)
        except Interrupted:
            if arms.journals:
                _show([Score(Journal(path)) for path in arms.journals], args)
            raise
        return _report([Score(Journal(path)) for path in arms.journals], args, console)


def _vet(args: argparse.Namespace, fields: Collection[str], journals: list[Path | None]) -> None:
    for name, _ in args.min:
        if name != "full" and name not in fields:
            raise UsageError(f"--min: {unknown('labelled field', name, sorted(fields))}")
    refuse_foreign(*journals, args.markdown, args.html)


def _show(scores: list[Score], args: argparse.Namespace) -> None:
    if args.json:
        data = [score.as_data() for score in scores]
        print(as_json(data[0] if len(data) == 1 else {"arms": data}), flush=True)
    else:
        print_scores(Console(), scores)


def _report(scores: list[Score], args: argparse.Namespace, console: Console) -> Exit:
    _show(scores, args)
    bars = [(score.name, result) for score in scores for result in check_bars(score, dict(args.min))]
    if args.markdown:
        replace_file(args.markdown, as_markdown(scores))
    if args.html:
        replace_file(args.html, as_html(scores, bars))
    for name, (code, text) in bars:
        if code != Exit.OK:
            console.line((f"{name}: {text}", "red" if code == Exit.FAILED else "yellow"))
    return max(result.code for _, result in bars)
