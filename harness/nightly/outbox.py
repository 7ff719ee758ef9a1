"""Alerts, kept on disk from the moment they are due until they are delivered."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from harness.base.documents import convert, read_json
from harness.base.errors import CallError, UsageError
from harness.base.files import replace_file
from harness.nightly.bounds import Alert, bounded
from harness.target.definition import Call
from harness.target.failures import Rejected, is_outage, require_ok
from harness.target.stack import Stack

_KEPT_FOR_EACH_ALERT = 100
# A wrong token or a rate limit: trying on can get this machine banned.
_STATUSES_TO_STOP_AT = (401, 403, 429)


class _State(msgspec.Struct):
    # By the alert's name in the target file, oldest first.
    pending: dict[str, list[Alert]] = {}
    # Journals whose news never got as far as `pending`, because their run was killed.
    unannounced: list[str] = []


class Outbox:
    def __init__(self, folder: Path, tell: Callable[[str], None]) -> None:
        self._path = folder / "alerts.json"
        self._state = _State()
        try:
            if self._path.exists():
                self._state = convert(read_json(self._path), _State, str(self._path))
        except UsageError as error:
            # It must not stop every later night, and may still hold an alert that a person can read.
            with suppress(OSError):
                self._path.replace(self._path.with_suffix(".damaged"))
            tell(f"{error} It is set aside as alerts.damaged.")

    @property
    def unannounced(self) -> list[str]:
        return list(self._state.unannounced)

    def begin(self, journal: str) -> None:
        self._state.unannounced.append(journal)
        self._save()

    def queue(self, stack: Stack, alert: Alert | None) -> None:
        """Tonight's news covers the nights that were never announced."""
        for name in stack.file.alerts if alert else ():
            self._state.pending[name] = [*self._state.pending.get(name, []), alert or {}][-_KEPT_FOR_EACH_ALERT:]
        self._state.unannounced.clear()
        self._save()

    def deliver(self, stack: Stack) -> Iterator[str]:
        """Yields a line for each alert that was sent, or that waits for the next night."""
        for name, call in stack.file.alerts.items():
            waiting = self._state.pending.get(name, [])
            for alert in list(waiting):
                if error := _send(stack, call, bounded(alert)):
                    failure = stack.target.secrets.hide(str(error))
                    yield f'Alert "{name}" was not delivered, and is kept for the next run: {failure}'
                    if _stops_every_alert(error):
                        break
                else:
                    waiting.remove(alert)
                    yield f'Alert "{name}" sent: {alert["title"]}'
                    self._save()

    def _save(self) -> None:
        replace_file(self._path, msgspec.json.format(msgspec.json.encode(self._state)))


def notify(stack: Stack, call: Call, variables: Alert) -> str:
    """Why it was not delivered, or an empty text."""
    return str(stack.target.secrets.hide(str(_send(stack, call, variables) or "")))


def _send(stack: Stack, call: Call, variables: Alert) -> CallError | None:
    try:
        require_ok(call, stack.call(call, variables, is_read=False, patient=False))
    except CallError as error:
        return error
    return None


def _stops_every_alert(error: CallError) -> bool:
    """Any other failure may be due to this one alert, which must not hold back the later ones."""
    return error.response.answer.status in _STATUSES_TO_STOP_AT if isinstance(error, Rejected) else is_outage(error)
