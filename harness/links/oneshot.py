"""One process for each call: arguments in, standard output back."""

import shlex
import threading
from contextlib import suppress

from harness.base.errors import Unsendable
from harness.links.definition import Link
from harness.links.dialer import Connection, Dialer
from harness.links.messages import Answer, Carrier, Reader, Request
from harness.links.streams import Endpoint, Program, Stream, read_all

_ARGUMENT_BYTES = 128 * 1024


class OneShotCarrier(Carrier):
    def __init__(self, link: Link, dialer: Dialer) -> None:
        self._command = tuple(link.command or ())
        self._call = call = threading.local()
        self.connection = Connection(
            dialer.name(Endpoint(argv=self._command)), lambda deadline: dialer.open(Endpoint(argv=call.argv), deadline)
        )

    def exchange(self, request: Request, deadline: float, *, is_read: bool, reader: Reader | None = None) -> Answer:
        argv = self._call.argv = self._command + request.args
        if any("\0" in word or len(word.encode()) >= _ARGUMENT_BYTES for word in argv):
            raise Unsendable("a program's argument cannot hold NUL, or reach 128 KiB; send it as `json`")

        def talk(program: Stream) -> tuple[Answer, bool]:
            assert isinstance(program, Program)
            with suppress(BrokenPipeError):
                if request.json is not None:
                    program.send(request.json + b"\n", deadline)
            program.end_input(deadline)
            output = read_all(program.receive, deadline, "the output")
            if code := program.exit_code(deadline):
                said = (program.stderr or output).decode(errors="replace")
                return Answer(code, said, {}, None, f"exit {code}"), False
            return Answer(0, output.decode(errors="replace").removesuffix("\n"), {}), False

        return self.connection.exchange(talk, deadline, is_read=is_read)

    def describe(self, request: Request) -> str:
        return shlex.join(self._command + request.args) + (f" <<< {request.json.decode()}" if request.json else "")
