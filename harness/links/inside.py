"""Opens streams from inside a container: through the relay, or else through a tool that the image has."""

import threading
from contextlib import closing, suppress
from pathlib import Path

from harness.base.errors import CallError, ContainerFault
from harness.links.definition import Link
from harness.links.engine import Container
from harness.links.relay import Relay
from harness.links.streams import Endpoint, Program, read_all

_CANNOT_RUN = (126, 127)
_PERL_LACKS_A_MODULE = 2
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
        self._relay: Relay | None = None
        self._has_perl = True
        self._tool = ""
        self._starting = threading.Lock()

    def open(self, endpoint: Endpoint, deadline: float) -> Program:
        tried = self._relay
        # When it does not answer, the engine is asked below, and says whether the container is paused.
        with suppress(TimeoutError):
            if tried and tried.is_alive():
                return tried.open(endpoint, deadline)
        with self._starting:
            if tried and self._relay is tried:
                self._relay = None
                tried.close()
            if self._has_perl and not self._relay:
                # A container that was made anew has lost the helper, and the relay ended with it.
                self.container.install(self._to_install)
                self._relay = self._start_relay(deadline)
            relay = self._relay
            argv = () if relay else endpoint.argv or self._pipe_to(endpoint, deadline)
        return relay.open(endpoint, deadline) if relay else self.container.start(argv)

    def close(self) -> None:
        if self._relay:
            self._relay.close()
        self.container.close()

    def _start_relay(self, deadline: float) -> Relay | None:
        process = self.container.start(["perl", "-e", Path(__file__).with_name("relay.pl").read_text("ascii")])
        relay = Relay(process)
        try:
            with suppress(CallError, ConnectionError):
                if relay.greets(deadline):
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
