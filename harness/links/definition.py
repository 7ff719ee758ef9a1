"""The `[links.NAME]` table of a target file."""

from typing import Annotated, Literal

from msgspec import Meta

from harness.base.documents import Definition, Name
from harness.links.call import Login

Framing = Literal["lines", "length"]


class Link(Definition):
    """A way to the stack: `url`, `socket` with `framing`, or `command` with or without `framing`."""

    url: Annotated[str | None, Meta(description="http(s):// or ws(s)://. Each `path` is appended.")] = None
    websocket: Annotated[bool, Meta(description="Open a WebSocket at an http(s):// `url`.")] = False
    socket: Annotated[str | None, Meta(description="The path of a Unix socket.")] = None
    command: Annotated[str | list[str] | None, Meta(description="A program and its arguments; no shell.")] = None
    framing: Annotated[Framing | None, Meta(description="A JSON message a line, or after a 4-byte length.")] = None
    hold: Annotated[bool, Meta(description="Say every turn on one connection of a framed socket.")] = False
    container: Annotated[Name, Meta(description="Connect from inside this container.")] | None = None
    user: Annotated[str, Meta(description="The user inside the container.")] = ""
    install: Annotated[dict[str, str], Meta(description="A local file to its path in the container.")] = {}
    headers: Annotated[dict[str, str], Meta(description="Sent with every call.")] = {}
    proxy: Annotated[str | None, Meta(description="An HTTP proxy: http://host:port.")] = None
    ca_file: Annotated[str, Meta(description="Certificates to trust in place of the system's.")] | None = None
    login: Annotated[Login | None, Meta(description="The call that logs in.")] = None

    @property
    def is_websocket(self) -> bool:
        return self.websocket or (self.url or "").lower().startswith("ws")

    @property
    def is_held(self) -> bool:
        """Its calls share one connection, on which a conversation may live."""
        return self.is_websocket or bool(self.framing and (self.command or self.hold))
