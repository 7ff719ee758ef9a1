"""Opens streams from inside a container: through the relay, or else through a tool that the image has."""

from contextlib import closing, suppress
from pathlib import Path
from time import monotonic

from harness.base.errors import CallError, ContainerFault
from harness.links.definition import Link
from harness.links.engine import Container, Exec
from harness.links.framing import Tagged
from harness.links.streams import Endpoint, Program, read_all, remaining

_HELLO, _OPEN, _FAILED, _DATA, _STDERR, _END_INPUT, _CLOSE, _CLOSED = b"HOFDSECX"
_CANNOT_RUN = (126, 127)
_PERL_LACKS_A_MODULE = 2
_GRACE_SECONDS = 1
_PYTHON_PIPE = """
import os, select, socket, sys
peer = socket.create_connection(tuple(sys.argv[1:])) if sys.argv[2:] else socket.socket(socket.AF_UNIX)
sys.argv[2:] or peer.connect(sys.argv[1])
while True:
    for source in select.select([0, peer.fileno()], [], [])[0]:
        data = os.read(source, 65536) or sys.exit()
        (sys.stdout.buffer.write(data), sys.stdout.flush()) if source else peer.sendall(data)
"""


class Inside:
    def __init__(self, link: Link, timeout: float) -> None:
        self.container = Container(link.container or "", link.user, timeout)
        self._to_install = link.install
        self._relay: _Relay | None = None
        self._has_perl = True
        self._tool = ""

    def open(self, endpoint: Endpoint, deadline: float) -> Program:
        if self._relay:
            # When it does not answer, the engine is asked below, and says whether the container is paused.
            with suppress(TimeoutError):
                if self._relay.is_alive():
                    return self._relay.open(endpoint, deadline)
            self._relay.close()
            self._relay = None
        # A container that was made anew has lost the helper, and the relay ended with it.
        if self._has_perl:
            self.container.install(self._to_install)
            self._relay = self._start_relay(deadline)
        if self._relay:
            return self._relay.open(endpoint, deadline)
        return self.container.start(endpoint.argv or self._pipe_to(endpoint, deadline))

    def close(self) -> None:
        if self._relay:
            self._relay.close()
        self.container.close()

    def _start_relay(self, deadline: float) -> "_Relay | None":
        process = self.container.start(["perl", "-e", Path(__file__).with_name("relay.pl").read_text("ascii")])
        relay = _Relay(process)
        try:
            with suppress(CallError, ConnectionError):
                relay.write(_HELLO, b"", deadline)
                if relay.read(deadline)[0] == _HELLO:
                    return relay
            if process.exit_code(deadline) not in (*_CANNOT_RUN, _PERL_LACKS_A_MODULE):
                raise OSError(f"the relay ended at once. {process.stderr.decode(errors='replace')}".strip())
        except BaseException:
            process.close()
            raise
        process.close()
        self._has_perl = False
        return None

    def _pipe_to(self, endpoint: Endpoint, deadline: float) -> list[str]:
        host, port, path = endpoint.host, str(endpoint.port), endpoint.path
        pipes = {
            "python3": ["-c", _PYTHON_PIPE, *([path] if path else [host, port])],
            "socat": ["-", f"UNIX-CONNECT:{path}" if path else f"TCP:{host}:{port}"],
            "nc": ["-U", path] if path else [host, port],
        }
        self._tool = self._tool or next((tool for tool in pipes if self._can_run(tool, pipes[tool][0], deadline)), "")
        if not self._tool:
            user = ", or no such `user`" if self.container.user else ""
            problem = f"the container has no perl, python3, socat or nc that can connect to it{user}"
            raise ContainerFault("bare", f"{problem}. Copy a helper in with `install`, and run it with `command`")
        return [self._tool, *pipes[self._tool]]

    def _can_run(self, tool: str, option: str, deadline: float) -> bool:
        with closing(self.container.start([tool, "-h"])) as process:
            usage = read_all(process.receive, deadline, "the output") + process.stderr
            # Not every nc has the option for a Unix socket.
            return process.exit_code(deadline) not in _CANNOT_RUN and (option != "-U" or b"-U" in usage)


class _Relay:
    """The host's side of relay.pl."""

    def __init__(self, process: Exec) -> None:
        self._process = process
        self._frames = Tagged()
        self._broken = False

    def open(self, endpoint: Endpoint, deadline: float) -> Program:
        if endpoint.argv:
            words = ["program", *endpoint.argv]
        else:
            words = ["unix", endpoint.path] if endpoint.path else ["tcp", endpoint.host, str(endpoint.port)]
        # Until the answer comes, a late one could be taken for the next connection's.
        self._broken = True
        self.write(_OPEN, "".join(f"{word}\0" for word in words).encode(), deadline)
        while (frame := self.read(deadline))[0] not in (_OPEN, _FAILED):
            remaining(deadline)
        self._broken = False
        if frame[0] == _FAILED:
            raise OSError(int.from_bytes(frame[1][:1]), frame[1][1:].decode(errors="replace"))
        return _Relayed(self)

    def is_alive(self) -> bool:
        try:
            while not self._broken:
                self.read(0)
        except TimeoutError:
            return True
        except (OSError, CallError):
            pass
        return False

    def write(self, tag: int, payload: bytes, deadline: float) -> None:
        try:
            self._process.send(Tagged.wrap(tag, payload), deadline)
        except BaseException:
            self._broken = True
            raise

    def read(self, deadline: float) -> tuple[int, bytes]:
        if (frame := self._frames.next(self._process, deadline)) is None:
            raise ConnectionResetError("the container stopped or restarted")
        return frame

    def close(self) -> None:
        """Waits for the relay to end, so that nothing of ours still runs when the command returns."""
        with closing(self._process), suppress(OSError, CallError):
            deadline = monotonic() + _GRACE_SECONDS
            self._process.end_input(deadline)
            read_all(self._process.receive, deadline, "the output")


class _Relayed(Program):
    def __init__(self, relay: _Relay) -> None:
        self._relay = relay
        self._exit_code: int | None = None

    def send(self, data: bytes, deadline: float) -> None:
        self._relay.write(_DATA, data, deadline)

    def receive(self, deadline: float) -> bytes:
        while self._exit_code is None:
            tag, payload = self._relay.read(deadline)
            if tag == _DATA and payload:
                return payload
            if tag == _CLOSED:
                self._exit_code = int.from_bytes(payload[:1])
            else:
                self.keep_stderr(payload if tag == _STDERR else b"", deadline)
        return b""

    def end_input(self, deadline: float) -> None:
        self._relay.write(_END_INPUT, b"", deadline)

    def exit_code(self, deadline: float) -> int:
        assert self._exit_code is not None
        return self._exit_code

    def close(self) -> None:
        if self._exit_code is None:
            with suppress(OSError):
                self._relay.write(_CLOSE, b"", monotonic() + _GRACE_SECONDS)
