"""The `[links.NAME]` table of a target file."""

from typing import Literal

from harness.base.documents import Definition, Name
from harness.links.call import Login

Framing = Literal["lines", "length"]


class Link(Definition):
    """A way to the stack: `url`, `socket` with `framing`, or `command` with or without `framing`."""

    url: str | None = None
    """An `http(s)://` or `ws(s)://` address. Its path, query and credentials apply to each call."""
    websocket: bool = False
    """Opens a WebSocket at an `http(s)://` address."""
    socket: str | None = None
    """The path of a Unix socket. It needs `url` or `framing`."""
    command: str | list[str] | None = None
    """A program and its arguments, with no shell. It is run for each call, or held open if it has `framing`."""
    framing: Framing | None = None
    """JSON messages, one a line (`"lines"`) or each after a 4-byte big-endian length (`"length"`)."""
    hold: bool = False
    """Keeps one connection to a framed socket, in place of one for each call."""
    container: Name | None = None
    """Connects from inside this container."""
    user: str = ""
    """The user inside the container."""
    install: dict[str, str] = {}
    """Files to copy into the container, where they stay: `{ "build/helper" = "/bin/helper" }`."""
    headers: dict[str, str] = {}
    """Sent with every call."""
    proxy: str | None = None
    """`http://host:port`. A proxy is never taken from the environment."""
    ca_file: str | None = None
    """Certificates to trust in place of the system's."""
    login: Login | None = None
    """The call that logs in."""

    @property
    def is_websocket(self) -> bool:
        return self.websocket or (self.url or "").lower().startswith("ws")

    @property
    def is_held(self) -> bool:
        """Its calls share one connection, on which a conversation may live."""
        return self.is_websocket or bool(self.framing and (self.command or self.hold))
