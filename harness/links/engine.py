"""The Docker engine, through its SDK. Every failure comes out as an OSError that says what to check."""

import io
import socket
import tarfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

import docker
from docker.errors import APIError, DockerException

from harness.links.framing import Tagged
from harness.links.streams import CHUNK_BYTES, STDERR_BYTES, Program, SocketStream, remaining

_STDOUT = 1
_ANY_VERSION = "1.41"


class Container:
    def __init__(self, name: str, user: str, timeout: float) -> None:
        self.name = name
        self._user = user
        self._timeout = timeout
        self._client: Any = None

    def image_id(self) -> str:
        with self._engine() as api:
            return str(api.inspect_container(self.name)["Image"])

    def install(self, files: Mapping[str, str]) -> None:
        for local, inside in files.items():
            destination = PurePosixPath(inside)
            content = Path(local).read_bytes()
            # Only the file is in the archive, so the folders above it keep their owners and modes.
            entry = tarfile.TarInfo(str(destination.relative_to("/")))
            entry.size, entry.mode, entry.mtime = len(content), 0o755, int(time.time())
            archive = io.BytesIO()
            with tarfile.open(fileobj=archive, mode="w") as tar:
                tar.addfile(entry, io.BytesIO(content))
            with self._engine() as api:
                api.put_archive(self.name, "/", archive.getvalue())

    def start(self, argv: Sequence[str]) -> "Exec":
        with self._engine() as api:
            exec_id = api.exec_create(self.name, list(argv), stdin=True, user=self._user)["Id"]
            return Exec(self, exec_id, api.exec_start(exec_id, socket=True))

    def exit_code(self, exec_id: str) -> int | None:
        with self._engine() as api:
            state = api.exec_inspect(exec_id)
        return None if state["Running"] else state["ExitCode"]

    def close(self) -> None:
        if self._client:
            self._client.close()

    @contextmanager
    def _engine(self) -> Iterator[Any]:
        try:
            if self._client is None:
                # The SDK would ask for the version before a proxy from the environment can be turned off.
                api: Any = docker.from_env(version=_ANY_VERSION, timeout=self._timeout).api  # type: ignore[arg-type]
                api.trust_env = False
                api._version = api.version(api_version=False)["ApiVersion"]
                self._client = api
            yield self._client
        except APIError as error:
            raise OSError(self._explain(error)) from None
        except (DockerException, OSError) as error:
            if "Permission denied" in str(error):
                raise OSError("no permission on the Docker socket. Add this user to the docker group") from None
            cause = "it timed out" if "timed out" in str(error) else "is it running, and is DOCKER_HOST right?"
            raise OSError(f"the Docker engine does not answer: {cause}") from None

    def _explain(self, error: APIError) -> str:
        said = str(error.explanation)
        if "No such container" in said:
            with suppress(DockerException, OSError):
                names = sorted(c["Names"][0].lstrip("/") for c in self._client.containers(all=True) if c["Names"])
                return f"no such container. The engine has: {', '.join(names) or 'none'}"
        for state, remedy in (("paused", "unpause"), ("not running", "start"), ("restarting", "logs")):
            if f"is {state}" in said:
                return f"the container is {state}. Try `docker {remedy} {self.name}`"
        return f"Docker says: {said}"


class Exec(Program):
    """One process in a container. The engine cannot kill it, so it must end when its input does."""

    def __init__(self, container: Container, exec_id: str, hijacked: Any) -> None:
        self._container = container
        self._id = exec_id
        self._hijacked = hijacked
        self._carrier = SocketStream(getattr(hijacked, "_sock", hijacked))
        self._frames = Tagged()
        # Output that came with the upgrade headers sits in the SDK's buffer, where a socket read would miss it.
        self._carrier.socket.setblocking(False)
        with suppress(OSError):
            self._frames.feed(hijacked._response.raw._fp.fp.read1(CHUNK_BYTES))

    def send(self, data: bytes, deadline: float) -> None:
        self._carrier.send(data, deadline)

    def receive(self, deadline: float) -> bytes:
        while True:
            while frame := self._frames.pop():
                if frame[0] != _STDOUT:
                    self.stderr = (self.stderr + frame[1])[-STDERR_BYTES:]
                    remaining(deadline)
                elif frame[1]:
                    return frame[1]
            data = self._carrier.receive(deadline)
            if not data:
                return b""
            self._frames.feed(data)

    def end_input(self, deadline: float) -> None:
        with suppress(OSError):
            self._carrier.socket.shutdown(socket.SHUT_WR)

    def exit_code(self, deadline: float) -> int:
        while (code := self._container.exit_code(self._id)) is None:
            time.sleep(min(0.005, remaining(deadline)))
        return code

    def close(self) -> None:
        self.end_input(0)
        self._hijacked._response.close()
        self._hijacked.close()
        self._carrier.close()
