"""Judges a recorded run again, against edited expectations, with the runner's own judge."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import UNSET, to_builtins
from msgspec.structs import replace

from harness.base.text import as_json
from harness.journal.reading import Conversation, Journal
from harness.journal.records import (
    MASK,
    EndRecord,
    ProbeEntry,
    ProbeRecord,
    Record,
    RunRecord,
    Shape,
    StopRecord,
    TurnRecord,
)
from harness.judge.attempt import Judge
from harness.judge.leaks import LeakDetector
from harness.probe.definition import Probe
from harness.probe.placeholders import fill_text


def rescore(journal: Journal, probes: Mapping[str, Probe], entries: list[ProbeEntry]) -> Iterator[Record]:
    """The new journal's records. It keeps the date, since the evidence is no newer than it was."""
    old = journal.run
    recorded = {entry.id for entry in old.probes}
    planned = [name for name in old.planned if name in probes]
    added = [name for name in probes if name not in recorded]
    yield replace(
        old,
        probes=entries,
        selected=planned + added,
        id=os.urandom(8).hex(),
        rescore_of={"journal": journal.path.name, "id": old.rescore_of.get("id", old.id)},
        rescored=datetime.now(UTC).isoformat(timespec="milliseconds"),
    )
    scripts = {entry.id: entry.script for entry in old.probes}
    leaks = defaultdict[str, LeakDetector](lambda: LeakDetector(old.shape or Shape()))
    totals: Counter[str] = Counter()
    for conversation in journal.conversations:
        detector = leaks[conversation.result.worker]
        probe = probes.get(conversation.result.id)
        if probe and conversation.turns:
            same_script = scripts.get(probe.id) == probe.script_hash()
            conversation = _judge_again(conversation, probe, old, detector, same_script=same_script)
        else:
            for line in conversation.lines:
                detector.see(line)
        detector.see(conversation.result)
        if probe:
            totals[conversation.result.status] += 1
            yield from (*conversation.lines, conversation.result)
    for name in added:
        totals["error"] += 1
        yield ProbeRecord(name, "error", "needs a new run: it is not in the journal", "none", {})
    yield from journal.last_resets
    end: EndRecord = journal.end or StopRecord({}, {}, {}, stopped="the recorded run is incomplete")
    yield replace(end, totals=dict(totals))


def _judge_again(
    old: Conversation, probe: Probe, run: RunRecord, detector: LeakDetector, *, same_script: bool
) -> Conversation:
    judge = Judge(probe, run.shape or Shape(), _variables(old.result, run))
    obstacle = "" if same_script else "its utterances changed"
    lines = []
    heard = 0
    unsettled = False
    for line in old.lines:
        turns = probe.cleanup_turns if line.cleanup else probe.main_turns
        if isinstance(line, TurnRecord):
            line = replace(line, checks=[])
            turn = turns[line.n - 1] if line.n <= len(turns) else None
            if turn is None or not _says_the_same(turn.say, line.say, judge.variables):
                obstacle = obstacle or ("" if line.cleanup or judge.troubled else "its utterances changed")
            elif not obstacle and (line.cleanup or not judge.troubled):
                if turn.stores is not UNSET and (unsettled or line.unsettled):
                    obstacle = f"the stores were not left to settle around turn {line.n}"
                if MASK in as_json(to_builtins([line.reply, line.fields, line.changes])):
                    obstacle = f"the journal hides a secret in turn {line.n}"
                judge.hear(turn, line)
                judge.close_turn(turn, line)
                heard += not line.cleanup
                if not line.cleanup and heard == len(turns) and judge.only_known_trouble:
                    judge.close_probe(old.result.changes)
            unsettled = line.unsettled
        leak = detector.see(line)
        if not line.cleanup:
            judge.note_leak(leak)
        lines.append(line)

    if not obstacle and heard < len(probe.turns) and not judge.troubled:
        obstacle = f"turn {heard + 1} was never sent"
    if old.result.status == "error":
        judge.note_error(old.result.reason)
    status, reason, known = judge.result()
    if obstacle:
        status, reason, known = "error", f"needs a new run: {obstacle}", False
    halt = "" if obstacle else judge.halt
    return Conversation(
        lines,
        replace(old.result, status=status, reason=reason, known=known, checks=judge.probe_checks, halt=halt),
    )


def _variables(result: ProbeRecord, run: RunRecord) -> dict[str, Any]:
    now = datetime.fromisoformat(result.started or run.started)
    return {"nonce": result.nonce, "now": now.astimezone(ZoneInfo(run.timezone)) if run.timezone else now}


def _says_the_same(template: str, said: str, variables: Mapping[str, Any]) -> bool:
    """An edited capture changes what a later turn would have said."""
    try:
        return fill_text(template, variables) == said
    except KeyError:
        return False
