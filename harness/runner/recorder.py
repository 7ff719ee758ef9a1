"""The one way out for a record: secrets are hidden, then the journal and the other listeners get it."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from harness.base.errors import HarnessError
from harness.journal.records import EndRecord, Part, Record
from harness.target.secrets import Secrets

Listener = Callable[[Record], None]

# Statuses, ids and names come from the user's own files, and a password such as "pass" must not alter them.
_HOLDS_STACK_TEXT = frozenset(
    "say reply fields got error reason halt stopped key before after expected message".split()  # noqa: SIM905
)


class Recorder:
    def __init__(self, secrets: Secrets, listeners: Sequence[Listener]) -> None:
        # Why records are no longer being kept. The run then tidies up and stops.
        self.failure = ""
        self._secrets = secrets
        self._listeners = listeners

    def emit(self, record: Record) -> None:
        if self._secrets:
            record = hide_secrets(record, self._secrets)
        for listener in self._listeners:
            try:
                listener(record)
            except HarnessError as error:
                self.failure = str(error)


def hide_secrets(record: Any, secrets: Secrets) -> Any:
    changes = {}
    for name in record.__struct_fields__:
        value = getattr(record, name)
        if name in _HOLDS_STACK_TEXT and (name == "stopped" or not isinstance(record, EndRecord)):
            changes[name] = secrets.hide(value)
        elif name == "changes":
            changes[name] = {store: hide_secrets(change, secrets) for store, change in value.items()}
        elif isinstance(value, list) and value and isinstance(value[0], Part):
            changes[name] = [hide_secrets(part, secrets) for part in value]
    return replace(record, **changes)
