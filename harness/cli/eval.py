"""Score the assistant's router on a fixture: a file of labelled cases.

Each case goes to the target's [route] call, never to its chat. Repeat
--target, --decisions or --journal to compare several routers in one table.

examples:
  probes eval routing.json --target sandbox --min 75%
  probes eval --journal out/eval.jsonl --html eval.html

exit codes:
  0  every score met its bar
  1  a score is under its bar; without --min, one failed case is enough
  2  bad usage or a bad file; nothing was sent
  3  a case could not be measured, or nothing was checked
"""

import argparse
import sys
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base import limits
from harness.base.console import Console
from harness.base.errors import Exit, Interrupted, UsageError
from harness.base.files import refuse_foreign, replace_file
from harness.base.text import as_json, unknown
from harness.cli import options
from harness.sandbox.options import add_defects

if TYPE_CHECKING:
    from collections.abc import Collection

    from harness.routing.score import Score


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "fixture",
        nargs="?",
        metavar="FIXTURE",
        help="a .json, .jsonl, .csv or .tsv file of cases, looked for as given, then in ./probes/",
    )
    parser.add_argument(
        "-t",
        "--target",
        action="append",
        default=[],
        metavar="NAME_OR_PATH",
        help="a target with a [route] call (default: $PROBES_TARGET, else ./probes.toml, else the sandbox)",
    )
    for option, text in (
        ("--decisions", "score decisions that were recorded elsewhere, one JSON object a line"),
        ("--journal", "in place of FIXTURE: show an earlier eval again, sending nothing"),
    ):
        parser.add_argument(option, action="append", default=[], type=Path, metavar="FILE", help=text)
    parser.add_argument(
        "--min",
        action="append",
        default=[],
        type=_bar,
        metavar="[FIELD=]SHARE",
        help="the bar: the share of cases that must pass, such as 75%%, 0.75 or 69/91 (default: 100%%). "
        "With FIELD, as in source=0.5, it adds a bar for that field; can be repeated",
    )
    parser.add_argument(
        "--json",
        action="store_true",
        help="print the figures as one JSON object, where a pair is [hits, labelled]; with several routers, "
        '{"arms": [...]}',
    )
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="also write the tables as Markdown")
    parser.add_argument(
        "--html",
        type=Path,
        metavar="FILE",
        help="also write a page, with a confusion matrix for each field of up to 40 labels",
    )
    parser.add_argument(
        "-j",
        "--jobs",
        type=_jobs,
        default=1,
        metavar="N",
        help="send N cases at a time, each job with a session of its own; latency then includes any queue (default: 1)",
    )
    options.add_out(parser)
    add_defects(parser)


def main(args: argparse.Namespace) -> int:
    from harness.cli.eval_arms import Arms
    from harness.cli.shared import sandbox_notices
    from harness.journal.reading import Journal
    from harness.routing.score import Score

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


def _jobs(text: str) -> int:
    if (jobs := options.positive(text)) > limits.AT_ONCE:
        raise argparse.ArgumentTypeError(f"{text} is past the limit of {limits.AT_ONCE}")
    return jobs


def _bar(text: str) -> tuple[str, Fraction]:
    field, _, number = text.rpartition("=")
    try:
        share = Fraction(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        if 0 <= share <= 1:
            return field or "full", share
    except (ValueError, ZeroDivisionError):
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a share such as 0.75, 75% or 69/91")


def _vet(args: argparse.Namespace, fields: "Collection[str]", journals: list[Path | None]) -> None:
    for name, _ in args.min:
        if name != "full" and name not in fields:
            raise UsageError(f"--min: {unknown('labelled field', name, sorted(fields))}")
    refuse_foreign(*journals, args.markdown, args.html)


def _show(scores: "list[Score]", args: argparse.Namespace) -> None:
    from harness.routing.render import print_scores

    if args.json:
        data = [score.as_data() for score in scores]
        print(as_json(data[0] if len(data) == 1 else {"arms": data}), flush=True)
    else:
        print_scores(Console(), scores)


def _report(scores: "list[Score]", args: argparse.Namespace, console: Console) -> Exit:
    from harness.routing.bars import check_bars
    from harness.routing.render import as_html, as_markdown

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
