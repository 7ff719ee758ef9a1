"""A probe that did not pass, told as the conversation it was."""

from collections.abc import Iterator

from harness.base.console import Style
from harness.base.text import as_json, clip, one_line, printable
from harness.journal.changes import counted, describe_changes
from harness.journal.conversations import Conversation
from harness.journal.records import (
    Changes,
    Check,
    ProbeRecord,
    RemoveRecord,
    ResetKind,
    ResetRecord,
    Status,
    TurnRecord,
)
from harness.results.outcome import Outcome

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


def describe_reset(by: ResetKind, say: str) -> str:
    return {"phrase": f"> {say}", "call": "(the reset call)", "fresh": "(a new conversation)"}[by]


def transcript(conversation: Conversation) -> Iterator[tuple[str, Style]]:
    """Lines that are safe to print, each with its style."""
    verdict = conversation.verdict
    for step in conversation.steps:
        if isinstance(step, ResetRecord):
            is_shown = step.proven is False or (verdict.status == "contaminated" and not step.cleanup)
        else:
            is_shown = (verdict.cleanup or not step.cleanup) and (isinstance(step, TurnRecord) or bool(step.changes))
        if not (is_shown or step.error):
            continue
        if isinstance(step, TurnRecord) and step.within:
            yield f"(wait up to {step.within:g} s)", "plain"
        elif isinstance(step, ResetRecord) and step.by != "phrase":
            yield describe_reset(step.by, ""), "plain"
        elif isinstance(step, ResetRecord | TurnRecord):
            yield f"> {shown(step.say)}{'  (cleanup)' * step.cleanup}", "plain"
            if step.reply is not None:
                yield f"< {shown(step.reply) or '(nothing)'}", "cyan"
        elif isinstance(step, RemoveRecord):
            yield shown(f"(remove row {step.key} of {step.store})"), "plain"
        checks = step.checks if isinstance(step, TurnRecord) else []
        yield from changed_rows(
            counted(step.changes), checks, everything=bool(verdict.halt) or verdict.cause == "late row"
        )
        yield from _failures(checks)
        if step.error:
            yield shown(step.error), "yellow"
    # A failed check of a turn, and a failed call, have been told in their place.
    if verdict.reason and not (
        verdict.cause == "call" or (verdict.cause == "check" and verdict.turn and verdict.status == "fail")
    ):
        if not all(check.ok for check in verdict.checks):
            yield from changed_rows(verdict.changes, verdict.checks, everything=False)
        yield shown(verdict.reason), STATUS_STYLES[verdict.status]


def transcript_text(conversation: Conversation) -> str:
    return "\n".join(text for text, _ in transcript(conversation))


def story(outcome: Outcome) -> str:
    """The worst attempt as printable text."""
    is_told = outcome.state != "unreached" and not outcome.only_on_rerun
    return transcript_text(outcome.worst.conversation) if is_told else outcome.reason


def _failures(checks: list[Check]) -> Iterator[tuple[str, Style]]:
    for check in checks:
        if not check.ok:
            known = f" (known: {check.known})" if check.known else ""
            yield (
                shown(f"{check.store or check.name}: {check.message}{known}"),
                "yellow" if known else "red",
            )


def changed_rows(changes: Changes, checks: list[Check], *, everything: bool) -> Iterator[tuple[str, Style]]:
    """The rows of each store whose check failed, and a count for the others."""
    failed = {check.store for check in checks if not check.ok}
    brief = {}
    for store, change in changes.items():
        rows = [f"+ {as_json(row.after)}" for row in change.added[:_ROWS_SHOWN]]
        rows += [f"- {as_json(row.before)}" for row in change.removed[:_ROWS_SHOWN]]
        rows += [f"~ {as_json(row.before)} → {as_json(row.after)}" for row in change.changed[:_ROWS_SHOWN]]
        if rows and (everything or store in failed):
            yield from ((f"  {one_line(store)} {shown(row)}", "dim") for row in rows)
        else:
            brief[store] = change
    if brief:
        yield f"  {one_line(describe_changes(brief))}", "dim"


def shown(text: str) -> str:
    # A reply's own lines are indented, so none can pose as a line of ours.
    return printable(clip(text, _TEXT_CHARACTERS)).replace("\n", "\n  │ ")
