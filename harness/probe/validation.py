"""Refuses, before anything is sent, a probe that could not be checked as it is written."""

import re
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from harness.base.errors import UsageError
from harness.base.text import as_json, unknown, wording, words
from harness.journal.records import Shape
from harness.probe.definition import Answer, Capture, Probe, ReplyChecks, Rows, StoreExpectation, Turn, expected_counts
from harness.probe.matchers import Bare, Expectation, Matcher, Undecided, as_matcher, claims_in, compiled, holds, listed
from harness.probe.placeholders import NAME, Variables, fill_text, names_in

BUILT_IN = ("nonce", "now")
_ANCHOR = re.compile(r"\$|\\[ZzB]|\(\?<?!")
_NOTHING = Matcher()
_EMPTY = 'an empty matcher holds for anything. For an empty text, write {"equals": ""}.'
_ECHO = (
    'the turn says the nonce itself, so "nothing found for {{nonce}}" would pass. Ask by other words than the nonce, '
    'or expect a word that only the right answer has, or add a "not" for the wrong one.'
)
_SAMPLE_NONCE = "зюзюцющ"


class _Refusal(ValueError):
    def __init__(self, place: str, problem: object) -> None:
        super().__init__(f"{place}{', ' if isinstance(problem, _Refusal) else ': '}{problem}")


def vet_files(files: Mapping[Path, Iterable[Probe]], shape: Shape | None) -> None:
    for path, probes in files.items():
        for probe in probes:
            vet_probe(probe, shape, str(path))


def vet_probe(probe: Probe, shape: Shape | None, source: str) -> None:
    """With no shape, only what the probe itself shows is checked."""
    place = named = f'probe "{probe.id}"'
    variables = set(BUILT_IN)
    try:
        if probe.id != probe.id.strip() or not probe.id.isprintable():
            raise ValueError("an id may not hold control characters, or spaces at its ends.")
        for name in probe.requires:
            if shape and name not in shape.checks:
                raise _Refusal("requires", unknown("check", name, shape.checks))
        if probe.always:
            place = f"{named}, always"
            _vet_reply_checks(probe.always, shape, variables)
        # The write that the whole probe expects may be that of the first turn to say the nonce.
        may_write = expects_writes(probe.stores)
        for number, turn in enumerate(probe.main_turns, 1):
            place = f"{named}, turn {number}"
            if number == 1 and turn.within:
                raise ValueError("a waiting step counts from a reply, so it cannot come first.")
            if turn.always:
                raise ValueError('"always" is for a cleanup turn.')
            vet_turn(turn, shape, variables, acts=probe.acts, may_write=may_write, always=probe.always)
            may_write = may_write and "nonce" not in names_in(turn.say)
        place = named
        if probe.stores is not UNSET:
            _vet_stores(probe.stores, shape, variables, acts=probe.acts)
        for number, turn in enumerate(probe.cleanup_turns, 1):
            place = f"{named}, cleanup turn {number}"
            if turn.within:
                raise ValueError('a cleanup has no waiting steps. Give the turn a "wait".')
            if turn.answers or turn.row_captures:
                raise ValueError('a cleanup turn has no "answers", and captures from no row. Add a further turn.')
            vet_turn(turn, shape, variables, acts=probe.acts)
    except ValueError as error:
        raise UsageError(f"{source}: {_Refusal(place, error)}") from None


def vet_turn(
    turn: Turn,
    shape: Shape | None,
    variables: set[str],
    *,
    acts: bool,
    may_write: bool = False,
    always: ReplyChecks | None = None,
    nonce: str = _SAMPLE_NONCE,
) -> None:
    """Raises ValueError. Adds the turn's captures to `variables`. Give `nonce` for a turn that spells it out."""
    if turn.within or turn.not_before:
        _vet_waiting_step(turn)
    elif not turn.say.strip():
        raise ValueError('it says nothing. Give it "say", or for a waiting step "within" and "stores".')
    vet_variables(turn.say, variables)
    # What a row gives is known only at the turn's end, and cannot vouch for that row.
    from_rows = set(turn.row_captures)
    for number, answer in enumerate(turn.answers or (), 1):
        _vet_answer(number, answer, shape, variables - from_rows)
    for name, capture in (turn.capture or {}).items():
        _vet_capture(name, capture, turn, shape, variables)
    _vet_reply_checks(turn, shape, variables | from_rows)
    # A row may be matched by what its own turn captured: "Задача №7", then the row with id 7.
    variables.update(turn.capture or ())
    if turn.stores is not UNSET:
        _vet_stores(turn.stores, shape, variables - from_rows, acts=acts)
    for name in turn.known or ():
        valid = _check_names(turn, shape) + [f"always.{check}" for check in _reply_check_names(always)]
        if name not in valid and (shape or turn.stores is UNSET or not name.startswith("stores.")):
            raise _Refusal("known", unknown("check", name, valid))
    if not (may_write and turn.stores is UNSET) and passes_on_echo(turn, variables, nonce):
        raise _Refusal("reply", _ECHO)


def _vet_reply_checks(wanted: Turn | ReplyChecks, shape: Shape | None, variables: Collection[str]) -> None:
    if wanted.reply is not UNSET:
        _vet_reply("reply", wanted.reply, shape, variables)
    for name, expected in (wanted.fields or {}).items():
        _vet_field(name, shape)
        vet_matcher(f"fields.{name}", expected, variables, "equals")


def _vet_reply(place: str, expected: Expectation, shape: Shape | None, variables: Collection[str]) -> None:
    vet_matcher(place, expected, variables, "contains", may_ask=True)
    if shape and not shape.has_judge and any(claims_in(expected)):
        raise _Refusal(place, '"means" needs a model to ask. Give the target a [judge] table.')


def _vet_answer(number: int, answer: Answer, shape: Shape | None, variables: Collection[str]) -> None:
    try:
        _vet_reply("if", answer.if_, shape, variables)
        if not answer.say.strip():
            raise ValueError("it says nothing.")
        vet_variables(answer.say, variables)
    except ValueError as error:
        raise _Refusal(f"answer {number}", error) from None


def _vet_waiting_step(turn: Turn) -> None:
    if replace(turn, stores=UNSET, within=0, not_before=0, known=None, note=None) != Turn():
        raise ValueError('a waiting step says nothing, and has only "within", "not_before" and "stores" to check.')
    if not turn.within or turn.stores is UNSET:
        raise ValueError('a waiting step needs "within" and "stores".')
    if turn.not_before and not expects_writes(turn.stores):
        raise ValueError('"not_before" needs a change to wait for in "stores".')


def passes_on_echo(turn: Turn, variables: Collection[str] = BUILT_IN, nonce: str = _SAMPLE_NONCE) -> bool:
    """The turn expects no write, and any reply that quotes the utterance would do, because of the nonce in it."""
    if turn.reply is UNSET or expects_writes(turn.stores) or any(how.regex for how in (turn.capture or {}).values()):
        return False
    samples = _samples(variables) | {"nonce": nonce}
    said = " ".join([turn.say, *(answer.say for answer in turn.answers or ())])
    echo = f"ъъ {fill_text(said, samples)} ъъ"
    return (
        nonce in echo
        and _asks_only_for(turn.reply, echo, samples)
        and not _asks_only_for(turn.reply, echo.replace(nonce, ""), samples)
    )


def _asks_only_for(expected: Expectation, text: str, variables: Variables) -> bool:
    """A `not`, a `day` or a `means` asks for more: it tells the wrong answer from the right one."""
    matcher = as_matcher(expected, "contains")
    return (
        matcher.not_ is matcher.day is matcher.means is UNSET
        and holds(replace(matcher, any_=UNSET), text, variables, "contains")
        and (matcher.any_ is UNSET or any(_asks_only_for(option, text, variables) for option in matcher.any_))
    )


def _samples(variables: Collection[str]) -> dict[str, Any]:
    """A value for each variable, none of which is a part of another."""
    return {name: f"9{number}09" for number, name in enumerate(sorted(variables))} | {
        "now": datetime(2001, 2, 3, tzinfo=UTC)
    }


def vet_variables(template: Any, variables: Collection[str]) -> None:
    for name in names_in(template):
        if name not in variables:
            raise ValueError(unknown("variable", name, sorted(variables)))


def vet_matcher(
    place: str, expected: Expectation, variables: Collection[str], bare: Bare, *, may_ask: bool = False
) -> None:
    try:
        if not may_ask and any(claims_in(expected)):
            raise ValueError('"means" is only for the reply to a turn.')
        _vet_matcher(expected, variables, bare, nullable=place.startswith("stores."))
    except ValueError as error:
        raise _Refusal(place, error) from None


def _vet_matcher(expected: Expectation, variables: Collection[str], bare: Bare, *, nullable: bool) -> None:
    matcher = as_matcher(expected, bare)
    if matcher == _NOTHING or matcher.any_ == []:
        raise ValueError(_EMPTY)
    for value in (matcher.equals, matcher.exact):
        if value is UNSET:
            continue
        if bare == "contains" and not isinstance(value, str):
            raise ValueError("a reply is text. Put the expected value in quotes.")
        if value is None and not nullable:
            raise ValueError(
                "a misspelt expression gives null too, so null cannot be expected. "
                "Have the target say `body.x || ''`, and expect \"\"."
            )
        vet_variables(value, variables)
    for parts, content in (
        (matcher.contains, wording),
        (matcher.word, words),
        (matcher.lemma, words),
        (matcher.means, words),
    ):
        if parts is not UNSET:
            if not all(isinstance(part, str) for part in listed(parts)):
                raise ValueError("a reply is text. Put the expected value in quotes.")
            if not parts or not all(map(content, listed(parts))):
                raise ValueError(_EMPTY)
            vet_variables(parts, variables)
    if matcher.regex is not UNSET:
        _vet_regex(matcher.regex, variables)
    if matcher.day is not UNSET:
        _vet_day(matcher.day, variables)
    if matcher.not_ is not UNSET:
        if isinstance(matcher.not_, list) and bare == "contains":
            raise ValueError('a list under "not" is ambiguous. For none of them, write {"not": {"any": [...]}}.')
        _vet_matcher(matcher.not_, variables, bare, nullable=nullable)
    for option in matcher.any_ or ():
        _vet_matcher(option, variables, bare, nullable=nullable)


def _vet_day(day: str, variables: Collection[str]) -> None:
    if "now" not in variables:
        raise ValueError('"day" is only for a probe.')
    vet_variables(day, variables)
    if set(names_in(day)) <= {"now"}:
        try:
            holds(Matcher(day=day), "", _samples(()), "contains")
        except Undecided:
            raise ValueError('"day" is a date such as 2027-01-03, {{now+1d}} or a capture.') from None


def _vet_regex(pattern: str, variables: Collection[str]) -> None:
    if not pattern:
        raise ValueError(_EMPTY)
    if "\b" in pattern:
        raise ValueError("JSON reads \\b as a backspace. Write \\\\b for a word boundary.")
    vet_variables(pattern, variables)
    filled = fill_text(pattern, _samples(variables), re.escape)
    if compiled(filled).search("") and not _ANCHOR.search(pattern):
        raise ValueError(f"the regex {as_json(pattern)} matches an empty text, and so it matches anything.")


def _vet_field(name: str, shape: Shape | None) -> None:
    if shape and name not in shape.fields:
        raise ValueError(f"{unknown('field', name, shape.fields)} The target names its fields under [chat].")


def _vet_capture(name: str, capture: Capture, turn: Turn, shape: Shape | None, variables: Collection[str]) -> None:
    try:
        if name in BUILT_IN or not NAME.fullmatch(name):
            raise ValueError("a capture's name is one word, other than nonce and now.")
        sources = [source for source in (capture.regex, capture.field, capture.store) if source is not None]
        if len(sources) != 1 or not (capture.store is capture.column is None or (capture.store and capture.column)):
            raise ValueError('give either "regex" or "field", or "store" with "column".')
        if capture.field == "":
            raise ValueError('"field" is empty.')
        if capture.store and shape:
            _vet_captured_store(capture.store, (turn.stores or {}).get(capture.store), shape)
        if capture.field is not None:
            _vet_field(capture.field, shape)
        if capture.regex is not None:
            _vet_regex(capture.regex, variables)
    except ValueError as error:
        raise _Refusal(f"capture.{name}", error) from None


def _vet_captured_store(name: str, expected: StoreExpectation | None, shape: Shape) -> None:
    if name not in shape.stores:
        raise ValueError(unknown("store", name, shape.stores))
    if not shape.stores[name].keyed:
        raise ValueError("the target gives this store no `key`, so its rows are not known.")
    if shape.stores[name].noisy and not isinstance(expected, Rows):
        raise ValueError('others write to this noisy store. Tell the row by a "match" in the turn\'s "stores".')


def _vet_stores(
    stores: Mapping[str, StoreExpectation], shape: Shape | None, variables: Collection[str], *, acts: bool
) -> None:
    if shape and not shape.stores:
        raise ValueError('"stores" cannot be checked, because the target has no stores.')
    for name, expected in stores.items():
        place = f"stores.{name}"
        if isinstance(expected, Rows):
            if expected == Rows() or expected.match == {}:
                raise _Refusal(place, 'an empty expectation. Write 0 for no change, or "any".')
            if expected.match and not any(expected.counts):
                raise _Refusal(place, '"match" has no row to fit, because every count is 0.')
            for column, matcher in (expected.match or {}).items():
                vet_matcher(f"{place}.match.{column}", matcher, variables, "equals")
        if shape is None:
            continue
        if name not in shape.stores:
            raise ValueError(unknown("store", name, shape.stores))
        store = shape.stores[name]
        if isinstance(expected, Rows) and not store.keyed:
            raise _Refusal(place, "the target gives this store no `key`, so only a net change, a number, is known.")
        if store.noisy and expected != "any" and not (isinstance(expected, Rows) and expected.match):
            raise _Refusal(place, 'others write to this noisy store, so a bare count proves nothing. Add a "match".')
        if store.acts and not acts and expects_write(expected):
            raise _Refusal(place, 'a change here touches a device or service. Mark the probe "acts": true.')


def expects_write(expected: StoreExpectation) -> bool:
    return any(expected_counts(expected))


def expects_writes(stores: Mapping[str, StoreExpectation] | UnsetType) -> bool:
    return stores is not UNSET and any(map(expects_write, stores.values()))


def _reply_check_names(wanted: Turn | ReplyChecks | None) -> list[str]:
    if wanted is None:
        return []
    fields = [f"fields.{name}" for name in wanted.fields or ()]
    return ["reply"] * (wanted.reply is not UNSET) + ["max_ms"] * bool(wanted.max_ms) + fields


def _check_names(turn: Turn, shape: Shape | None) -> list[str]:
    stores = [] if turn.stores is UNSET else list(shape.stores if shape else turn.stores)
    return [
        *_reply_check_names(turn),
        *(name for name in ("within", "not_before") if getattr(turn, name)),
        *(f"capture.{name}" for name in turn.capture or ()),
        *(f"stores.{name}" for name in stores),
    ]
