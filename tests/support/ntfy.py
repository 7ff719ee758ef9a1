"""A real ntfy server on loopback."""

import http.client
import json
import socket
import subprocess
from contextlib import closing, suppress

from tests.support.cli import until


class Ntfy:
    def __init__(self, program, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        # With a file of its own, it does not read the settings of an ntfy that serves this machine.
        config = folder / "ntfy.yml"
        config.write_text(f"listen-http: 127.0.0.1:{self._port}\ncache-file: {folder / 'ntfy.db'}\n")
        self._argv = [program, "serve", "--config", config]
        self.start()

    def start(self):
        self._process = subprocess.Popen(self._argv, env={}, stdin=subprocess.DEVNULL)
        until(self._is_up)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def messages(self, topic):
        return [json.loads(line) for line in self._get(f"/{topic}/json?poll=1").splitlines()]

    def _is_up(self):
        assert self._process.poll() is None, "ntfy has exited"
        with suppress(ConnectionError):
            return json.loads(self._get("/v1/health"))["healthy"]
        return False

    def _get(self, path):
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=20)) as connection:
            connection.request("GET", path)
            return connection.getresponse().read()
