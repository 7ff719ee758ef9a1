"""What a probe makes of a reply: its checks, its captures, and the answer that it calls for."""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET, to_builtins

from harness.base.text import as_json, as_text, plural
from harness.journal.records import Changes, Check, Shape, TurnRecord
from harness.judge.checks import STILL, check, check_value, concerned
from harness.probe.definition import Answer, Capture, ReplyChecks, Turn
from harness.probe.matchers import OPINIONS, Expectation, Undecided, claims_in, holds, search
from harness.probe.placeholders import Variables, each_time, fill_text, names_in


def claims(turn: Turn, always: ReplyChecks | None, record: TurnRecord, variables: Variables) -> list[str]:
    """All that the model may have to judge about this reply, as far as the captures are there to say it."""
    expectations = [turn.reply, UNSET if always is None else always.reply]
    expectations += [answer.if_ for answer in turn.answers or () if _is_question(record)]
    templates = (claim for expected in expectations if expected is not UNSET for claim in claims_in(expected))
    return [fill_text(claim, variables) for claim in templates if variables.keys() >= set(names_in(claim))]


def check_reply(wanted: Turn | ReplyChecks, record: TurnRecord, variables: Variables, prefix: str = "") -> list[Check]:
    checks = []
    if wanted.reply is not UNSET:
        with_opinions = _with_opinions(wanted.reply, record, variables)
        checks.append(check_value(f"{prefix}reply", wanted.reply, record.reply, with_opinions, "contains"))
        checks[-1].model_judged = OPINIONS in with_opinions
    for name, expected in (wanted.fields or {}).items():
        checks.append(check_value(f"{prefix}fields.{name}", expected, record.fields.get(name), variables, "equals"))
    if (limit := wanted.max_ms) is not None and (ms := record.ms) is not None:
        checks.append(check(f"{prefix}max_ms", ms <= limit, f"at most {limit:g} ms", f"took {ms:g} ms"))
    return checks


def fitting_answer(unused: list[Answer], record: TurnRecord, variables: Variables) -> Answer | None:
    for answer in unused if _is_question(record) else ():
        if holds(answer.if_, record.reply, _with_opinions(answer.if_, record, variables), "contains"):
            return answer
    return None


def capture_from_reply(turn: Turn, record: TurnRecord, variables: dict[str, Any]) -> Iterator[Check]:
    for name, how in (turn.capture or {}).items():
        if how.regex:
            found = (search(how.regex, record.reply or "", then) for then in each_time(variables))
            yield _keep(name, next(filter(None, found), None), f"regex {as_json(how.regex)}", variables)
        elif how.field:
            yield _keep(name, record.fields.get(how.field), f"field {how.field}", variables)


def capture_from_rows(turn: Turn, changes: Changes, shape: Shape, variables: dict[str, Any]) -> Iterator[Check]:
    for name, how in turn.row_captures.items():
        rows = written_rows(turn, how, changes, shape, variables)
        value = rows[0].get(how.column) if len(rows) == 1 and isinstance(rows[0], dict) else None
        seen = "found none" if len(rows) == 1 else f"saw {plural(len(rows), 'row')} added or changed"
        yield _keep(name, value, f"column {how.column} of one row of {how.store}", variables, seen)


def written_rows(turn: Turn, how: Capture, changes: Changes, shape: Shape, variables: Variables) -> list[Any]:
    store = how.store or ""
    change, wanted = changes.get(store, STILL), (turn.stores or {}).get(store)
    if shape.stores[store].noisy and not variables.keys() >= set(names_in(to_builtins(wanted))):
        return []
    return [row.after for row in concerned(wanted, [*change.added, *change.changed], shape.stores[store], variables)]


def _keep(name: str, value: Any, source: str, variables: dict[str, Any], seen: str = "found none") -> Check:
    """An empty capture would match anything later, so it fails."""
    found = value is not None and as_text(value).strip() != ""
    if found:
        variables[name] = value
    else:
        variables.pop(name, None)
    return check(f"capture.{name}", found, f"a value from {source}", seen)


def _is_question(record: TurnRecord) -> bool:
    return "?" in (record.reply or "")


def _with_opinions(expected: Expectation, record: TurnRecord, variables: Variables) -> Variables:
    """Every claim needs an opinion first, so that no `not` or `any` can make a pass of the model's error."""
    recorded, opinions = {opinion.claim: opinion for opinion in record.opinions}, {}
    for template in claims_in(expected):
        claim = fill_text(template, variables)
        if claim not in recorded:
            raise Undecided(f"needs a new run: [judge] was never asked about {as_json(claim)}")
        if recorded[claim].error:
            raise Undecided(recorded[claim].error)
        opinions[template] = recorded[claim].holds
    return {**variables, OPINIONS: opinions} if opinions else variables
