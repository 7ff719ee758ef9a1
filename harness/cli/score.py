"""What `probes score` does."""

import argparse

from harness.base.errors import Exit
from harness.base.files import replace_file
from harness.cli.spec import probe_files, say, spec_path
from harness.journal.reading import journals_in
from harness.ledger.evidence import gather
from harness.ledger.faults import Faults
from harness.ledger.outputs import SHAREABLE, as_json_file
from harness.ledger.score import refuse_older, score
from harness.ledger.spec import read_spec
from harness.ledger.summary import score_summary


def main(args: argparse.Namespace) -> int:
    faults = Faults()
    spec = read_spec(spec_path(args), faults)
    faults.refuse()
    evidence = gather(journals_in(args.journals, lambda line: say([line])), args.target)
    refuse_older(evidence, args.out)
    verdicts = score(spec, evidence, args.out, probe_files(args))
    replace_file(args.out, as_json_file(verdicts), mode=SHAREABLE)
    say([*score_summary(verdicts), *evidence.notes, *spec.notes, f"Verdicts: {args.out}"])
    return Exit.OK
