"""What `probes vary` does."""

import argparse
import sys
from collections import Counter, defaultdict

import msgspec

from harness.base.console import Console
from harness.base.errors import Exit, HarnessError, UsageError
from harness.base.files import find_file, refuse_existing, replace_file
from harness.base.text import one_line, plural
from harness.probe.definition import Probe, ProbeFile, read_probe_files
from harness.probe.validation import vet_files
from harness.probe.variations.kinds import KINDS, PHRASES, variations
from harness.probe.variations.safety import why_left_out
from harness.target.loading import choose_target
from harness.target.opening import peek_target


def main(args: argparse.Namespace) -> int:
    refuse_existing(args.out)
    if args.out.suffix.lower() != ".json":
        raise UsageError(f"{args.out}: the new file is JSON. Give it a name that ends in .json.")
    path = choose_target(args.target)
    target = peek_target(path).file
    files = read_probe_files(find_file(name, shipped=path is None) for name in args.files)
    vet_files(files, target.shape() if path or args.target else None)
    kinds = [kind for kind in KINDS if kind in (args.kind or KINDS)]
    phrases = PHRASES[target.language]._replace(reset=target.reset.say if target.reset_by == "phrase" else "")

    varied: list[Probe] = []
    left_out = defaultdict[str, list[str]](list)
    for probe in (probe for in_file in files.values() for probe in in_file):
        if reason := why_left_out(probe):
            left_out[reason].append(probe.id)
        else:
            varied += variations(probe, kinds, phrases)
    console = Console(sys.stderr)
    for reason, ids in left_out.items():
        console.line((f"Left out, {reason}: ", "yellow"), one_line(", ".join(ids)))
    if "cancelled" in kinds and not phrases.reset:
        console.line(("No probe is cancelled: the target has no reset phrase.", "yellow"))
    if not varied:
        raise HarnessError(f"No probe has a variation of the kind {' or '.join(kinds)}, so nothing was written.")
    note = f"Written by `probes vary` from {', '.join(source.name for source in files)}. Read it before you run it."
    replace_file(args.out, msgspec.json.format(msgspec.json.encode(ProbeFile(varied, note=note)), indent=1) + b"\n")
    counts = Counter(probe.id.rpartition("~")[2] for probe in varied)
    listing = ", ".join(f"{counts[kind]} {kind}" for kind in kinds)
    console.line(f"Wrote {plural(len(varied), 'probe')} to {one_line(str(args.out))}: {listing}.")
    return Exit.OK
