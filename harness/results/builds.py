"""Which build of the assistant a run met."""

from typing import Any

from harness.journal.records import RunRecord

Build = dict[tuple[str, ...], Any]


def known_parts(about: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in about.items() if name != "errors" and value not in (None, "")}


def build_of(header: RunRecord) -> Build:
    parts: Build = {(): header.target}
    for name, value in known_parts(header.about).items():
        parts |= {(name, key): part for key, part in value.items()} if isinstance(value, dict) else {(name,): value}
    return parts


def differs(one: Build, other: Build) -> bool:
    """A part that either side could not read is no difference."""
    return any(other.get(part, value) != value for part, value in one.items())


def is_known(build: Build) -> bool:
    """It holds more than the target's name."""
    return len(build) > 1
