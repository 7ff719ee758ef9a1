"""Keeps a generated JSON file from taking the place of one that a person wrote."""

from pathlib import Path
from typing import Any

import msgspec

from harness.base.documents import parse_json, read_text
from harness.base.errors import UsageError

# For a file that holds no reply and no row, and is meant for version control.
SHAREABLE = 0o644


def as_json_file(value: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def not_ours(path: Path, command: str) -> UsageError:
    return UsageError(
        f"{path}: `probes {command}` did not write this file, or it was edited since, so it is not replaced. "
        "Move it away, or choose another name."
    )


def existing_json(path: Path, command: str) -> dict[str, Any]:
    """Empty when there is nothing to lose."""
    if not (path.is_file() and path.stat().st_size):
        return {}
    try:
        data = parse_json(read_text(path), str(path))
    except UsageError:
        data = None
    if not isinstance(data, dict):
        raise not_ours(path, command)
    return data
