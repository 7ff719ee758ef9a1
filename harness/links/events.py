"""Server-sent events, as the HTML standard parses them. `id` and `retry` are passed over."""

import codecs
import re
from collections import deque

from harness.base import limits
from harness.links.framing import Frames, Message
from harness.links.streams import too_large

_FIELD = re.compile(rb"^(data|event)(?:: ?(.*))?$", re.MULTILINE)
_NO_COMMENT = re.compile(rb"^[^:\n]", re.MULTILINE)


class ServerEvents(Frames[Message]):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: deque[bytes] = deque()
        self._is_first = True
        self._after_return = False

    @property
    def is_midway(self) -> bool:
        return bool(_NO_COMMENT.search(self.unread))

    def feed(self, data: bytes) -> None:
        searched = max(0, len(self.unread) - 1)
        rest = data.removeprefix(b"\n") if self._after_return else data
        self._after_return = data.endswith(b"\r")
        self.unread += rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if (end := self.unread.rfind(b"\n\n", searched)) >= 0:
            whole = self._take(0, end + 2).removeprefix(codecs.BOM_UTF8 if self._is_first else b"")
            self._is_first = False
            self._blocks += (block for block in whole.split(b"\n\n") if b"data" in block)
        if len(self.unread) > limits.RESPONSE_BYTES:
            raise too_large("an event")

    def pop(self) -> Message | None:
        while self._blocks:
            fields = _FIELD.findall(self._blocks.popleft())
            if lines := [value for name, value in fields if name == b"data"]:
                event = dict(fields).get(b"event") or b"message"
                return Message(b"\n".join(lines).decode(errors="replace"), event.decode(errors="replace"))
        return None
