"""One conversation typed by a person, isolated and read back as a probe's would be."""

from collections.abc import Iterable

from msgspec.structs import replace

from harness.base.console import Console
from harness.base.errors import CallError, HarnessError
from harness.base.text import as_text
from harness.journal.changes import counted, describe_changes
from harness.journal.records import EndRecord, Leftover, ProbeRecord, Record, RemoveRecord, ResetRecord, TurnRecord
from harness.probe.definition import Probe, Turn
from harness.reports.transcript import changed_rows, describe_reset, shown
from harness.runner.plan import header
from harness.runner.runner import open_run
from harness.setup.saving import NONCE, literal
from harness.target.stack import Stack


class TypedChat:
    def __init__(self, stack: Stack, console: Console, *, echo: bool) -> None:
        # The turns whose outcome is known, with secrets hidden.
        self.turns: list[TurnRecord] = []
        self.nonce = ""
        self.left_behind: list[Leftover] = []
        self._console = console
        self._echo = echo
        self._stack = stack
        self._result: ProbeRecord | None = None
        self._last_reset: ResetRecord | None = None

    def hold(self, lines: Iterable[str], *, nonce_mark: str, wait_seconds: float, wait_lock: float) -> None:
        """It stops at a turn that went wrong, since the next `да` could confirm something else."""
        stack, tell = self._stack, self._console.status
        # Whoever types a command consents to it. The turns come from `lines`.
        with (
            open_run(
                stack, header(stack, []), [self._see], tell=tell, allow_acts=True, typed=True, wait_lock=wait_lock
            ) as runner,
            runner.attempt(Probe("chat", [], acts=True)) as attempt,
        ):
            if attempt and not attempt.judge.must_stop:
                self.nonce = attempt.nonce
                for line in lines:
                    say = NONCE.join(map(literal, line.split(nonce_mark) if nonce_mark else [line]))
                    attempt.say(Turn(say, wait=wait_seconds))
                    if attempt.judge.must_stop:
                        break
        assert self._result
        if self._result.status != "unchecked":
            raise HarnessError(f"Stopped: {self._result.reason}. `probes doctor` tries each call.")
        if (reset := self._last_reset) and (reset.error or reset.proven is False):
            cause = reset.error or "its proof failed"
            raise CallError(f"The last reset failed, so a question may still be parked: {cause}.")

    def _see(self, record: Record) -> None:
        if isinstance(record, ProbeRecord):
            self._result = record
        elif isinstance(record, EndRecord):
            self.left_behind = record.left_behind + record.appeared
        elif isinstance(record, ResetRecord):
            self._last_reset = record
            if record.probe or record.by != "fresh":
                self._console.line((describe_reset(record.by, f"{shown(record.say)}  (reset)"), "dim"))
            self._show_changes(record)
        elif isinstance(record, RemoveRecord):
            self._console.line((shown(f"  (remove row {record.key} of {record.store}) {record.error}"), "dim"))
        elif isinstance(record, TurnRecord):
            record = replace(record, changes=counted(record.changes))
            if self._echo or self.nonce in record.say:
                self._console.line(f"> {shown(record.say)}")
            if record.reply is not None:
                self._console.line(("< " + (record.reply.replace("\n", "\n  │ ") or "(nothing)"), "cyan"))
            if fields := ", ".join(f"{name}: {as_text(value)}" for name, value in record.fields.items() if value != ""):
                self._console.line((f"  {shown(fields)}", "dim"))
            self._show_changes(record)
            if not record.error:
                self.turns.append(record)
                if self._stack.shape.stores and not record.changes:
                    self._console.line(("  no store changed", "dim"))

    def _show_changes(self, record: ResetRecord | TurnRecord) -> None:
        for store, change in record.changes.items():
            self._console.line((f"  {describe_changes({store: change})}", "green"))
            if self._stack.shape.stores[store].keyed:
                for text, style in changed_rows({store: change}, [], everything=True):
                    self._console.line((f"  {text}", style))
