"""Routing fixtures with a case on each line: CSV and TSV as a spreadsheet saves them, and JSONL."""

import csv
import difflib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

from harness.base.documents import json_lines, read_json, read_text
from harness.base.errors import UsageError
from harness.base.text import fold, unknown
from harness.probe.definition import short_hash
from harness.probe.fixture import KEYS, WANT, Labelled, OnFault, fixture_of, parse_fixture

SUFFIXES = (".csv", ".tsv", ".jsonl")

_SYNONYMS = {"text": "utterance", "intent": "want_intent", "tag": "tags", "notes": "note"}
# A Russian spreadsheet saves its own words for true and false.
_BOOLEANS = {"true": True, "false": False, "истина": True, "ложь": False}
_ANSWERS = _BOOLEANS | {"yes": True, "no": False, "да": True, "нет": False, "1": True, "0": False}
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NOTHING_NAMED = '""'


class _TableLine(NamedTuple):
    number: int
    # By the names of the columns, as they are written.
    values: dict[str, Any]


def read_fixture(path: Path) -> Labelled:
    """Of any format."""

    def refuse(fault: UsageError) -> None:
        raise fault

    return read_table(path, refuse) if path.suffix.lower() in SUFFIXES else parse_fixture(read_json(path), path, refuse)


def read_table(path: Path, on_fault: OnFault) -> Labelled:
    lines = list(_json_lines(path) if path.suffix.lower() == ".jsonl" else _sheet_lines(path))
    keys = {column: _key(column) for line in lines for column in line.values}
    unread = [column for column, key in keys.items() if not key]
    for column in unread:
        if difflib.get_close_matches(_spelt(column), [*KEYS, "intent"], cutoff=0.8):
            raise UsageError(f"{path}: {unknown('column', column, [*KEYS, 'intent'])}")
    seen: Counter[str] = Counter()
    cases = []
    for number, values in lines:
        source = f"{path}, line {number}"
        _refuse_twice(values, source)
        case = {keys[column]: value for column, value in values.items() if keys[column]}
        if type(case.get("id")) is int:
            case["id"] = str(case["id"])
        if "id" not in case:
            # Not the line's number: a new line would then rename every later case for `compare`.
            seen[name := short_hash(case.get("utterance"))[:8]] += 1
            case["id"] = name + f"-{seen[name]}" * (seen[name] > 1)
        cases.append((source, case))
    fixture = fixture_of(path, cases, {}, on_fault)
    fixture.unread_columns = unread
    return fixture


def has_header(path: Path) -> bool:
    """Tells a fixture from a table of anything else."""
    try:
        return bool(_header(read_text(path), path))
    except UsageError:
        return False


def _spelt(column: str) -> str:
    return re.sub(r"[ -]", "_", fold(column))


def _key(column: str) -> str:
    """The key of a case that a column stands for, or an empty text."""
    name = _SYNONYMS.get(_spelt(column), _spelt(column))
    if name in KEYS:
        return name
    # A field's own name may hold capitals, as in want_roomId.
    return (column.strip() if column.startswith(WANT) else name) if name.startswith(WANT) else ""


def _refuse_twice(columns: Iterable[str], source: str) -> None:
    first: dict[str, str] = {}
    for column in filter(_key, columns):
        if (key := _key(column)) in first:
            raise UsageError(f'{source}: the columns "{first[key]}" and "{column}" mean the same. Rename one.')
        first[key] = column


def _json_lines(path: Path) -> Iterator[_TableLine]:
    for number, data in json_lines(path):
        if not isinstance(data, dict):
            raise UsageError(f'{path}, line {number}: expected one case, such as {{"utterance": …, "intent": …}}.')
        yield _TableLine(number, data)


def _sheet_lines(path: Path) -> list[_TableLine]:
    text = read_text(path)
    delimiter, header_line, header = _header(text, path)
    _refuse_twice(header, f"{path}, line {header_line}")
    lines = []
    for number, cells in _rows(text, delimiter, path):
        if number <= header_line or not any(cells) or cells == header:
            continue
        if any(cell for place, cell in enumerate(cells) if place >= len(header) or (place and not header[place])):
            raise UsageError(
                f"{path}, line {number}: has a cell under no heading. "
                f"Name its column, or put double quotes around a text that holds {delimiter!r}."
            )
        lines.append(
            _TableLine(number, {name: cell for name, cell in zip(header, cells, strict=False) if name and cell})
        )
    for column in header:
        filled = [line.values for line in lines if column in line.values]
        for values, value in zip(filled, _typed(_key(column), [values[column] for values in filled]), strict=True):
            values[column] = value
    return lines


def _header(text: str, path: Path) -> tuple[str, int, list[str]]:
    """The first line that names an utterance column beside another, and the delimiter that makes it do so."""
    for number, line in enumerate(StringIO(text, newline=None), 1):
        for delimiter in ",;\t":
            cells = [
                cell.strip() for cell in next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            ]
            if len(cells) > 1 and "utterance" in map(_key, cells):
                return delimiter, number, cells
    raise UsageError(f'{path}: no line names the columns. Start with one such as "utterance,intent".')


def _rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each with the line on which it starts."""
    reader = csv.reader(StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = reader.line_num + 1
    except csv.Error as error:
        advice = "Put double quotes around the whole cell, and write each one inside it twice."
        raise UsageError(f"{path}, line {number}: {error}. {advice}") from None


def _typed(key: str, cells: list[str]) -> list[Any]:
    """A cell has no type, so a label is true, false or a number only if every label of its column is."""
    if key == "tags":
        return [[tag.strip() for tag in re.split("[,;]", cell) if tag.strip()] for cell in cells]
    if key == "want_clarify":
        return [_ANSWERS.get(fold(cell), cell) for cell in cells]
    if key.startswith(WANT) and key not in ("want_source", "want_reach"):
        if all(fold(cell) in _BOOLEANS for cell in cells):
            return [_BOOLEANS[fold(cell)] for cell in cells]
        if all(map(_WHOLE_NUMBER.fullmatch, cells)):
            return list(map(int, cells))
    return ["" if cell == _NOTHING_NAMED else cell for cell in cells]
