"""What `probes doctor` does."""

import argparse
import sys
from collections import Counter
from contextlib import nullcontext

from harness.base.console import Console, Style
from harness.base.errors import Exit
from harness.base.text import one_line, plural
from harness.cli.shared import sandbox_notices
from harness.runner.signals import stop_on_signals
from harness.setup.doctor import Doctor
from harness.setup.findings import Finding
from harness.setup.tracing import TracedStack
from harness.target.loading import choose_target
from harness.target.lock import conversation_lock
from harness.target.opening import open_target
from harness.target.secrets import Secrets

_STYLES: dict[str, Style] = {"ok": "green", "warn": "yellow", "fail": "red", "skip": "dim"}


def main(args: argparse.Namespace) -> int:
    console = Console()
    levels: Counter[str] = Counter()
    path = choose_target(args.target)
    with stop_on_signals(), open_target(path) as target, (stack := TracedStack(target)):
        lock = conversation_lock(target, args.wait_lock) if target.file.chat else nullcontext()
        with lock, sandbox_notices(Console(sys.stderr), on_sandbox=path is None):
            doctor = Doctor(stack, lambda step: console.status(f"trying {step}"))
            findings: list[Finding] = []
            try:
                findings.extend(doctor.examine(args.watch))
            finally:
                # After Ctrl-C too.
                for finding in doctor.by_cause(findings):
                    levels[finding.level] += 1
                    _show(finding, console, target.secrets)
            totals = f"{plural(levels['fail'], 'failure')}, {plural(levels['warn'], 'warning')}"
            console.line((f"{path or target.name}: {totals}.", "bold"))
    return Exit.UNMEASURED if levels["fail"] else Exit.OK


def _show(finding: Finding, console: Console, secrets: Secrets) -> None:
    def safe(text: str) -> str:
        return one_line(secrets.hide(text))

    level = finding.level.upper() if finding.level in ("fail", "warn") else finding.level
    console.line((f"{level:5}", _STYLES[finding.level]), (safe(finding.place), "bold"), f": {safe(finding.summary)}")
    details = {
        "hint": [finding.hint],
        "sent": [finding.sent],
        "got": [finding.got],
        "shape": finding.shape,
        "change": [finding.change],
        "try": finding.suggestions,
    }
    for label, lines in details.items():
        for number, line in enumerate(filter(None, lines)):
            console.line((f"     {'' if number else label:8}", "dim"), safe(line))
