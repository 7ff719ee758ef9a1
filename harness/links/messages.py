"""What every kind of link takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from harness.links.dialer import Connection


class Request(NamedTuple):
    """A call with its placeholders filled."""

    method: str
    path: str
    headers: dict[str, str]
    query: dict[str, str]
    json: bytes | None
    form: dict[str, str] | None
    args: tuple[str, ...]


class Answer(NamedTuple):
    # An HTTP status, a program's exit code, or 0.
    status: int
    text: str
    headers: Mapping[str, str]
    redirect: dict[str, Any] | None = None
    # How it failed, in the link's own terms.
    failure: str = ""


class Carrier(ABC):
    connection: Connection

    @abstractmethod
    def exchange(self, request: Request, deadline: float, *, is_read: bool) -> Answer: ...

    @abstractmethod
    def describe(self, request: Request) -> str: ...

    def forget_cookies(self) -> None:  # noqa: B027 (only HTTP has any)
        pass
