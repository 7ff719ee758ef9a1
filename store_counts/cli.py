"""The entry point."""

import sys
from typing import NoReturn

from harness.cli.main import launch


def store_counts() -> NoReturn:
    launch("store-counts", "store_counts.arguments", "store_counts.command", sys.argv[1:])
