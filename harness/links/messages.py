"""What every kind of link takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from harness.links.dialer import Connection
from harness.links.inbox import Channel, Inbox

# Each Set-Cookie line in Latin-1, after the path of the request that got it.
Cookies = tuple[tuple[str, str], ...]


class Request(NamedTuple):
    """A call with its placeholders filled."""

    method: str
    path: str
    headers: dict[str, str]
    query: dict[str, str]
    json: bytes | None
    form: dict[str, str] | None
    args: tuple[str, ...]
    # What it was filled from, so that it can be filled again after a login.
    variables: Mapping[str, Any] = {}


class Answer(NamedTuple):
    # An HTTP status, a program's exit code, or 0.
    status: int
    text: str
    headers: Mapping[str, str]
    redirect: dict[str, Any] | None = None
    # How it failed, in the link's own terms.
    failure: str = ""
    cookies: Cookies = ()


class Reader(ABC):
    """Takes an answer that comes as messages, and knows where it ends."""

    # The stream stays open after the call, and is the reader's to read.
    holds_open = False

    @abstractmethod
    def converse(self, channel: Channel, deadline: float) -> None:
        """Sends the request, and reads."""

    @abstractmethod
    def read(self, inbox: Inbox, deadline: float) -> None: ...


class Carrier(ABC):
    connection: Connection[Any]

    @abstractmethod
    def exchange(self, request: Request, deadline: float, *, is_read: bool, reader: Reader | None = None) -> Answer: ...

    @abstractmethod
    def describe(self, request: Request) -> str: ...

    def keep_cookies(self, cookies: Cookies) -> None:  # noqa: B027 (only HTTP has any)
        """Those of a login, which `forget_cookies` spares."""

    def forget_cookies(self) -> None:  # noqa: B027 (only HTTP has any)
        pass
