"""`--help` is the manual's list of options, so it explains each one and its examples are real."""

import argparse
import importlib
import re
import shlex

import pytest

from harness.cli.main import COMMANDS
from tests.support.cli import command

MODULES = {f"probes {name}": f"harness.cli.arguments.{name}" for name in COMMANDS if name != "run"}
MODULES |= {"run-probes": "harness.cli.arguments.run", "store-counts": "store_counts.arguments"}


def parser_of(program):
    parser = argparse.ArgumentParser(program, allow_abbrev=False)
    importlib.import_module(MODULES[program]).add_arguments(parser)
    return parser


@pytest.mark.parametrize("program", MODULES)
def test_every_argument_has_help_that_gives_its_default(program):
    for argument in parser_of(program)._actions:
        assert argument.help, argument.dest
        if argument.default and argument.nargs != 0:
            assert "(default: " in argument.help, argument.dest


@pytest.mark.parametrize("program", MODULES)
def test_help_ends_with_examples_that_the_command_accepts(tmp_path, program):
    shown = command(*program.split(), "--help", cwd=tmp_path, env={"COLUMNS": "80"}).stdout
    below_options = shown.partition("\noptions:")[2].partition("\nexample")[2]
    examples = re.findall(rf"^  (?:.* \| )?{program}\b([^>\n]*)", below_options, re.MULTILINE)
    assert examples
    for arguments in examples:
        parser_of(program).parse_intermixed_args(shlex.split(arguments))
    assert max(map(len, shown.splitlines())) <= 80
