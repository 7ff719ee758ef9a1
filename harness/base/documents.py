"""Reads the files that people write. Every fault names the file, the place and the problem."""

import gc
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from harness.base import limits
from harness.base.errors import UsageError
from harness.base.places import Steps, dotted, explain

T = TypeVar("T")

YAML_SUFFIXES = (".yaml", ".yml")

Count = Annotated[int, Meta(ge=0)]
Seconds = Annotated[float, Meta(ge=0, le=limits.WAIT_SECONDS)]
Name = Annotated[str, Meta(min_length=1)]

_PART_ITEMS = 500


class Definition(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A part of a file that people write. The text under a field describes that key in the schema and the manual."""


def read_text(path: Path) -> str:
    return _decoded(_read_bytes(path), path)


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from None
    if len(data) > limits.FILE_BYTES:
        raise UsageError(f"{path}: larger than the limit of {limits.FILE_BYTES // limits.MIB} MiB.")
    return data


def _decoded(data: bytes, path: Path) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}: line {line} is not UTF-8. Save the file as UTF-8.") from None


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), str(path))


def read_json_parts(path: Path, key: str) -> Iterator[Any]:
    """A file that is one long list, or has one under `key`, as several files that each hold a stretch of the list.

    Parsed whole, it would take fifteen times its size. Any other file comes whole, and so does a faulty one.
    """
    data = _read_bytes(path)
    try:
        top = msgspec.json.decode(data, type=dict[str, msgspec.Raw] | list[msgspec.Raw])
        items = top if isinstance(top, list) else msgspec.json.decode(top[key], type=list[msgspec.Raw])
        head = tail = b""
        if isinstance(top, dict):
            start = data.index(top[key])
            head, tail = data[:start], data[start + len(top[key]) :]
        # The same text may also stand earlier, under another key.
        is_cut = isinstance(top, list) or msgspec.json.decode(head + b"null" + tail)[key] is None
    except (msgspec.DecodeError, ValueError, KeyError, RecursionError):
        is_cut = False
    if not (is_cut and items):
        yield parse_json(_decoded(data, path), str(path))
        return
    for start in range(0, len(items), _PART_ITEMS):
        part = b"".join([head, b"[", b",".join(items[start : start + _PART_ITEMS]), b"]", tail])
        # Only the whole file can tell the line of a byte that is not UTF-8.
        try:
            text = part.decode()
        except UnicodeDecodeError:
            text = _decoded(data, path)
        yield parse_json(text, str(path))


def parse_json(text: str, source: str) -> Any:
    if not text.strip():
        raise UsageError(f"{source}: is empty.")
    try:
        return within_limits(lambda: json.loads(text, object_pairs_hook=_unique, parse_constant=_not_a_number), source)
    except json.JSONDecodeError as error:
        raise UsageError(f"{source}: line {error.lineno}, column {error.colno}: {_syntax(error)}") from None
    except ValueError as error:
        raise UsageError(f"{source}: {error}") from None


def json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Each line's number and value."""
    # Not splitlines(): a JSON string may hold U+2028.
    for number, line in enumerate(read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if line.strip():
            try:
                yield number, parse_json(line, f"{path}, line {number}")
            except UsageError as error:
                problem = str(error).replace(": line 1, column", ", column", 1)
                raise UsageError(f"{problem} Each line holds one whole JSON object.") from None


def read_toml(path: Path) -> Any:
    import tomllib

    text = read_text(path)
    try:
        return within_limits(lambda: tomllib.loads(text), str(path))
    except tomllib.TOMLDecodeError as error:
        problem = str(error).replace("Cannot overwrite a value", "a key is given twice")
        place = re.search(r"at line (\d+), column (\d+)", problem)
        hint = character_hint(text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :]) if place else ""
        raise UsageError(f"{path}: not valid TOML: {problem}. {hint}".strip()) from None


def convert(data: Any, kind: type[T], source: str, place: Callable[[Steps], str] = dotted) -> T:
    """Checks parsed data against a definition."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        steps, problem = explain(error, data, kind)
        raise UsageError(": ".join(filter(None, [source, place(steps), problem]))) from None


def nests_deeper(value: Any, limit: int) -> bool:
    """Of parsed data. The collector lists what lists and objects hold five times as fast as a loop does."""
    level = [value]
    for _ in range(limit):
        if not (level := gc.get_referents(*level)):
            return False
    return any(isinstance(item, list | dict) for item in level)


def within_limits(parse: Callable[[], Any], source: str) -> Any:
    try:
        data = parse()
        if not nests_deeper(data, limits.FILE_NESTING):
            msgspec.json.encode(data)
            return data
    except RecursionError:
        pass
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start])
        raise UsageError(f"{source}: holds a value that cannot be sent: {half} is half a character.") from None
    raise UsageError(f"{source}: nested deeper than the limit of {limits.FILE_NESTING} levels.")


def _unique(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        seen: set[str] = set()
        twice = next(key for key, _ in pairs if key in seen or seen.add(key))  # type: ignore[func-returns-value]
        near = next((f' (the one with {k} "{table[k]}")' for k in ("id", "say") if k in table), "")
        raise ValueError(f'duplicate key "{twice}" in one object{near}. Keep one of them.')
    return table


def _not_a_number(word: str) -> None:
    raise ValueError(f"{word} is not a JSON value.")


def _syntax(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :]
    after_comma = error.doc[: error.pos].rstrip().endswith(",") and rest[:1] in ("]", "}")
    if after_comma or "trailing comma" in error.msg:
        return "a trailing comma. Remove the comma before the closing bracket."
    if rest.startswith(("//", "/*", "#")):
        return 'JSON has no comments. Use a "note" key.'
    if "escape" in error.msg:
        return "a lone backslash. Write \\\\ for each backslash, in a regex too."
    if error.msg == "Extra data":
        return "more text after the end of the JSON value."
    return f"not valid JSON: {error.msg.removesuffix(' at')}. {character_hint(rest)}".strip()


def character_hint(rest: str) -> str:
    """What pasting from a page or a word processor may have put at the start of `rest`."""
    import unicodedata

    first = rest[:1]
    if rest.startswith("```"):
        return "Remove the Markdown fence (```) around it."
    if first and first in "“”„«»‘’'":
        return f'Use a plain double quote (") in place of {first}.'
    if first and not first.isascii() and not first.isalpha():
        return f"The character there is U+{ord(first):04X} {unicodedata.name(first, '')}; retype or remove it."
    return ""
