"""A stack that remembers what each call sent and got, so that a failure can be explained."""

import dataclasses
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from msgspec.structs import replace

from harness.journal.records import Shape
from harness.links.definition import Link
from harness.links.messages import Request
from harness.target.calls import Caller
from harness.target.definition import Call
from harness.target.failures import Rejected
from harness.target.loading import Target
from harness.target.response import Response
from harness.target.stack import Stack
from harness.target.stores import StoreReader


@dataclasses.dataclass(slots=True)
class Exchange:
    call: Call
    request: Request
    response: Response | None = None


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
        return exchange.response

    @property
    def responses(self) -> list[Response]:
        return [exchange.response for exchange in self.exchanges if exchange.response]


class TracedStack(Stack):
    caller: TracingCaller

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.caller = TracingCaller(target)
        self.stores = StoreReader(self.caller, self.file)
        # A reset reads every store of the shape, and one broken store must not pass for a broken reset.
        self.shape = Shape()

    def variables(self) -> dict[str, Any]:
        """What a read may use. The only thing ever said is the reset phrase."""
        return {**self._variables, "cursor": None, "say": self.file.reset.say}


@contextmanager
def caller_with(target: Target, name: str, link: Link) -> Iterator[Caller]:
    """A caller for the target as it would be with another definition of one link."""
    with closing(Caller(dataclasses.replace(target, file=replace(target.file, links={name: link})))) as caller:
        yield caller
