"""The one way out for a record: secrets are masked, then the journal and the other listeners get it."""

from collections import Counter
from collections.abc import Callable, Sequence

from msgspec.structs import asdict, replace

from harness.base.errors import HarnessError
from harness.journal.masking import masked
from harness.journal.records import CaseRecord, EndRecord, ProbeRecord, Record, StopRecord
from harness.target.secrets import Secrets

Listener = Callable[[Record], None]


class Recorder:
    def __init__(self, secrets: Secrets, listeners: Sequence[Listener]) -> None:
        # Why records are no longer being kept. The run then tidies up and stops.
        self.failure: HarnessError | None = None
        self.totals: Counter[str] = Counter()
        self._secrets = secrets
        self._listeners = listeners

    def emit(self, record: Record) -> None:
        if isinstance(record, ProbeRecord):
            self.totals[record.status] += 1
            self.totals["pass"] -= record.revised
        elif isinstance(record, CaseRecord):
            self.totals["error" if record.error else "routed"] += 1
        if self._secrets:
            record = masked(record, self._secrets.hide)
        for listener in self._listeners:
            try:
                listener(record)
            except HarnessError as error:
                self.failure = error
                if isinstance(record, EndRecord):
                    # The listeners after the journal must not take the run for a whole one.
                    record = replace(StopRecord(**asdict(record)), stopped=str(error))
