"""A stack that remembers what each call sent and got, so that a failure can be explained."""

import dataclasses
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from msgspec.structs import replace

from harness.base.errors import CallError, Streamed
from harness.journal.records import Shape
from harness.links.call import Login
from harness.links.definition import Link
from harness.links.messages import Answer, Request
from harness.target.calls import Caller
from harness.target.definition import Call
from harness.target.failures import Rejected
from harness.target.loading import Target
from harness.target.reading import MessageReader
from harness.target.readings import Readings
from harness.target.response import Response
from harness.target.stack import Stack

_QUIET_SECONDS = 2


@dataclasses.dataclass(slots=True)
class Exchange:
    call: Call
    request: Request
    response: Response | None = None
    # The response holds the messages that came, none of which ended the call.
    is_unended: bool = False


class TracingCaller(Caller):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.exchanges: list[Exchange] = []

    def send(self, call: Call, request: Request, *, is_read: bool, patient: bool = True) -> Response:
        """Never patient: somebody is waiting to hear what is wrong."""
        exchange = Exchange(call, request)
        self.exchanges.append(exchange)
        try:
            exchange.response = super().send(call, request, is_read=is_read, patient=False)
        except Rejected as error:
            exchange.response = error.response
            raise
        except Streamed:
            # The stream was left unread, so it is asked for once more. That of a read may never end.
            whole = replace(call, until="`false`", quiet=_QUIET_SECONDS if is_read else None)
            with suppress(CallError):
                exchange.response = super().send(whole, request, is_read=False, patient=False)
            exchange.is_unended = bool(exchange.response)
            raise
        return exchange.response

    def _what_came(self, call: Call, reader: MessageReader | None) -> str:
        """The messages are kept for their shapes, in place of being quoted."""
        if reader and reader.messages and not isinstance(call, Login):
            exchange = self.exchanges[-1]
            exchange.response, exchange.is_unended = self._response(Answer(0, "", {}), reader.request, reader, 0), True
        return ""

    @property
    def responses(self) -> list[Response]:
        return [exchange.response for exchange in self.exchanges if exchange.response]


class TracedStack(Stack):
    caller: TracingCaller

    def __init__(self, target: Target) -> None:
        super().__init__(target, TracingCaller(target))
        self.readings = Readings(self.caller, replace(self.file, reads_at_once=1))
        # A reset reads every store of the shape, and one broken store must not pass for a broken reset.
        self.shape = Shape()
        # Where no run says the reset phrase, a model could take it for an order.
        greeting = "привет" if self.file.language == "ru" else "hello"
        self.phrase = self.file.reset.say if self.file.reset_by == "phrase" else greeting

    def variables(self) -> dict[str, Any]:
        """What a read may use."""
        return {**self._variables, "cursor": None, "say": self.phrase}


@contextmanager
def caller_with(target: Target, name: str, link: Link) -> Iterator[Caller]:
    """A caller for the target as it would be with another definition of one link."""
    with closing(Caller(dataclasses.replace(target, file=replace(target.file, links={name: link})))) as caller:
        yield caller
