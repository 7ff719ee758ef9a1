"""Seeded properties of the pure parts."""

import unicodedata
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.base.errors import UsageError
from harness.journal.changes import StoreReading, diff
from harness.journal.reading import Journal
from harness.links.framing import LengthPrefixed, Lines, Tagged
from harness.probe.matchers import Expectation, Matcher, holds
from harness.probe.placeholders import fill, fill_text
from harness.results.run import read_run
from tests.support.cli import ROOT

cuts = st.lists(st.integers(0, 400))
russian = st.text("абвеёиймяАБЕЁЙ", min_size=1, max_size=8)
phrases = st.lists(russian, min_size=1, max_size=4).map(" ".join)


def reassembled(frames, data, positions):
    found = []
    for start, end in pairwise([0, *sorted(positions), max([len(data), *positions])]):
        frames.feed(data[start:end])
        while (message := frames.pop()) is not None:
            found.append(message)
    assert not frames.unread
    return found


@given(st.lists(st.binary(max_size=40)), cuts)
def test_length_framing_under_any_split(messages, positions):
    assert reassembled(LengthPrefixed(), b"".join(map(LengthPrefixed.wrap, messages)), positions) == messages


@given(st.lists(st.text(max_size=20).map(msgspec.json.encode)), st.sampled_from([b"\n", b"\r\n", b"\n\n"]), cuts)
def test_line_framing_under_any_split(messages, ending, positions):
    assert reassembled(Lines(), b"".join(message + ending for message in messages), positions) == messages


@given(st.lists(st.tuples(st.sampled_from([1, 2]), st.binary(max_size=40))), cuts)
def test_docker_streams_come_apart_under_any_split(frames, positions):
    data = b"".join(bytes([stream, 0, 0, 0]) + len(chunk).to_bytes(4, "big") + chunk for stream, chunk in frames)
    assert reassembled(Tagged(), data, positions) == frames


@given(st.text('аб{}$\\1"\n') | st.just("{{b}}"), st.text("аб }$"))
def test_a_value_is_filled_in_once_and_unchanged(value, around):
    variables = {"a": value, "b": "twice"}
    assert fill({"k": [around + "{{a}}" + around]}, variables) == {"k": [around + value + around]}


@given(st.none() | st.integers() | st.booleans() | st.lists(st.integers()))
def test_a_lone_placeholder_keeps_its_type(value):
    assert fill("{{cursor}}", {"cursor": value}) is value


def test_days_keep_the_wall_clock_and_hours_do_not():
    now = {"now": datetime(2027, 3, 27, 12, tzinfo=ZoneInfo("Europe/Berlin"))}
    assert fill_text("{{now+1d:%d %H}} {{now+24h:%d %H}} {{now-1w+30m:%d %H:%M}}", now) == "28 12 28 13 20 12:30"


@given(phrases, st.sampled_from(["equals", "contains", "word", "regex"]), st.sampled_from("\u00a0\u2009\t "))
def test_matching_ignores_case_composition_spaces_and_dots(phrase, key, space):
    typed = unicodedata.normalize("NFD", phrase.swapcase().replace("е", "ё").replace(" ", space))
    matcher = Matcher(**{key: phrase})
    assert holds(matcher, typed, {}, "contains")
    assert not holds(Matcher(not_=matcher), typed, {}, "contains")
    assert holds(Matcher(exact=phrase), typed, {}, "contains") == (phrase == typed)


@given(russian, st.sampled_from(["equals", "contains", "word", "regex"]))
def test_short_i_is_not_i(word, key):
    assert not holds(Matcher(**{key: f"{word}ши"}), unicodedata.normalize("NFD", f"{word}шй"), {}, "contains")


@given(st.text(min_size=1).filter(lambda text: text.isprintable() and text == unicodedata.normalize("NFC", text)))
def test_a_captured_text_is_never_read_as_a_regex(text):
    assert holds(Matcher(regex="^{{x}}$"), text, {"x": text}, "contains")


@pytest.mark.parametrize(
    ("expected", "value", "result"),
    [
        ({"word": "перезагрузи"}, "перезагрузил роутер", False),
        ({"word": ["роутер", "перезагрузи"]}, "Перезагрузи, пожалуйста, роутер!", True),
        ({"word": ["краска", "my_list"]}, "_краска_ в my_list", True),
        ({"word": "5"}, "-5 градусов, 2.5 кг", False),
        ({"word": ["5", "2,5"]}, "№5, 2,5 кг", True),
        ({"contains": ["раз", "два"]}, "раз", False),
        ({"contains": "раз", "not": {"word": "два"}}, "раз два", False),
        ({"any": ["да", {"regex": "^ok"}]}, "OK!", True),
        ({"not": {"any": ["да", "нет"]}}, "нет", False),
        ({"not": {"not": "да"}}, None, False),
        ({"contains": "nginx"}, ["restart", "nginx"], True),
        (["a", 1], ["A", True], False),
        (1, 1.0, True),
        ("1", 1, False),
        (None, None, True),
    ],
)
def test_matchers(expected, value, result):
    assert holds(msgspec.convert(expected, Expectation), value, {}, "equals") is result


tables = st.dictionaries(st.sampled_from("abcdef"), st.fixed_dictionaries({"v": st.sampled_from([0, False, "", None])}))


@given(tables, tables)
def test_a_diff_replays_one_reading_into_the_other(before, after):
    readings = [{"s": StoreReading(len(rows), rows)} for rows in (before, after)]
    change = diff(*readings).get("s")
    replayed = dict(before)
    if change:
        assert change.net == len(change.added) - len(change.removed)
        assert all(repr(row.before) != repr(row.after) for row in change.changed)
        replayed |= {row.key: row.after for row in (*change.added, *change.changed)}
        for row in change.removed:
            assert replayed.pop(row.key) is row.before
    assert repr(sorted(replayed.items())) == repr(sorted(after.items()))


@given(st.data())
def test_a_journal_cut_at_any_byte_keeps_every_finished_line(tmp_path_factory, data):
    source = ROOT / "out/field.contaminated.jsonl"
    whole = source.read_bytes()
    kept = whole[: data.draw(st.integers(0, len(whole) - 2))]
    path = tmp_path_factory.getbasetemp() / "cut.jsonl"
    path.write_bytes(kept)
    finished = whole[: len(kept) + 1].count(b"\n")
    if finished:
        assert list(Journal(path).records()) == list(Journal(source).records())[:finished]
        assert not read_run(path).is_closed
    else:
        with pytest.raises(UsageError, match="not a journal"):
            read_run(path)
