"""Turns a validation error into a place in the file and a problem in plain words."""

import re
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec

from harness.base.text import as_json, clip, unknown

Steps = list[str | int]

_STEP = re.compile(r"\.([^.\[]+)|\[(\d+)\]|\[\.\.\.\]")
_TYPE_NAMES = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
}


def dotted(steps: Steps) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")


def explain(error: msgspec.ValidationError, data: Any, kind: Any) -> tuple[Steps, str]:
    problem, _, path = str(error).rpartition(" - at `$")
    if not problem:
        problem, path = path, ""
    steps: Steps = []
    for step in _STEP.finditer(path.rstrip("`")):
        kind = _branch(kind, data)
        key: str | int
        if step[1]:
            key = step[1]
            kind = next(field.type for field in msgspec.structs.fields(kind) if field.encode_name == key)
        else:
            kind = kind.__args__[-1]
            # msgspec does not say which key of a mapping was at fault, so find the first that fails.
            key = int(step[2]) if step[2] else next(key for key in data if not _fits(data[key], kind))
        steps.append(key)
        data = data[key]

    if found := re.match(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        keys = [field.encode_name for field in msgspec.structs.fields(_branch(kind, data))]
        return steps, unknown("key", found[1], keys)
    if found := re.match(r"Object missing required field `(.*)`", problem):
        return steps, f'the key "{found[1]}" is missing.'
    if problem.startswith("Invalid enum value"):
        return steps, unknown("value", str(data), _literals(kind))
    if found := re.match(r"Expected `(.*?)`(?:, got `.*`)?(.*)", problem):
        wanted = " or ".join(_TYPE_NAMES.get(name, name) for name in found[1].split(" | "))
        return steps, f"expected {wanted}{found[2]}, got {clip(as_json(data), 60)}."
    return steps, problem


def _branch(kind: Any, data: Any) -> Any:
    """The member of a union, or the inside of an annotation, that the data was read as."""
    origin = get_origin(kind)
    if origin is Annotated:
        return _branch(get_args(kind)[0], data)
    if origin in (list, dict):
        return kind if isinstance(data, origin) else None
    if origin is None:
        is_struct = isinstance(kind, type) and issubclass(kind, msgspec.Struct)
        return kind if is_struct and isinstance(data, dict) else None
    return next(filter(None, (_branch(member, data) for member in get_args(kind))), None)


def _literals(kind: Any) -> list[str]:
    if get_origin(kind) is Literal:
        return [str(value) for value in get_args(kind)]
    return [value for member in get_args(kind) for value in _literals(member)]


def _fits(data: Any, kind: Any) -> bool:
    try:
        msgspec.convert(data, kind)
    except msgspec.ValidationError:
        return False
    return True
