"""A program on this machine, as a stream."""

import os
import subprocess
from contextlib import suppress
from time import monotonic

from harness.base import limits
from harness.links.streams import CHUNK_BYTES, Program, readable, remaining, wait_for

# It leads the program's process group and kills the group when its pipe closes: even after our own kill -9.
_WATCHDOG = ["/bin/sh", "-c", "read _; kill -KILL 0"]
_GRACE_SECONDS = 0.2


class LocalProgram(Program):
    def __init__(self, argv: tuple[str, ...]) -> None:
        self._unread = bytearray()
        self._watchdog = subprocess.Popen(
            _WATCHDOG,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            self._process = subprocess.Popen(
                [word.encode() for word in argv],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                process_group=self._watchdog.pid,
            )
        except BaseException:
            self._watchdog.communicate()
            raise
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._pipes = (self._process.stdin, self._process.stdout, self._process.stderr)
        self._input, self._output, errors = (pipe.fileno() for pipe in self._pipes)
        self._open = [errors, self._output]
        os.set_blocking(self._input, False)

    def send(self, data: bytes, deadline: float) -> None:
        unsent = memoryview(data)
        while unsent:
            remaining(deadline)
            # A program may answer before it has read everything, and block until that answer is taken.
            taking = self._open if len(self._unread) <= limits.RESPONSE_BYTES else []
            if self._input in self._take(readable(taking, deadline, writable=self._input)):
                unsent = unsent[os.write(self._input, unsent) :]

    def receive(self, deadline: float) -> bytes:
        while not self._unread and self._output in self._open:
            if self._output not in self._take(readable(self._open, deadline)):
                remaining(deadline)
        data, self._unread = bytes(self._unread), bytearray()
        return data

    def end_input(self, deadline: float) -> None:
        self._pipes[0].close()

    def exit_code(self, deadline: float) -> int:
        def take_stderr(seconds: float) -> None:
            self._take(readable(self._open, monotonic() + seconds))

        code = wait_for(self._process.poll, deadline, take_stderr)
        take_stderr(0)
        return code

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE_SECONDS)
        self._watchdog.communicate()
        self._process.kill()
        self._process.wait()

    def _take(self, ready: list[int]) -> list[int]:
        for descriptor in [descriptor for descriptor in self._open if descriptor in ready]:
            data = os.read(descriptor, CHUNK_BYTES)
            if not data:
                self._open.remove(descriptor)
            elif descriptor == self._output:
                self._unread += data
            else:
                self.keep_stderr(data)
        return ready
