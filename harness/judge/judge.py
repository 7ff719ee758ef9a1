"""The judge: one fold over the records of one conversation. A live run, pytest and `rescore` all feed it."""

from collections import defaultdict
from datetime import datetime
from zoneinfo import ZoneInfo

from msgspec import UNSET

from harness.journal.changes import Total, counted
from harness.journal.records import (
    AnyStep,
    BeginRecord,
    Change,
    Changes,
    ProbeRecord,
    ReadingRecord,
    Record,
    RemoveRecord,
    ResetRecord,
    Row,
    RunRecord,
    Shape,
    Step,
    TurnRecord,
    each_row,
)
from harness.judge.attempt import AttemptJudge, describe_fall, describe_harm
from harness.judge.footprint import Footprint
from harness.judge.leaks import LeakDetector
from harness.judge.leftovers import Leftovers
from harness.judge.ownership import Author, Ownership, Place, Whose
from harness.judge.revisions import Revisions
from harness.probe.definition import Probe, Turn

RESET_SENDS = 4
# What a record is judged by: a `begin` by its probe, and a turn by its turn.
Standard = Probe | Turn | None


class Judge:
    def __init__(self, run: RunRecord, *, typed: bool = False) -> None:
        """`typed`: a person types each turn."""
        self.running: AttemptJudge | None = None
        # Why nothing more may be sent.
        self.halt = ""
        self.ownership = Ownership()
        self.leftovers = Leftovers()
        self._shape = run.shape or Shape()
        self._stores = self._shape.stores
        self._zone = ZoneInfo(run.timezone) if run.timezone else None
        self._typed = typed
        self._leaks = LeakDetector()
        self._revisions = Revisions(run.poll)
        # The attempt whose last turn has had no reading since.
        self._unread: Author | None = None
        self._last_speaker: Author | None = None
        self._unproven_resets = 0

    @property
    def is_halted(self) -> bool:
        return bool(self.halt or (self.running and self.running.halt))

    def see(self, record: Record, standard: Standard = None) -> list[ProbeRecord]:
        """Writes its checks and marks into the record. Gives the earlier verdicts that this record changes."""
        if isinstance(record, Step):
            return self._see_step(record, standard if isinstance(standard, Turn) else None)
        if isinstance(record, BeginRecord) and isinstance(standard, Probe):
            self._begin(record, standard)
        elif isinstance(record, ProbeRecord) and not record.revised:
            self._end(record)
        return []

    def mark(self, step: AnyStep) -> list[Whose]:
        """Says on each row of the step whose it is, and whether it counts. It changes nothing in the judge."""
        running, during_turn = self.running and self.running.author, self._is_during_turn(step)
        owners = []
        for store, row in each_row(step.changes):
            owners.append(whose := self.ownership.whose(store, row, during_turn=during_turn))
            ended = whose if isinstance(whose, Author) and whose is not running else None
            is_own = whose is running or (whose == "unproven" and row.before is not None)
            row.foreign = whose == "owner" and row.before is not None
            row.probe = ended.probe if ended else ""
            is_late = ended is not None and (row.before is None or self._revisions.is_within_poll(ended.cleaned_at))
            row.aside = is_late or (row.background and not is_own)
        return owners

    def deletes_under_way(self) -> dict[Place, float]:
        """The rows that still stand less than `poll` after their probe asked for them to go, and when it asked."""
        asked = ((place, author.cleaned_at) for place, author in self.ownership.claims.items())
        return {place: moment for place, moment in asked if moment and self._revisions.is_within_poll(moment)}

    def _is_during_turn(self, step: AnyStep) -> bool:
        if self.running is None or not isinstance(step, TurnRecord | ReadingRecord):
            return False
        return isinstance(step, TurnRecord) or self.running.turns_sent > 0

    def _begin(self, record: BeginRecord, probe: Probe) -> None:
        if self.running and self.running.begin.nonce == record.nonce:
            # A test in Python tells what it will do only as it goes.
            self.running.begin, self.running.probe = record, probe
            return
        author = Author(probe.id, record.nonce, probe.acts)
        if any(store.keyed for store in self._stores.values()):
            self.ownership.authors[record.nonce] = author
        now = datetime.fromisoformat(record.started)
        footprint = Footprint(author, self.ownership, has_leave=self._typed)
        self.running = AttemptJudge(record, probe, self._shape, footprint, now.astimezone(self._zone or now.tzinfo))
        self._unproven_resets = 0

    def _end(self, verdict: ProbeRecord) -> None:
        running, self.running = self.running, None
        self.ownership.unproven.clear()
        if verdict.halt:
            self.halt = f'to do no more harm, nothing was sent after probe "{verdict.id}": {verdict.halt}'
        if running and running.turns_sent:
            self._last_speaker = running.author
            self._revisions.note_verdict(running.author, verdict, reads_stores=running.reads_stores)

    def _see_step(self, step: AnyStep, turn: Turn | None) -> list[ProbeRecord]:
        running, during_turn, halt = self.running, self._is_during_turn(step), self.halt
        if isinstance(step, RemoveRecord) and (author := self.ownership.claims.get((step.store, step.key))):
            author.cleaned_at = step.read_at
        own = {store: running.footprint.own(store) for store in step.changes} if running else {}
        revisions = self._take_rows(step, turn, during_turn=during_turn) if step.changes else []
        changes = counted(step.changes)

        if running and (during_turn or step.cleanup):
            running.footprint.add(
                {name: change for name, change in step.changes.items() if not self._stores[name].listens}
            )
            if isinstance(step, RemoveRecord) and not step.error:
                running.footprint.swept.add((step.store, step.key))
            running.reads_stores |= isinstance(step, ReadingRecord) and not step.cleanup
        if running and (during_turn or isinstance(step, RemoveRecord)):
            running.see(step, turn, changes, own)
        else:
            self._see_between_turns(step, changes)
        if running and changes:
            running.footprint.disown_bystanders(changes)
        if isinstance(step, ResetRecord | TurnRecord):
            self._see_reply(step, turn)

        if (step.stray or self.halt != halt) and not (running and running.turns_sent):
            revisions += self._revisions.doubt_latest(step.error if step.stray else self.halt)

        if not step.error or step.read_at:
            self._unread = None
        elif running and isinstance(step, TurnRecord) and not step.unsent:
            self._unread = running.author
        self._revisions.note_reading(step.read_at)
        return revisions

    def _take_rows(self, step: AnyStep, turn: Turn | None, *, during_turn: bool) -> list[ProbeRecord]:
        speaker = self.running.probe.id if self.running and (during_turn or step.cleanup) else ""
        late: defaultdict[Author, Total] = defaultdict(Total)
        for (store, row), whose in zip(each_row(step.changes), self.mark(step), strict=True):
            # A message has been heard, and does not stand.
            if not self._stores[store].listens:
                self.ownership.note(store, row, whose)
                if (store, row.key) not in self.ownership.claims:
                    is_watched = during_turn or (row.foreign and not self._stores[store].acts)
                    is_news = is_watched and not (row.aside or row.probe or self._stores[store].noisy)
                    self.leftovers.note(store, row, speaker, is_news=is_news)
            if isinstance(whose, Author) and row.before is None and (row.aside or step.cleanup) and not row.background:
                is_repeat = any(repeats(row) for name, repeats in whose.repeats if name == store)
                late[whose].add({} if is_repeat else {store: Change(1, [Row(row.key, after=row.after)])})
        for store, change in step.changes.items():
            if not (self._stores[store].keyed or self._stores[store].noisy) and (speaker or change.net < 0):
                self.leftovers.net[store] += change.net
        return [one for author, rows in late.items() for one in self._charge(author, rows.changes(), step, turn)]

    def _charge(self, author: Author, rows: Changes, step: AnyStep, turn: Turn | None) -> list[ProbeRecord]:
        """Puts rows that came after its turns down to their probe."""
        seconds = round(step.read_at - author.replied_at, 3)
        problem = "one more row with its nonce came late"
        problem += f", within {seconds:.2g} s of its last reply" if step.read_at else ""
        unasked = {store: change for store, change in rows.items() if store not in author.unbounded}
        if self.running and self.running.author is author:
            # A cleanup turn's own `stores` has the say over them.
            if turn is None or turn.stores is UNSET:
                self.running.see_late_rows(step, unasked, problem)
            return []
        if rows.keys() - self._shape.listening:
            step.lag = max(step.lag, seconds)
        for store in rows:
            if self._stores[store].acts and not author.may_act:
                self._stop(f'stores.{store}: probe "{author.probe}", not marked "acts", touched a device or service')
        return self._revisions.for_late_rows(author, unasked, problem) if unasked else []

    def _see_between_turns(self, step: AnyStep, changes: Changes) -> None:
        """What changes here is credited to no probe: it came late, by the reset phrase, or from somebody else."""
        running, unread = self.running, self._unread
        speaker = running.author if running and running.turns_sent else self._last_speaker
        when = (
            "at a `remove` call"
            if isinstance(step, RemoveRecord)
            else "at a reset, by a late write or by the reset itself"
        )
        when = f'by a late write of probe "{unread.probe}"' if unread else when
        for name, change in changes.items():
            store = self._stores[name]
            if store.acts:
                if speaker and not speaker.may_act:
                    self._stop(
                        f'stores.{name}: a device or service changed after probe "{speaker.probe}", not marked "acts"'
                    )
            elif store.noisy:
                continue
            elif owners := [row for row in change.rows if row.foreign]:
                self._stop(f"stores.{name}: {describe_harm(owners)} {when}")
            elif not store.keyed and (lost := min(-change.net, -self.leftovers.net[name])) > 0:
                self._stop(f"stores.{name}: {describe_fall(lost)} {when}")
        if running and step.error:
            running.note("error", "call", f"before {'the cleanup' if step.cleanup else 'turn 1'}: {step.error}", step)

    def _see_reply(self, step: ResetRecord | TurnRecord, turn: Turn | None) -> None:
        due = self.running and self.running.due_answer
        leak = self._leaks.see(step, UNSET if turn is None else due.if_ if due else turn.reply)
        if self.running is None or step.cleanup:
            return
        if isinstance(step, ResetRecord) and not step.error:
            self.running.isolation = "verified" if step.proven else "fresh" if step.by == "fresh" else "sent"
            self._unproven_resets += step.proven is False
            if self._unproven_resets == RESET_SENDS:
                culprit = f'probe "{self._leaks.suspect}"' if self._leaks.suspect else "somebody before this run"
                leak = f"{RESET_SENDS} resets failed their proof: a question left unanswered by {culprit} may be open"
        if leak:
            self.running.note("leak", "leak", leak)

    def _stop(self, harm: str) -> None:
        """Harm that the running probe cannot be blamed for."""
        self.halt = self.halt or harm
        if running := self.running:
            running.may_clean_up = False
            running.halt = running.halt or harm
            running.note("error", "harm", f"{'stopped' if running.turns_sent else 'not sent'}: {harm}")
