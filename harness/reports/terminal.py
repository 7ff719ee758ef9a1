"""Follows a run's records on the terminal: progress, failures, and a summary."""

import re
from pathlib import Path
from textwrap import fill

from harness.base.console import Console, Piece
from harness.base.errors import Exit
from harness.base.shelves import Pile
from harness.base.text import one_line, plural
from harness.journal.changes import describe_changes
from harness.journal.conversations import Conversation
from harness.journal.records import EndRecord, Record, RunRecord, Step
from harness.reports.transcript import STATUS_STYLES, label, transcript
from harness.results.meanings import meanings
from harness.results.notices import conditions, describe_totals, notices
from harness.results.outcome import MODEL_JUDGED, percentile
from harness.results.run import RunResult

# A smaller saving is not worth a declaration that may turn out wrong.
_WORTH_SAVING_SECONDS = 2
_ADVICE_COLUMNS = 80


class TerminalReport:
    """A listener for a live run, or for records read back."""

    def __init__(self, console: Console, journal: Path, *, quiet: bool = False, summary_only: bool = False) -> None:
        self.result = RunResult(journal)
        self._console = console
        self._quiet = quiet
        self._summary_only = summary_only
        # The probe of each attempt that is planned, in order.
        self._planned = Pile(str)
        self._finished = 0
        self._last_unsent_reason = ""

    def __call__(self, record: Record) -> None:
        if conversation := self.result.add(record):
            self._show(conversation)
        elif isinstance(record, RunRecord):
            self._planned = Pile(str, (probe for probe, _ in record.schedule()))
            details = ", ".join([f"{record.evidence} evidence", *conditions(record)])
            self._console.line((f"{plural(len(record.planned), 'probe')} on {record.target}", "bold"), f" ({details})")
        elif isinstance(record, EndRecord):
            self._summarise(record)
        elif isinstance(record, Step) and record.settle and not self._summary_only:
            news = f"A write took up to {record.lag:.2g} s, so each turn now waits {record.settle:.2g} s."
            self._console.line((news, "yellow"))

    def tell(self, waiting: str) -> None:
        """Shows what the run is waiting for, beside its progress."""
        if self._console.is_terminal and (total := len(self._planned)):
            done = 20 * self._finished // total
            current = one_line(self._planned[self._finished]) if self._finished < total else "the end"
            self._console.status(f"{'━' * done}{'┄' * (20 - done)} {self._finished}/{total} {current}: {waiting}")

    def _show(self, conversation: Conversation) -> None:
        verdict = conversation.verdict
        times = self.result.header.times(verdict.id)
        self._finished += not verdict.revised and verdict.attempt <= times
        if self._summary_only and not verdict.revised:
            return
        heading: list[Piece] = [(label(verdict), "yellow" if verdict.known else STATUS_STYLES[verdict.status])]
        heading.append(f" {one_line(verdict.id)}" + f" #{verdict.attempt}" * (max(times, verdict.attempt) > 1))
        if any(check.model_judged for check in conversation.checks):
            heading.append((f" ({MODEL_JUDGED})", "dim"))
        unsent_reason = "" if conversation.steps or verdict.revised else verdict.reason
        if verdict.status == "pass":
            if not self._quiet:
                changes = f"  {describe_changes(verdict.changes)}" if verdict.changes else ""
                self._console.line(*heading, (changes, "dim"))
        elif unsent_reason and unsent_reason == self._last_unsent_reason:
            self._console.line(*heading, (": the same", "dim"))
        else:
            place = f", turn {verdict.turn}" if verdict.turn and not verdict.cleanup else ""
            # A probe that was only stopped by harm is an error, and is not blamed for it.
            harm = ", harm" * (verdict.cause == "harm" and verdict.status == "fail")
            self._console.line(*heading, ", revised" if verdict.revised else place, harm)
            for text, style in transcript(conversation):
                self._console.line(("  " + text.replace("\n", "\n  "), style))
        self._last_unsent_reason = unsent_reason

    def _summarise(self, end: EndRecord) -> None:
        console, result = self._console, self.result
        console.line()
        outcomes = result.outcomes()
        for outcome in outcomes:
            if outcome.only_on_rerun:
                console.line(f"{outcome.id} ", (outcome.label, "red"), f": {outcome.reason}")
            elif outcome.planned > 1 and not (self._quiet and outcome.passes == outcome.planned):
                state = "" if outcome.state == "pass" else f" {outcome.label}"
                console.line(f"{outcome.passes}/{outcome.planned} {outcome.id}", (state, "red"))
        if explained := meanings(outcomes):
            console.line(("What this means:", "bold"))
            for word, meaning in explained.items():
                console.line(_wrapped(f"{word}: {meaning}"))
        for notice in notices(result):
            console.line((f"{notice.title}:", "yellow"))
            for item in notice.items:
                console.line(f"  {one_line(item)}")
            if notice.advice:
                console.line((_wrapped(f"→ {notice.advice}"), "dim"))
        if counts := _row_counts(end):
            console.line(f"Row counts: {counts}")
        if result.slowest_write:
            console.line(_write_times(result.slowest_write, result.header.settle))
        elif result.writes_seen and end.waited >= _WORTH_SAVING_SECONDS:
            console.line(f"Every write was there at the first reading. `settle = 0` would save {end.waited:.0f} s")
        if latencies := result.latencies_ms():
            p50, p95 = (percentile(latencies, percent) for percent in (50, 95))
            console.line(f"Replies: p50 {p50:,.1f} ms, p95 {p95:,.1f} ms over {plural(len(latencies), 'turn')}")
        code = result.exit_code()
        totals = describe_totals(result)
        console.line(
            (totals, "red" if code == Exit.FAILED else "yellow" if code else "green"), f" in {end.seconds:.2f} s"
        )


def _row_counts(end: EndRecord) -> str:
    if not (end.before and end.after):
        return "unknown at the end" if end.before else ""
    moved = [f"{name} {end.before[name]} → {n}" for name, n in end.after.items() if n != end.before.get(name, n)]
    # One row lost and another added leave the count as it was.
    return ", ".join(moved) or ("" if end.harm or end.left_behind or end.appeared else "as before the run")


def _write_times(slowest: float, settle: float) -> str:
    """A write is timed by the reading that found it, which may be the one at the end of the wait."""
    bound, wait = (float(f"{seconds:.2g}") for seconds in (slowest, settle))
    if bound > wait:
        return f"Every write that was seen landed within {bound:g} s; `settle` is {settle:g} s"
    sooner = f", the slowest within {bound:g} s" * (bound < wait)
    return f"Every write that was seen landed within `settle` ({settle:g} s){sooner}"


def _wrapped(advice: str) -> str:
    """A `command` stays on one line, so that it can be copied."""
    glued = re.sub("`.*?`", lambda command: command[0].replace(" ", "\0"), advice)
    lines = fill(
        glued,
        _ADVICE_COLUMNS,
        initial_indent="  ",
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines.replace("\0", " ")
