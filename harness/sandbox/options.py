"""The sandbox's command-line options."""

import argparse

from harness.sandbox.defects import DEFECTS

DAY_SECONDS = 86400


def port(text: str) -> int:
    if not 0 <= int(text) <= 65535:
        raise argparse.ArgumentTypeError("a port is a number from 0 to 65535")
    return int(text)


def seconds(text: str) -> float:
    if not 0 <= float(text) <= DAY_SECONDS:
        raise argparse.ArgumentTypeError(f"give a number of seconds from 0 to {DAY_SECONDS}")
    return float(text)


def add_defects(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--defect",
        action="append",
        default=[],
        choices=DEFECTS,
        metavar="NAME",
        help=f"give the sandbox this defect, to see probes catch it; can be repeated. One of: {', '.join(DEFECTS)}",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--port", type=port, default=0, metavar="N", help="HTTP port on 127.0.0.1 (default: a free one)")
    add(
        "--socket",
        metavar="PATH",
        help="Unix socket through which the stores are read (default: in a temporary folder)",
    )
    add("--data", metavar="DIR", help="keep the stores in this folder (default: discard them on exit)")
    add_defects(parser)
    add(
        "--reword", action="store_true", help="vary the wording of replies and the order of questions, as a model would"
    )
    add("--delay", type=seconds, default=0, metavar="SECONDS", help="wait this long before each reply (default: 0)")
    add(
        "--poll-every",
        type=seconds,
        default=10,
        metavar="SECONDS",
        help="how often it writes a fact by itself, with the source `poller`; 0 is never (default: 10)",
    )
    add("--exit-with-stdin", action="store_true", help="stop when standard input is closed")
