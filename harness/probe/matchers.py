"""What a reply, a field or a column must be."""

import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from harness.base import limits
from harness.base.errors import HarnessError
from harness.base.text import DASHES, QUOTES, as_json, as_text, composed, fold, plain_signs, wording, words
from harness.probe.lemmas import has_lemmas
from harness.probe.placeholders import LANGUAGE, Variables, each_time, fill, fill_text, sole_name

# What a bare value stands for: `contains` for a reply, `equals` elsewhere.
Bare = Literal["contains", "equals"]
# Among the variables: what the target's [judge] holds of each `means`.
OPINIONS = "@opinions"


class Matcher(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """Every key must hold. All but `exact` ignore letter case, ё/е, and kinds of space, quote and dash."""

    equals: Any = UNSET
    """Is this value. `false`, `0`, `"0"` and `""` all differ."""
    contains: str | list[str] | UnsetType = UNSET
    """Contains this text, or each text of a list."""
    word: str | list[str] | UnsetType = UNSET
    """Contains this text, or each of a list, as whole words: `перезагрузи` is not `перезагрузил`."""
    regex: str | UnsetType = UNSET
    """Has a match for this Python regular expression."""
    exact: Any = UNSET
    """Is this value, letter for letter."""
    not_: "Expectation | UnsetType" = msgspec.field(default=UNSET, name="not")
    """Does not fit this matcher."""
    any_: "list[Expectation] | UnsetType" = msgspec.field(default=UNSET, name="any")
    """Fits one of these matchers."""
    lemma: str | list[str] | UnsetType = UNSET
    """Like `word`, but each word may be inflected."""
    day: str | UnsetType = UNSET
    """Names this date, such as `2027-01-03` or `{{now+1d}}`, and no other but today."""
    means: str | list[str] | UnsetType = UNSET
    """Says this, or each of a list, in the opinion of the target's `[judge]`."""


Expectation = Matcher | str | int | float | bool | list[Any] | None

_OTHER_SPACE = re.compile(r"[^\S\n ]")
_STAND_IN_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f]")
_ESCAPE_OR_DASH = re.compile(rf"\\?({DASHES.pattern})|\\.")


class Undecided(HarnessError):
    """A matcher can be said neither to hold nor to fail."""


def as_matcher(expected: Expectation, bare: Bare) -> Matcher:
    if isinstance(expected, Matcher):
        return expected
    return Matcher(contains=expected) if bare == "contains" else Matcher(equals=expected)  # type: ignore[arg-type]


def holds(expected: Expectation, value: Any, variables: Variables, bare: Bare) -> bool:
    matcher = as_matcher(expected, bare)
    if value is None and not _names_null(matcher):
        # Otherwise `not` would pass on a value that is not there.
        return False
    may_tell_time = matcher.day is not UNSET or "now" in as_json(matcher)
    times = each_time(variables) if may_tell_time else [variables]
    if not any(_own_keys_hold(matcher, value, then) for then in times):
        return False
    if matcher.not_ is not UNSET and holds(matcher.not_, value, variables, bare):
        return False
    return matcher.any_ is UNSET or any(holds(option, value, variables, bare) for option in matcher.any_)


def claims_in(expected: Expectation) -> Iterator[str]:
    """Each `means`, with its placeholders unfilled."""
    if isinstance(expected, Matcher):
        yield from listed(expected.means or [])
        for inner in (expected.not_ or None, *(expected.any_ or ())):
            yield from claims_in(inner)


def _own_keys_hold(matcher: Matcher, value: Any, variables: Variables) -> bool:
    if matcher.equals is not UNSET and not _equal(matcher.equals, value, variables, folded=True):
        return False
    if matcher.exact is not UNSET and not _equal(matcher.exact, value, variables, folded=False):
        return False
    if matcher.contains is not UNSET:
        parts = [fill_text(part, variables) for part in listed(matcher.contains)]
        if not _contains(_searchable(value), parts):
            return False
    if matcher.word is not UNSET:
        text = _spaced(_searchable(value))
        if not all(_spaced(fill_text(part, variables)) in text for part in listed(matcher.word)):
            return False
    if matcher.regex is not UNSET and search(matcher.regex, _searchable(value), variables) is None:
        return False
    if matcher.lemma is not UNSET:
        phrases = [fill_text(part, variables) for part in listed(matcher.lemma)]
        if not all(has_lemmas(_searchable(value), phrase) for phrase in phrases):
            return False
    if matcher.day is not UNSET and _why_not_day(matcher.day, value, variables):
        return False
    return matcher.means is UNSET or all(variables[OPINIONS][claim] for claim in listed(matcher.means))


def day_problem(expected: Expectation, value: Any, variables: Variables) -> str:
    """What in the value keeps the matcher's own `day` from holding, if anything does."""
    if value is None or not isinstance(expected, Matcher) or expected.day is UNSET:
        return ""
    problems = [_why_not_day(expected.day, value, then) for then in each_time(variables)]
    return problems[0] if all(problems) else ""


def _date_in(text: str, variables: Variables) -> date | None:
    from harness.probe.days import as_date

    try:
        return as_date(text, variables["now"])
    except (ValueError, OverflowError):
        return None


def _why_not_day(template: str, value: Any, variables: Variables) -> str:
    from harness.probe.days import why_not_day

    wanted = fill_text(template, variables)
    if not (day := _date_in(wanted, variables)):
        raise Undecided(f'"day" needs a date such as 2027-01-03, and got {as_json(wanted)}')
    return why_not_day(_searchable(value), day, variables["now"].date(), variables.get(LANGUAGE) or "ru")


def search(pattern: str, text: str, variables: Variables) -> str | None:
    """The first group, or else the whole match, as it stands in the text."""
    text = composed(text)
    # Each of these replacements keeps the length, so a span in one text is the same span in the other.
    source, subject = fill_text(pattern, variables, re.escape), _without_dots(_OTHER_SPACE.sub(" ", text))
    # As written first, so that «(.+?)» does not end at a quote of another kind inside.
    spellings = dict.fromkeys([(source, subject), (_with_plain_signs(source), plain_signs(subject))])
    try:
        for source, subject in spellings:
            if found := compiled(source).search(subject, timeout=limits.REGEX_SECONDS):
                return text[slice(*found.span(_first_group(found)))]
    except (TimeoutError, MemoryError):
        raise Undecided(f"the regex {as_json(pattern)} ran past {limits.REGEX_SECONDS:g} s; simplify it") from None
    return None


@lru_cache(maxsize=256)
def compiled(pattern: str) -> Any:
    """Raises ValueError on a bad pattern. Unlike `re`, this engine can be given a time limit."""
    import regex

    try:
        source = _without_dots(_STAND_IN_SPACE.sub(" ", composed(pattern)))
        return regex.compile(source, regex.IGNORECASE, cache_pattern=False)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"bad regex {as_json(pattern)}: {error}.") from None


def describe(expected: Expectation, variables: Variables, bare: Bare) -> str:
    """`contains "в какой день" and not (word "записала")`"""

    def parts(matcher: Matcher) -> Iterator[str]:
        for key in ("equals", "exact"):
            if (value := getattr(matcher, key)) is not UNSET:
                yield f"{key} {as_json(fill(value, variables))}"
        for key in ("contains", "word", "lemma", "regex", "day", "means"):
            if (value := getattr(matcher, key)) is not UNSET:
                for text in (fill_text(part, variables) for part in listed(value)):
                    yield f"{key} {as_json(str(_date_in(text, variables) or text) if key == 'day' else text)}"
        if matcher.not_ is not UNSET:
            yield f"not ({describe(matcher.not_, variables, bare)})"
        if matcher.any_ is not UNSET:
            yield "(" + " or ".join(describe(option, variables, bare) for option in matcher.any_) + ")"

    return " and ".join(parts(as_matcher(expected, bare)))


def listed(value: str | list[str]) -> list[str]:
    return value if isinstance(value, list) else [value]


def _names_null(matcher: Matcher) -> bool:
    options = [] if matcher.any_ is UNSET else matcher.any_
    nested = any(_names_null(as_matcher(option, "equals")) for option in options)
    return matcher.equals is None or matcher.exact is None or nested


def _equal(expected: Any, value: Any, variables: Variables, *, folded: bool) -> bool:
    if isinstance(expected, str):
        # A regex captures "7" as text, and the row holds 7. A literal "7" is still not the number.
        if not isinstance(value, str) and not sole_name(expected):
            return False
        wanted, text = fill_text(expected, variables), as_text(value)
        return wording(wanted) == wording(text) if folded else wanted == text
    if isinstance(expected, list):
        return (
            isinstance(value, list)
            and len(value) == len(expected)
            and all(_equal(one, other, variables, folded=folded) for one, other in zip(expected, value, strict=True))
        )
    if isinstance(expected, dict):
        return (
            isinstance(value, dict)
            and value.keys() == expected.keys()
            and all(_equal(expected[key], value[key], variables, folded=folded) for key in expected)
        )
    return isinstance(expected, bool) == isinstance(value, bool) and bool(expected == value)


def _contains(text: str, parts: list[str]) -> bool:
    """A part is looked for as it is written too: one such as `**` may cut through the typesetting."""
    for spelling in (fold, wording):
        whole = spelling(text)
        if not (parts := [part for part in parts if spelling(part) not in whole]):
            return True
    return False


def _with_plain_signs(pattern: str) -> str:
    # A bare hyphen would make a range of [ –—].
    plain = _ESCAPE_OR_DASH.sub(lambda found: r"\-" if found[1] else found[0], QUOTES.sub("'", pattern))
    try:
        compiled(plain)
    except ValueError:
        # A range that ends in such a sign, as [?-—] does, would now run backwards.
        return pattern
    return plain


def _searchable(value: Any) -> str:
    return "\n".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def _spaced(text: str) -> str:
    return f" {' '.join(words(text))} "


def _without_dots(text: str) -> str:
    return text.replace("ё", "е").replace("Ё", "Е")


def _first_group(found: Any) -> int:
    return next((number for number, group in enumerate(found.groups(), 1) if group is not None), 0)
