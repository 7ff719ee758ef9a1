"""The Docker engine, through its SDK. Every failure comes out as a ContainerFault that says what to check."""

import io
import os
import socket
import tarfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

import docker
from docker.errors import APIError, DockerException, NotFound

from harness.base.errors import ContainerFault
from harness.links.framing import Tagged
from harness.links.streams import CHUNK_BYTES, Program, SocketStream, readable, wait_for

_STDOUT = 1
_ANY_VERSION = "1.41"
_STATES = {"paused": ("paused", "unpause"), "restarting": ("restarting", "logs")}


class Container:
    def __init__(self, name: str, user: str, timeout: float) -> None:
        self.name = name
        self.user = user
        self._timeout = timeout
        self._client: Any = None

    def image_id(self) -> str:
        with self._engine() as api:
            return str(api.inspect_container(self.name)["Image"])

    def install(self, files: Mapping[str, str]) -> None:
        for local, inside in files.items():
            destination, content = PurePosixPath(inside), Path(local).read_bytes()
            with self._engine() as api:
                # The nearest folder that exists: in a read-only container only a volume takes an archive.
                for folder in destination.parents:
                    with suppress(NotFound):
                        api.put_archive(self.name, str(folder), _archive(destination.relative_to(folder), content))
                        break

    def start(self, argv: Sequence[str]) -> "Exec":
        def exit_code() -> int | None:
            with self._engine() as api:
                state = api.exec_inspect(exec_id)
            return None if state["Running"] else state["ExitCode"]

        with self._engine() as api:
            exec_id = api.exec_create(self.name, list(argv), stdin=True, user=self.user)["Id"]
            return Exec(*_take_over(api.exec_start(exec_id, socket=True), self._timeout), exit_code)

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _connect(self, version: str) -> Any:
        # The SDK would pass over a context that does not exist, and use the default engine.
        if not (os.getenv("DOCKER_HOST") or docker.ContextAPI.get_context(os.getenv("DOCKER_CONTEXT") or None)):
            raise ContainerFault("engine", "the current Docker context does not exist. See `docker context ls`")
        api = docker.from_env(version=version, timeout=self._timeout).api  # type: ignore[arg-type]
        api.trust_env = False
        return api

    @contextmanager
    def _engine(self) -> Iterator[Any]:
        try:
            if self._client is None:
                # Left to itself, the SDK would ask for the version through a proxy from the environment.
                with closing(self._connect(_ANY_VERSION)) as api:
                    self._client = self._connect(api.version(api_version=False)["ApiVersion"])
            yield self._client
        except ContainerFault:
            raise
        except APIError as error:
            raise self._explain(error) from None
        except (DockerException, OSError) as error:
            causes: list[BaseException] = [error]
            while cause := causes[-1].__context__:
                causes.append(cause)
            problem = "the Docker engine does not answer: is it running, and is DOCKER_HOST right?"
            if any(isinstance(cause, PermissionError) for cause in causes):
                problem = "no permission on the Docker socket. Add this user to the docker group"
            elif any(isinstance(cause, TimeoutError) for cause in causes):
                problem = "the Docker engine does not answer: it timed out"
            raise ContainerFault("engine", problem) from None

    def _explain(self, error: APIError) -> ContainerFault:
        with suppress(DockerException, OSError, AttributeError):
            try:
                status = self._client.inspect_container(self.name)["State"]["Status"]
            except NotFound:
                names = sorted(c["Names"][0].lstrip("/") for c in self._client.containers(all=True) if c["Names"])
                return ContainerFault("missing", f"no such container. The engine has: {', '.join(names) or 'none'}")
            if status != "running":
                state, remedy = _STATES.get(status, ("not running", "start"))
                return ContainerFault("stopped", f"the container is {state}. Try `docker {remedy} {self.name}`")
        return ContainerFault("engine", f"Docker says: {error.explanation}")


def _archive(path: PurePosixPath, content: bytes) -> bytes:
    """Only the file is in it, so the folders above it keep their owners and modes."""
    entry = tarfile.TarInfo(str(path))
    entry.size, entry.mode, entry.mtime = len(content), 0o755, int(time.time())
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        tar.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


def _take_over(hijacked: Any, timeout: float) -> tuple[socket.socket, bytes, Callable[[], None]]:
    """Private to the SDK: an exec's socket, the output that was buffered with its headers, and how to let it go."""
    connected, response, early = getattr(hijacked, "_sock", hijacked), hijacked._response, b""
    connected.setblocking(False)
    with suppress(OSError):
        early = response.raw._fp.fp.read1(CHUNK_BYTES)
    connected.settimeout(timeout)
    return connected, early, response.close


class _SharedSocket(SocketStream):
    """Threads may send while one waits to receive. TLS takes them only one at a time."""

    def __init__(self, connected: socket.socket) -> None:
        super().__init__(connected)
        self._lock = threading.Lock()

    def send(self, data: bytes, deadline: float) -> None:
        with self._lock:
            super().send(data, deadline)

    def receive(self, deadline: float) -> bytes:
        readable([self.socket.fileno()], deadline)
        with self._lock:
            return super().receive(0)


class Exec(Program):
    """One process in a container. The engine cannot kill it, so it must end when its input does."""

    def __init__(
        self, connected: socket.socket, early: bytes, release: Callable[[], None], poll: Callable[[], int | None]
    ) -> None:
        self._carrier = _SharedSocket(connected)
        self._release = release
        self._poll = poll
        self._frames = Tagged()
        self._frames.feed(early)

    def send(self, data: bytes, deadline: float) -> None:
        self._carrier.send(data, deadline)

    def receive(self, deadline: float) -> bytes:
        while frame := self._frames.next(self._carrier, deadline):
            if frame[0] == _STDOUT and frame[1]:
                return frame[1]
            self.keep_stderr(frame[1], deadline)
        return b""

    def end_input(self, deadline: float) -> None:
        with suppress(OSError):
            # A TLS socket's own shutdown() would stop decrypting what is still to come.
            socket.socket.shutdown(self._carrier.socket, socket.SHUT_WR)

    def exit_code(self, deadline: float) -> int:
        return wait_for(self._poll, deadline)

    def close(self) -> None:
        self.end_input(0)
        self._release()
        self._carrier.close()
