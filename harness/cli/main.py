"""The entry points. A command's module is imported only when it is the one called."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from harness import __version__
from harness.base.errors import Exit, HarnessError, Interrupted
from harness.cli.startup import exit_quickly, start_quickly
from harness.sandbox.descriptors import open_closed_streams

COMMANDS = {
    "run": "run probes against an assistant (the same as run-probes)",
    "rescore": "check a recorded run again with edited checks, sending nothing",
    "cleanup": "delete the rows that a run left behind",
    "doctor": "try each call of a target, and say what to correct",
    "init": "write a starter target and probe file",
    "chat": "talk to the assistant, and see what changes in the stores",
    "lint": "find faults in probe files, fixtures and training files",
    "vary": "write variations: your probes, said in other ways",
    "schema": "print the JSON Schema of a probe file, a target or a fixture",
    "compare": "show what changed between two runs",
    "report": "turn journals into HTML, JUnit XML or Markdown",
    "nightly": "make one unattended run, and send an alert if there is news",
    "schedule": "set `probes nightly` to run every night, by systemd or cron",
    "derive": "write a probe file from the probes in a spec",
    "score": "turn journals into a verdict for each criterion of a spec",
    "ledger": "write the ledger: a spec's capabilities with their verdicts",
    "eval": "score the assistant's router on a fixture of labelled cases",
    "sandbox": "run the built-in assistant by itself",
}
_ABOUT = """End-to-end probes for a deployed assistant: talk to it, then read its stores.

commands:
{listing}

examples:
  probes run probes_field.json   try the shipped probes on the sandbox
  probes init                    connect your own assistant
  probes run --help              see a command's options
"""


def probes() -> NoReturn:
    open_closed_streams()
    name, *rest = sys.argv[1:] or [""]
    if name in COMMANDS:
        launch(f"probes {name}", f"harness.cli.arguments.{name}", f"harness.cli.{name}", rest)
    listing = "\n".join(f"  {name:10}{job}" for name, job in COMMANDS.items())
    parser = _parser("probes", _ABOUT.format(listing=listing))
    parser.usage = "probes COMMAND [--help] ..."
    if name and not name.startswith("-"):
        from harness.base.text import unknown

        parser.error(unknown("command", name, COMMANDS))
    parser.parse_args()
    parser.print_help(sys.stderr)
    sys.exit(Exit.USAGE)


def run_probes() -> NoReturn:
    launch("run-probes", "harness.cli.arguments.run", "harness.cli.run", sys.argv[1:])


def launch(program: str, options_module: str, work_module: str, arguments: Sequence[str]) -> NoReturn:
    open_closed_streams()
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    start_quickly()
    options = importlib.import_module(options_module)
    parser = _parser(program, options.__doc__)
    options.add_arguments(parser)
    try:
        args = parser.parse_intermixed_args(arguments)
        code = importlib.import_module(work_module).main(args)
        sys.stdout.flush()
    except HarnessError as error:
        from harness.base.console import Console

        Console(sys.stderr).line(str(error))
        code = error.exit_code
    except KeyboardInterrupt as stop:
        code = stop.exit_code if isinstance(stop, Interrupted) else 130
    except BrokenPipeError:
        code = Exit.UNMEASURED
    except OSError as error:
        # Such as a full disk behind stdout.
        with suppress(OSError):
            print(f"{program}: {error}.", file=sys.stderr)
        code = Exit.UNMEASURED
    except Exception:
        # Python's own exit code for a crash is 1, which here would blame the assistant.
        sys.excepthook(*sys.exc_info())
        code = Exit.UNMEASURED
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Python's own exit would also retry a flush into a closed pipe, and change the exit code.
    exit_quickly(code)


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def _split_lines(self, text: str, width: int) -> list[str]:
        """A name such as late-write stays on one line, so that it can be copied."""
        from textwrap import wrap

        return wrap(text, width, break_on_hyphens=False)


def _parser(program: str, about: str | None) -> argparse.ArgumentParser:
    """The examples in `about`, and all that follows them, are shown below the options."""
    description, heading, rest = (about or "").partition("\nexample")
    parser = argparse.ArgumentParser(
        program,
        description=description,
        epilog=(heading + rest).strip(),
        formatter_class=_Formatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"probe-harness {__version__}")
    return parser
