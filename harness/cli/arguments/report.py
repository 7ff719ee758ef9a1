"""Turn journals into one HTML page, JUnit XML or Markdown.

With no format given, Markdown goes to stdout. An existing file is replaced
only if it is empty or probe-harness wrote it.

examples:
  probes report out/first.jsonl
  probes report out/ --html report.html --junit junit.xml

exit codes:
  0  the reports were written, whatever they say
  2  bad usage or a bad file
"""

import argparse
from pathlib import Path

FORMATS = {"html": "one self-contained HTML page", "junit": "JUnit XML", "markdown": "Markdown"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("journals", nargs="+", type=Path, metavar="JOURNAL", help="a journal, or a folder of journals")
    for name, job in FORMATS.items():
        parser.add_argument(
            f"--{name}", type=Path, metavar="FILE", help=f"write {job} to FILE, or to stdout if FILE is -"
        )
