"""A store of what the assistant says unprompted: a call that is held open, and the messages that it has heard."""

from time import monotonic
from typing import Any

from harness.base import limits
from harness.base.errors import CallError
from harness.base.text import as_text
from harness.base.waiting import clock
from harness.journal.changes import StoreReading
from harness.journal.records import Row
from harness.links.dialer import describe_cause
from harness.links.inbox import Inbox
from harness.probe.placeholders import Variables
from harness.target.calls import Caller
from harness.target.definition import Store
from harness.target.expressions import evaluate, is_true
from harness.target.failures import failure_in, require_ok
from harness.target.reading import as_seen
from harness.target.response import Response


class Subscription:
    def __init__(self, caller: Caller, store: Store, timeout: float) -> None:
        self._caller = caller
        self._store = store
        self._timeout = store.timeout or timeout
        self._inbox: Inbox | None = None
        # It only grows, so a reading is its length.
        self._log: list[Row] = []
        self._characters = 0

    def read(self, variables: Variables) -> StoreReading:
        """After a loss, one reading fails and the next subscribes again. So no gap lies between two good readings."""
        inbox = self._inbox = self._inbox or self._subscribe(variables)
        try:
            inbox.catch_up(monotonic() + self._timeout)
        except (OSError, CallError) as error:
            self.close()
            raise CallError(f"messages may have been missed: {describe_cause(error)}") from None
        return StoreReading(len(self._log), log=self._log)

    def close(self) -> None:
        if self._inbox:
            self._inbox.stop()
            self._inbox = None
        self._caller.hang_up(self._store)

    def _subscribe(self, variables: Variables) -> Inbox:
        response = self._caller.send(self._store, self._caller.request(self._store, variables), is_read=True)
        try:
            require_ok(self._store, response)
            for message in response.messages or ():
                self._hear(message, response)
        except CallError:
            self.close()
            raise
        assert response.inbox
        response.inbox.sink = lambda message: self._hear(as_seen(message), response)
        response.inbox.attend()
        return response.inbox

    def _hear(self, message: dict[str, Any], response: Response) -> None:
        store, seen = self._store, message | {"request": response.view["request"]}
        if not is_true("listen", store.listen or "", seen):
            if response.answer.status and not store.ok and (sign := failure_in(message, response.secrets)):
                raise CallError(sign)
            return
        row = evaluate(store.row, seen) if store.row else message["body"]
        if row is None and store.row:
            raise CallError(f"row: `{store.row}` found nothing in a message")
        if not isinstance(row, dict):
            row = {"text": as_text(row) if store.row or isinstance(row, str) else message["text"]}
        self._characters += len(message["text"])
        if len(self._log) >= limits.STORE_ROWS or self._characters > limits.HEARD_BYTES:
            raise CallError(f"past the limit of {limits.STORE_ROWS:,} rows or {limits.HEARD_BYTES // limits.MIB} MiB")
        # The time keeps apart the keys of several processes, each of which counts from 1.
        at = clock()
        self._log.append(Row(f"{len(self._log) + 1}@{at:.3f}", after=row, at=at))
