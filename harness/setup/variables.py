"""The environment variables of a target, which only its file as written still shows."""

import os
import re
from collections.abc import Iterator
from typing import Any

from harness.base.documents import read_toml
from harness.base.text import as_json
from harness.setup.findings import Finding
from harness.target.every_store import with_store_defaults
from harness.target.loading import Target

_BRACED = re.compile(r"(?<!\$)\$\{(\w+)")
_BARE = re.compile(r'(?<=[" =/])\$([A-Za-z_]\w*)(?=[" &/])')
# A `command` or its `args` may be a shell's script, where $NAME is right.
_SENT_AS_WRITTEN = ("headers", "url", "path", "query", "json", "form", "socket", "container")


class Written:
    def __init__(self, target: Target) -> None:
        self._file = with_store_defaults(read_toml(target.path))

    def table(self, place: str) -> dict[str, Any]:
        outer, dot, inner = place.partition(".")
        if dot and inner not in self._file[outer]:
            name, _, call = inner.rpartition(".")
            return dict(self._file[outer][name][call])
        return dict(self._file[outer][inner] if dot else self._file[outer])

    def without_braces(self, place: str) -> Iterator[Finding]:
        table = self.table(place)
        for key in _SENT_AS_WRITTEN:
            for name in dict.fromkeys(_BARE.findall(as_json(table.get(key)))):
                if name.isupper() or name in os.environ:
                    summary = f"{key}: {name} has no braces, so its name is sent literally, and not its value"
                    yield Finding("warn", place, summary, f"Write ${{{name}}}.")


def suspect_variables(finding: Finding, written: Any) -> Finding:
    """A file that works for others is less likely to be wrong than a value put into it."""
    names = dict.fromkeys(_BRACED.findall(as_json(written)))
    if listed := ", ".join(name if os.environ.get(name) else f"{name} (not set)" for name in names):
        finding.summary += f"; it depends on {listed}"
        finding.change = f"First check {', '.join(names)} in the environment. Otherwise: {finding.change}"
    return finding
