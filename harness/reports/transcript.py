"""A probe that did not pass, told as the conversation it was."""

from collections.abc import Iterator

from harness.base.console import Style
from harness.base.text import as_json, clip, one_line, printable
from harness.journal.changes import describe_changes
from harness.journal.reading import Conversation
from harness.journal.records import Changes, Check, ProbeRecord, ResetRecord, Status, TurnRecord

STATUS_STYLES: dict[Status, Style] = {
    "pass": "green",
    "fail": "red",
    "error": "yellow",
    "contaminated": "magenta",
    "blocked": "yellow",
    "skipped": "dim",
    "unchecked": "cyan",
}
_TEXT_CHARACTERS = 600
_ROWS_SHOWN = 5


def label(result: ProbeRecord) -> str:
    return "KNOWN" if result.known else result.status.upper()


def transcript(conversation: Conversation) -> Iterator[tuple[str, Style]]:
    """Lines that are safe to print, each with its style."""
    result = conversation.result
    told = False
    for line in conversation.lines:
        if isinstance(line, ResetRecord):
            if not (line.error or line.proven is False or (result.status == "contaminated" and not line.cleanup)):
                continue
        elif line.cleanup and not (line.error or result.reason.startswith("cleanup")):
            continue
        yield f"> {shown(line.say)}{'  (cleanup)' * line.cleanup}", "plain"
        if line.reply is not None:
            yield f"< {shown(line.reply) or '(nothing)'}", "cyan"
        checks = line.checks if isinstance(line, TurnRecord) else []
        if line.changes:
            yield from changed_rows(line.changes, checks, everything=bool(result.halt))
        yield from _failures(checks)
        if line.error:
            yield shown(line.error), "yellow"
        told |= any(text and text in result.reason for text in (line.error, *(check.message for check in checks)))
    if result.reason and not told:
        if not all(check.ok for check in result.checks):
            yield from changed_rows(result.changes, result.checks, everything=False)
        yield shown(result.reason), STATUS_STYLES[result.status]


def transcript_text(conversation: Conversation) -> str:
    return "\n".join(text for text, _ in transcript(conversation))


def _failures(checks: list[Check]) -> Iterator[tuple[str, Style]]:
    for check in checks:
        if not check.ok:
            known = f" (known: {check.known})" if check.known else ""
            yield (
                shown(f"{check.name.removeprefix('stores.')}: {check.message}{known}"),
                "yellow" if known else "red",
            )


def changed_rows(changes: Changes, checks: list[Check], *, everything: bool) -> Iterator[tuple[str, Style]]:
    """The rows of each store whose check failed, and a count for the others."""
    failed = {check.name for check in checks if not check.ok}
    brief = {}
    for store, change in changes.items():
        rows = [f"+ {as_json(row.after)}" for row in change.added[:_ROWS_SHOWN]]
        rows += [f"- {as_json(row.before)}" for row in change.removed[:_ROWS_SHOWN]]
        rows += [f"~ {as_json(row.before)} → {as_json(row.after)}" for row in change.changed[:_ROWS_SHOWN]]
        if rows and (everything or f"stores.{store}" in failed):
            yield from ((f"  {one_line(store)} {shown(row)}", "dim") for row in rows)
        else:
            brief[store] = change
    if brief:
        yield f"  {one_line(describe_changes(brief))}", "dim"


def shown(text: str) -> str:
    # A reply's own lines are indented, so none can pose as a line of ours.
    return printable(clip(text, _TEXT_CHARACTERS)).replace("\n", "\n  │ ")
