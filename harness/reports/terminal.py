"""Follows a run's records on the terminal: progress, failures, and a summary."""

from harness.base.console import Console, Piece
from harness.base.text import one_line, plural
from harness.journal.changes import describe_changes
from harness.journal.reading import Conversation, Gatherer
from harness.journal.records import EndRecord, Record, ResetRecord, RunRecord
from harness.reports.transcript import STATUS_STYLES, label, transcript
from harness.reports.wording import conditions, describe_drift, describe_leftovers, describe_totals, reset_trouble
from harness.results.tally import Tally, percentile

_ITEMS_SHOWN = 20


class TerminalReport:
    """A listener for a live run, or for records read back."""

    _run: RunRecord

    def __init__(self, console: Console, *, quiet: bool = False, summary_only: bool = False) -> None:
        self.tally = Tally()
        self.complete = False
        self._console = console
        self._quiet = quiet
        self._summary_only = summary_only
        self._gatherer = Gatherer()
        self._planned: list[str] = []
        self._repeat = 1
        self._finished = 0
        self._last_unsent_reason = ""
        self._outside_probes: list[str] = []
        self._outcome_unknown: dict[str, None] = {}
        self._reset_trouble = ""

    def __call__(self, record: Record) -> None:
        if isinstance(record, RunRecord):
            self._open(record)
        elif isinstance(record, EndRecord):
            self._summarise(record)
        elif conversation := self._gatherer.add(record):
            self._show(conversation)
        elif isinstance(record, ResetRecord):
            self._note_reset(record)

    def _open(self, run: RunRecord) -> None:
        self._run, self._planned, self._repeat = run, run.planned, run.repeat
        details = [f"{run.evidence} evidence", *conditions(run)]
        self._console.line(
            (f"{plural(len(self._planned), 'probe')} on {run.target}", "bold"), f" ({', '.join(details)})"
        )
        self._progress()

    def _progress(self) -> None:
        total = len(self._planned) * self._repeat
        if self._console.is_terminal and self._finished < total:
            done = 20 * self._finished // total
            current = one_line(self._planned[self._finished // self._repeat])
            self._console.status(f"{'━' * done}{'┄' * (20 - done)} {self._finished}/{total} {current}")

    def _show(self, conversation: Conversation) -> None:
        result = conversation.result
        self.tally.add(conversation)
        self._finished += 1
        if result.outcome_unknown:
            self._outcome_unknown[result.id] = None
        if self._summary_only:
            return
        heading: list[Piece] = [(label(result), "yellow" if result.known else STATUS_STYLES[result.status])]
        heading.append(f" {one_line(result.id)}" + f" #{result.attempt}" * (self._repeat > 1))
        unsent_reason = "" if conversation.lines else result.reason
        if result.status == "pass":
            if not self._quiet:
                changes = f"  {describe_changes(result.changes)}" if result.changes else ""
                self._console.line(*heading, (changes, "dim"))
        elif unsent_reason and unsent_reason == self._last_unsent_reason:
            self._console.line(*heading, (": the same", "dim"))
        else:
            turns = conversation.turns
            at_fault = turns and result.reason.startswith("turn")
            self._console.line(*heading, f", turn {turns[-1].n}" if at_fault else "")
            for text, style in transcript(conversation):
                self._console.line(("  " + text.replace("\n", "\n  "), style))
        self._last_unsent_reason = unsent_reason
        self._progress()

    def _note_reset(self, reset: ResetRecord) -> None:
        if reset.changes and (drift := describe_drift(reset, self._run)):
            self._outside_probes.append(drift)
        if reset.probe is None:
            self._reset_trouble = reset_trouble(reset)

    def _summarise(self, end: EndRecord) -> None:
        console, tally = self._console, self.tally
        self.complete = end.is_whole
        console.line()
        if self._repeat > 1:
            flaky = set(tally.flaky)
            for probe in dict.fromkeys(self._planned):
                if not self._quiet or tally.passes[probe] < self._repeat:
                    console.line(f"{tally.passes[probe]}/{self._repeat} {probe}", (" flaky" * (probe in flaky), "red"))
        self._list("Known failures that now pass; remove their `known`", tally.now_passing)
        self._list("Changed at a reset, and credited to no probe", self._outside_probes)
        self._list("Outcome unknown", list(self._outcome_unknown))
        self._list("Left behind", describe_leftovers(end.left_behind))
        if self._reset_trouble:
            console.line((f"A question may still be parked. The last reset: {one_line(self._reset_trouble)}", "yellow"))
        if end.stopped:
            console.line((f"Run cut short: {one_line(end.stopped)}", "yellow"))
        if end.before:
            moved = [
                f"{name} {end.before[name]} → {n}" for name, n in end.after.items() if n != end.before.get(name, n)
            ]
            console.line(
                f"Row counts: {', '.join(moved) or ('as before the run' if end.after else 'unknown at the end')}"
            )
        if latencies := sorted(tally.latencies_ms):
            p50, p95 = (percentile(latencies, percent) for percent in (50, 95))
            console.line(f"Replies: p50 {p50:,.1f} ms, p95 {p95:,.1f} ms over {plural(len(latencies), 'turn')}")
        totals = describe_totals(tally, unreached=len(self._planned) * self._repeat - self._finished)
        code = tally.exit_code(complete=self.complete)
        console.line((totals, "red" if code == 1 else "yellow" if code else "green"), f" in {end.seconds:.2f} s")

    def _list(self, title: str, items: list[str]) -> None:
        if items:
            self._console.line((f"{title}:", "yellow"))
            for item in items[:_ITEMS_SHOWN]:
                self._console.line(f"  {one_line(item)}")
            if len(items) > _ITEMS_SHOWN:
                self._console.line(f"  and {len(items) - _ITEMS_SHOWN} more, in the journal")
