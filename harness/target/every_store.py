"""Gives each store the keys of `[every_store]` that it does not set itself."""

import re
from typing import Any

_STORE = re.compile(r"\{\{\{\{|\{\{\s*(store)\s*\}\}")
# What a store cannot take over, once it has said that it is read the other way.
_OF_A_LIST = {"rows", "key", "next", "first_page", "ignore", "remove", "background"}
_EXCLUDED = {"count": {*_OF_A_LIST, "listen", "row"}, "rows": {"count", "listen", "row"}}
# A store that listens makes another kind of call than the defaults describe, unless they listen too.
_FOR_ANY_KIND = {"link", "timeout", "settle", "noisy", "acts"}


def with_store_defaults(file: dict[str, Any]) -> dict[str, Any]:
    """Anything that is no table is left for the validation to refuse."""
    defaults, stores = file.get("every_store", {}), file.get("stores", {})
    if not (isinstance(defaults, dict) and isinstance(stores, dict)):
        return file
    filled = {}
    for name, store in stores.items():
        if isinstance(store, dict):
            excluded = {key for own in store for key in _EXCLUDED.get(own, ())}
            if "listen" in store and "listen" not in defaults:
                excluded = defaults.keys() - _FOR_ANY_KIND
            store = _named({key: value for key, value in defaults.items() if key not in excluded} | store, name)
        filled[name] = store
    # The defaults come first, so that a slip in them is reported where it was typed.
    return {"every_store": defaults} | file | {"stores": filled}


def _named(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        return {key: _named(item, name) for key, item in value.items()}
    if isinstance(value, list):
        return [_named(item, name) for item in value]
    return _STORE.sub(lambda found: name if found[1] else found[0], value) if isinstance(value, str) else value
