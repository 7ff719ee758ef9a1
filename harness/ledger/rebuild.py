"""From journals to the ledger's files: the steps that the commands and a nightly run share."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.base.files import refuse_foreign, replace_file
from harness.ledger.faults import Faults
from harness.ledger.join import Ledger, read_promises
from harness.ledger.outputs import SHAREABLE, as_json_file
from harness.ledger.spec import vet_links
from harness.ledger.summary import ledger_summary
from harness.ledger.verdicts import scored_before

VERDICTS_FILE, LEDGER_FILE, PAGE_FILE = "verdicts.json", "ledger.yaml", "ledger.html"


def vet(
    spec: Path, domains: Path, criteria_named_by_probes: Mapping[str, Iterable[str]], folder: Path | None = None
) -> None:
    """Raises UsageError on whatever would stop `rebuild` after the run. The mapping's keys are probe ids."""
    faults = Faults()
    promised, _ = read_promises(spec, domains, faults)
    for probe, criteria in criteria_named_by_probes.items():
        vet_links(promised, f'probe "{probe}"', criteria, faults)
    if folder:
        with faults.caught():
            _vet_folder(folder)
    faults.refuse()


def rebuild(journal_paths: Iterable[Path], spec: Path, domains: Path, folder: Path) -> list[str]:
    """Writes the three files and returns the summary. Use one folder every time: its verdicts remember rewordings.

    Nobody is there to sort the journals out, so the newest live one names the target, and an unknown criterion
    that only an older one names is a line of the summary.
    """
    from harness.ledger.evidence import gather
    from harness.ledger.score import score

    faults = Faults()
    promised, grouping = read_promises(spec, domains, faults)
    faults.refuse()
    _vet_folder(folder)
    evidence = gather(journal_paths, follow_newest=True)
    verdicts = score(promised, evidence, folder / VERDICTS_FILE, forgive_old_links=True)
    replace_file(folder / VERDICTS_FILE, as_json_file(verdicts), mode=SHAREABLE)
    ledger = Ledger.of(promised, grouping, verdicts)
    write_ledger(ledger, folder / LEDGER_FILE, folder / PAGE_FILE, folder)
    return ledger_summary(ledger) + evidence.notes


def write_ledger(ledger: Ledger, out: Path, html: Path | None, verdicts_folder: Path) -> None:
    refuse_foreign(out, html)
    if html:
        from harness.ledger.page import render

        replace_file(html, render(ledger, verdicts_folder))
    replace_file(out, ledger.as_yaml(), mode=SHAREABLE)


def _vet_folder(folder: Path) -> None:
    scored_before(folder / VERDICTS_FILE)
    refuse_foreign(folder / LEDGER_FILE, folder / PAGE_FILE)
