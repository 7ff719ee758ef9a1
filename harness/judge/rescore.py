"""Judges a recorded run again, against edited expectations, with the same judge."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from msgspec.structs import replace

from harness.base.text import as_json
from harness.journal.conversations import Conversation, Gatherer
from harness.journal.records import (
    MASK,
    BeginRecord,
    EndRecord,
    ProbeEntry,
    ProbeRecord,
    Record,
    RunRecord,
    Step,
    StopRecord,
    TurnRecord,
)
from harness.judge.attempt import AttemptJudge
from harness.judge.judge import Judge
from harness.judge.undoing import can_fill
from harness.probe.definition import Probe, Turn
from harness.probe.placeholders import fill_text


def rescore(
    old: RunRecord, records: Iterable[Record], probes: Mapping[str, Probe], recorded: Mapping[str, ProbeEntry]
) -> Iterator[Record]:
    """The records that follow the new journal's header. `recorded` holds the probes of the old one, by id."""
    totals: Counter[str] = Counter()
    end: EndRecord = StopRecord({}, {}, {}, stopped="the recorded run is incomplete")
    is_kept = lru_cache(maxsize=64)(probes.__contains__)
    for name in (name for name in probes if name not in recorded):
        totals["error"] += 1
        yield ProbeRecord(name, "error", "needs a new run: it is not in the journal", "none", {})
    for record in _judged(old, records, probes, recorded):
        if isinstance(record, EndRecord):
            end = record
        elif isinstance(record, ProbeRecord):
            if is_kept(record.id):
                totals[record.status] += 1
                totals["pass"] -= record.revised
                yield record
        elif isinstance(record, BeginRecord | Step) and (record.probe is None or is_kept(record.probe)):
            yield record
    yield replace(end, totals=dict(+totals))


def _judged(
    run: RunRecord, records: Iterable[Record], probes: Mapping[str, Probe], entries: Mapping[str, ProbeEntry]
) -> Iterator[Record]:
    judges = defaultdict[str, Judge](lambda: Judge(run))
    gatherer = Gatherer()

    def again(old: Conversation) -> Iterator[Record]:
        probe, entry = probes.get(old.verdict.id), entries.get(old.verdict.id)
        is_unedited = probe is None or (entry is not None and entry.hash == probe.definition_hash())
        same_script = probe is None or (entry is not None and entry.script == probe.script_hash())
        probe = probe or Probe(old.verdict.id, [], acts=True)
        return _replay(old, probe, judges[old.verdict.worker], run, is_unedited=is_unedited, same_script=same_script)

    for record in records:
        if isinstance(record, EndRecord):
            yield record
        elif isinstance(record, Step) and record.probe is None:
            yield record
            yield from judges[record.worker].see(record)
        elif (conversation := gatherer.add(record)) and not conversation.verdict.revised:
            yield from again(conversation)
    for conversation in gatherer.cut_off():
        yield from again(conversation)


def _replay(
    old: Conversation, probe: Probe, judge: Judge, run: RunRecord, *, is_unedited: bool, same_script: bool
) -> Iterator[Record]:
    was = old.verdict
    if not old.steps:
        yield was
        return
    begin = old.begin or BeginRecord(was.id, was.nonce, was.started or run.started, was.attempt, worker=was.worker)
    judge.see(begin, probe)
    yield begin
    attempt = judge.running
    assert attempt
    obstacle = "" if same_script else "its utterances changed"
    heard, unsettled, verdict = 0, False, None
    for step in old.steps:
        turn = None
        if isinstance(step, TurnRecord):
            turns = probe.cleanup_turns if step.cleanup else probe.main_turns
            if attempt.must_stop and not step.cleanup:
                verdict = verdict or attempt.verdict()
            elif same_script and turns:
                turn = turns[step.n - 1]
                obstacle = obstacle or _obstacle(turn, step, attempt, follows_unsettled=unsettled)
                heard += not (step.cleanup or step.is_answered)
            unsettled = unsettled if step.is_answered else step.unsettled
            # What cannot be checked is still followed, so that its rows and questions are known to be this probe's.
            turn = turn if turn and can_fill(attempt, turn) else Turn(step.say)
        seen = replace(step, checks=[]) if isinstance(step, TurnRecord) else step
        revisions = judge.see(seen, turn)
        if isinstance(step, TurnRecord) and not verdict and bool(attempt.due_answer) != step.is_answered:
            # A reply that fails an `always` gets no answer, whatever was said to it then.
            obstacle = obstacle or "its answers changed" * (not attempt.must_stop)
        yield step if obstacle and is_unedited else seen
        yield from revisions

    if was.status == "error":
        attempt.note("error", was.cause, was.reason)
    if heard < len(probe.turns) and not attempt.must_stop:
        obstacle = obstacle or f"turn {heard + 1} was never sent"
    verdict = verdict or attempt.verdict()
    verdict = replace(verdict, left_out=was.left_out, outcome_unknown=was.outcome_unknown, worker=was.worker)
    if was.cause in ("cut off", "replica") or (is_unedited and (obstacle or not probe.turns)):
        verdict = was
    elif obstacle:
        verdict = replace(was, status="error", reason=f"needs a new run: {obstacle}", cause="stopped", known=False)
        verdict.turn, verdict.halt, verdict.checks = 0, "", []
    judge.see(verdict)
    yield verdict


def _obstacle(turn: Turn, record: TurnRecord, attempt: AttemptJudge, *, follows_unsettled: bool) -> str:
    """Why the journal cannot show how this turn would be judged now, or an empty text."""
    if MASK in as_json([record.say, record.reply, record.fields, record.changes]):
        return f"the journal hides a secret in turn {record.n}"
    say = attempt.due_answer.say if attempt.due_answer else turn.say
    if not record.cleanup and not (can_fill(attempt, turn) and fill_text(say, attempt.variables) == record.say):
        # An edited capture changes what a later turn would have said.
        return "its utterances changed"
    if turn.reads_stores and ((follows_unsettled and not turn.within) or record.unsettled):
        return f"the run did not wait for late writes around turn {record.n}"
    return ""
