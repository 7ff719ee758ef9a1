"""Masks secrets in every field of a record that can hold outside text."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, get_origin, get_type_hints

from msgspec import Struct
from msgspec.structs import replace


def masked(value: Any, hide: Callable[[Any], Any]) -> Any:
    if isinstance(value, Struct):
        fields = ((name, getattr(value, name)) for name in _open_fields(type(value)))
        return replace(value, **{name: masked(field, hide) for name, field in fields if field})
    if isinstance(value, list) and isinstance(value[0], Struct):
        return [masked(part, hide) for part in value]
    if isinstance(value, dict) and isinstance(next(iter(value.values())), Struct):
        return {store: masked(part, hide) for store, part in value.items()}
    return hide(value)


@cache
def _open_fields(kind: type) -> list[str]:
    return [
        name
        for name, hint in get_type_hints(kind, include_extras=True).items()
        if name in kind.__struct_fields__  # type: ignore[attr-defined]
        and hint not in (int, float, bool, int | None)
        and get_origin(hint) is not Literal
        and "verbatim" not in getattr(hint, "__metadata__", ())
    ]
