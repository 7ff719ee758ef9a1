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
from fractions import Fraction
from pathlib import Path

from harness.base import limits
from harness.cli.arguments import options
from harness.sandbox.options import add_defects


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
