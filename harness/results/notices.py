"""What a run leaves open, and how it is summed up. The terminal and every report take their wording from here."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from harness.base.shelves import Shelf
from harness.base.text import clip, plural
from harness.journal.records import Leftover, ProbeEntry, RunRecord
from harness.probe.definition import VARIED
from harness.results.outcome import CHECKED, FAILING, NOT_MEASURED, STATES, State, state_label
from harness.results.run import RunResult

REMOVED_NOTHING = "the `remove` call was accepted, but the row stayed"
_ITEMS_SHOWN = 20
_HARM = (
    "This is harm: your data or a device changed, and no check asked for that. Unless you did it yourself, put it "
    "back by hand from what the journal shows, and leave the probe out until the assistant is fixed."
)
_UNKNOWN = "The assistant may or may not have acted on a turn. Look at the stores before you send these again."
_NOT_REMOVED = "Correct the store's `remove` in the target, then run `{}`."
_LEFT_BEHIND = (
    "The run did not delete these rows. `{}` tries again, with their store's `remove` or their "
    "probe's cleanup turns, and says why any row stays. Where there is neither, first give the store a `remove`."
)
_AFTER_HARM = " The command says no cleanup turn of a probe that met with harm, since the turn may do harm again."
_YOURS = "No cleanup puts these back. The journal shows each row as it was, if its store has a `key`."
_APPEARED = (
    "No nonce shows whether a probe added these rows or you did, so they stay. Delete those that are not yours. "
    "Such a row can make a count pass or fail, so `match` the nonce, and name what others write in `background`."
)
_AT_A_RESET = "The cause is a late write, the reset itself, or somebody else. For a late write, raise `settle`."
_SLOW = "Raise `settle` in the target, unless that write was somebody else's."
_STILL_ASKING = "Cancel it yourself, or the assistant may take your next sentence for the answer."
_NOW_PASSING = 'If the assistant is fixed, take "known" off these checks.'


class Notice(NamedTuple):
    """Something about a run that no probe's status shows."""

    title: str
    items: list[str]
    # The run cannot count as a measurement of all that it planned.
    incomplete: bool = False
    # What it means and what to do, where the title and the items do not say.
    advice: str = ""
    # The title under which programs find it, if that is another.
    filed_under: str = ""


class Headline(NamedTuple):
    tone: Literal["ok", "warn", "bad"]
    words: str
    totals: str


def notices(run: RunResult) -> list[Notice]:
    end = run.end
    cut_short = [end.stopped] if end and end.stopped else []
    if not run.is_closed:
        cut_short = cut_short or ["the journal has no end: the run was killed, or is still going"]
    unmeasured = [] if run.states().keys() & set(CHECKED) else ["none passed and none failed"]
    unknown = (tries[0].verdict.id for tries in run.remarkable() if any(t.verdict.outcome_unknown for t in tries))
    now_passing = (
        f"{tries[0].verdict.id}, {check}"
        for tries in run.remarkable()
        for check in tries[0].now_passing
        if run.header.failed_before.get(tries[0].verdict.id) != "known" and all(check in t.now_passing for t in tries)
    )
    slow = f"the run raised its wait from {run.header.settle:g} s to {run.longer_settle:g} s"
    left = end.left_behind if end else []
    yours = (_describe_yours(one) for one in left if one.change != "added")
    added = (_describe_left(one, run) for one in left if one.change == "added")
    cleanup = shlex.join(["probes", "cleanup", str(run.path)])
    found = [
        _notice("The run is incomplete", cut_short, incomplete=True, advice=_HARM if end and end.harm else ""),
        _notice("The canary did not pass", _canary_miss(run)),
        _notice("Failures by kind of variation", _failed_variations(run)),
        _notice("No probe was checked", unmeasured, incomplete=True),
        _notice("Outcome unknown", unknown, advice=_UNKNOWN),
        _notice("A write took longer than `settle`", [slow] * bool(run.longer_settle), advice=_SLOW),
        _notice("A `remove` call failed", run.failed_removals, advice=_NOT_REMOVED.format(cleanup)),
        _notice("Your rows were removed or changed", yours, advice=_YOURS)._replace(filed_under="Left behind"),
        _notice("Left behind", added, advice=_LEFT_BEHIND.format(cleanup) + _AFTER_HARM * bool(end and end.harm)),
        _notice(
            "Appeared during a probe, and may be yours",
            map(_describe_appeared, end.appeared if end else []),
            advice=_APPEARED,
        ),
        _notice("Changed at a reset, and credited to no probe", run.changed_at_resets, advice=_AT_A_RESET),
        _notice(
            "A question may still be parked after the last reset",
            list(filter(None, [run.last_reset_trouble])),
            advice=_STILL_ASKING,
        ),
        _notice("Known failures that now pass", now_passing, advice=_NOW_PASSING),
    ]
    return [notice for notice in found if notice.items]


def flaky_notice(probes: Iterable[str]) -> Notice:
    return _notice("Flaky, though the latest run passed", probes)


def filed_notices(run: RunResult) -> dict[str, Notice]:
    """By the titles that JUnit and `probes compare` give them, which programs rely on."""
    filed: dict[str, Notice] = {}
    for notice in notices(run):
        title = notice.filed_under or notice.title
        earlier = filed[title].items if title in filed else []
        filed[title] = notice._replace(title=title, items=earlier + notice.items)
    return filed


def headline(states: Iterable[State], noticed: Sequence[Notice]) -> Headline:
    """Green only when every probe passed and nothing is left open."""
    counts = Counter(states)
    totals = ", ".join(f"{counts[state]} {state_label(state)}" for state in STATES if counts[state]) or "no probes"
    incomplete = any(notice.incomplete for notice in noticed) or any(counts[state] for state in NOT_MEASURED)
    if any(counts[state] for state in FAILING):
        return Headline("bad", "Failed, and not fully measured" if incomplete else "Failed", totals)
    if incomplete or not (counts["pass"] or counts["known"]):
        return Headline("warn", "Not fully measured", totals)
    if counts["pass"] < counts.total():
        return Headline("warn", "Not every probe passed", totals)
    return Headline("warn", "Passed, with warnings", totals) if noticed else Headline("ok", "Passed", totals)


def conditions(run: RunRecord) -> list[str]:
    """How a run differed from a plain one."""
    found = [f"defect {name}" for name in run.defects]
    found += [f"{len(run.planned)} of {len(run.probes)} probes selected"] * (len(run.planned) < len(run.probes))
    found += [f"{run.repeat} times each"] * (run.repeat > 1)
    found += [f"{run.min_pass} must pass"] * bool(run.min_pass) + ["no resets"] * run.no_reset
    found += [f"canary {run.canary}"] * bool(run.canary)
    found += [f"shuffled with seed {run.seed}"] * (run.seed is not None)
    return found + ["rescored, with nothing sent"] * bool(run.rescore_of)


def describe_totals(run: RunResult) -> str:
    """Of the attempts: `23 pass, 2 fail (1 known)`"""
    states = run.states()
    known = f" ({states['known']} known)" if states["known"] else ""
    parts = [f"{count} {status}{known * (status == 'fail')}" for status, count in run.totals().items()]
    unreached = sum(map(run.times, run.header.planned)) - states.total()
    parts += [f"{unreached} not reached"] * (unreached > 0)
    if excused := run.header.min_pass and sum(outcome.is_excused for outcome in run.outcomes()):
        parts.append(f"{plural(excused, 'probe')} excused by --min-pass {run.header.min_pass}")
    return ", ".join(parts if states.keys() & set(CHECKED) else [*parts, "no probe was checked"])


def variation_kind(entry: ProbeEntry) -> str:
    """Empty for a probe that `probes vary` did not make."""
    return entry.id.rpartition("~")[2] if VARIED in entry.tags and "~" in entry.id else ""


def _canary_miss(run: RunResult) -> list[str]:
    if not (miss := run.canary_miss()):
        return []
    # The header has the order, since a rescored journal may lack some probes' records.
    places = ["before any other probe", *(f"first after {probe}" for probe in run.header.canary_after)]
    return [f"{miss.verdict.id}: {miss.state}, {places[miss.verdict.attempt - 1]}"]


def _failed_variations(run: RunResult) -> list[str]:
    checked, failed = Counter[str](), defaultdict[str, list[str]](list)
    varied = Shelf(bool, ((one.id, True) for one in run.header.probes if variation_kind(one)))
    for outcome in run.outcomes() if varied else ():
        if outcome.id in varied and outcome.state in CHECKED:
            original, _, kind = outcome.id.rpartition("~")
            checked[kind] += 1
            if outcome.state in FAILING:
                failed[kind].append(original)
    return [f"{kind}, {len(ids)} of {checked[kind]}: {', '.join(ids)}" for kind, ids in sorted(failed.items())]


def _describe_yours(left: Leftover) -> str:
    if left.change == "net":
        return f"{left.store}: {plural(-left.net, 'row')} fewer than before the run"
    when = f"during {left.probe}" if left.probe else "between probes"
    return f"{left.store}: your row {left.key} was {left.change} {when}"


def _describe_left(left: Leftover, run: RunResult) -> str:
    stayed = f"; {REMOVED_NOTHING}" * (f"{left.store} {left.key}" in run.idle_removals)
    return f"{left.store}: row {left.key} added by {left.probe}{stayed}"


def _describe_appeared(new: Leftover) -> str:
    what = f"{new.net:+} rows" if new.change == "net" else f"row {new.key} appeared during {new.probe}"
    return f"{new.store}: {what}"


def _notice(title: str, items: Iterable[str], *, incomplete: bool = False, advice: str = "") -> Notice:
    rest = iter(items)
    shown = [clip(item, 600) for item in islice(rest, _ITEMS_SHOWN)]
    hidden = sum(1 for _ in rest)
    return Notice(title, shown + [f"and {hidden} more, in the journal"] * (hidden > 0), incomplete, advice)
