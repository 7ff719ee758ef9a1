"""A private Docker engine, and images made from this machine's own files, since none may be pulled."""

import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import docker

from tests.support.cli import ROOT, until
from tests.support.nginx import certify, free_port

_ISOLATED = ["--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"]
SANDBOX_PORT = 18080
SANDBOX_SOCKET = "/tmp/sandbox.sock"
# Off the PATH, so the container has no Python that the harness could find.
_PYTHON = "/hidden/python"


def why_no_engine():
    needed = {"dockerd": "docker.io", "busybox": "busybox-static", "socat": "socat", "dpkg": "Debian"}
    for program, package in needed.items():
        if not shutil.which(program):
            return f"container tests need {program} ({package})"
    return None if os.geteuid() == 0 else "container tests start a private Docker engine, which needs root"


class Engine:
    def __init__(self, folder, port):
        self.socket = folder / "docker.sock"
        self.env = {"DOCKER_HOST": f"unix://{self.socket}"}
        self.tls_env = {
            "DOCKER_HOST": f"tcp://127.0.0.1:{port}",
            "DOCKER_TLS_VERIFY": "1",
            "DOCKER_CERT_PATH": str(folder),
        }
        self.client = until(self._connect, 60)
        self._images = {}

    def _connect(self):
        with suppress(docker.errors.DockerException):
            return docker.DockerClient(self.env["DOCKER_HOST"])

    def image(self, tools):
        """`tools` names what the image has beside a shell and sleep: perl, nc, socat, python3, or nothing."""
        if tools not in self._images:
            archive = io.BytesIO()
            with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
                _fill(tar, tools)
            self.client.api.import_image_from_data(archive.getvalue(), repository=f"with-{tools}")
            self._images[tools] = f"with-{tools}"
        return self._images[tools]

    @contextmanager
    def container(self, *command, tools="perl", mounts=None, volumes=(), read_only=False):
        binds = {sys.base_prefix: _PYTHON, str(ROOT): "/hidden/project"} | (mounts or {})
        container = self.client.containers.run(
            self.image(tools),
            list(command),
            name=f"stack-{uuid.uuid4().hex[:8]}",
            detach=True,
            network_mode="none",
            volumes={str(source): {"bind": inside, "mode": "ro"} for source, inside in binds.items()},
            environment={"PYTHONHOME": _PYTHON, "LD_LIBRARY_PATH": f"{_PYTHON}/lib", "PYTHONPATH": "/hidden/project"},
            working_dir="/",
            stop_signal="SIGKILL",
            mounts=list(volumes),
            read_only=read_only,
        )
        try:
            yield container
        finally:
            container.remove(force=True, v=True)

    @contextmanager
    def python(self, *args, **options):
        """Runs this machine's Python in a container, and waits for its first line."""
        with self.container(python_inside(), "-u", *args, **options) as container:
            until(lambda: container.logs(stderr=False))
            yield container

    def sandbox(self, *args, **options):
        listen = ["--port", str(SANDBOX_PORT), "--socket", SANDBOX_SOCKET, "--data", "/tmp"]
        return self.python("-m", "harness.sandbox", *listen, *args, **options)


def python_inside():
    return f"{_PYTHON}/bin/{Path(sys.executable).resolve().name}"


@contextmanager
def private_engine():
    folder = Path(tempfile.mkdtemp(prefix="engine-", dir="/tmp"))
    (folder / "daemon.json").write_text("{}")
    places = {"data-root": "data", "exec-root": "exec", "pidfile": "pid", "config-file": "daemon.json"}
    places |= {"tlscacert": "ca.pem", "tlscert": "cert.pem", "tlskey": "key.pem"}
    certify(folder)
    port = free_port()
    argv = ["dockerd", "-H", f"unix://{folder}/docker.sock", "-H", f"tcp://127.0.0.1:{port}", "--tlsverify", *_ISOLATED]
    argv += [f"--{option}={folder / name}" for option, name in places.items()]
    with (folder / "log").open("w") as log, subprocess.Popen(argv, stdout=log, stderr=log) as daemon:
        try:
            yield Engine(folder, port)
        finally:
            daemon.terminate()
    subprocess.run(["umount", folder / "exec/netns/default"], capture_output=True)
    shutil.rmtree(folder, ignore_errors=True)


def _fill(tar, tools):
    modules = Path(sys.base_prefix).glob(f"lib/python{sys.version_info[0]}.{sys.version_info[1]}/lib-dynload/*.so")
    programs = [Path(sys.executable).resolve(), *modules]
    files = set()
    if tools == "perl":
        listed = subprocess.check_output(["dpkg", "-L", "perl-base"], text=True).splitlines()
        files = {name for name in listed if Path(name).is_file() and "/share/" not in name}
        programs += [name for name in files if name.endswith((".so", "/perl"))]
    if tools == "socat":
        files = {shutil.which("socat")}
        programs += files
    linked = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    files |= {name for name in re.findall(r"(/\S+) \(0x", linked) if name.startswith(("/lib", "/usr/lib"))}
    for name in sorted(files):
        tar.add(name)
    tar.add(shutil.which("busybox"), "bin/busybox")
    links = dict.fromkeys(["sh", "sleep", "cat", *(["nc"] if tools == "nc" else [])], "busybox")
    for name, destination in (links | ({"python3": python_inside()} if tools == "python3" else {})).items():
        link = tarfile.TarInfo(f"bin/{name}")
        link.type, link.linkname = tarfile.SYMTYPE, destination
        tar.addfile(link)
    scratch = tarfile.TarInfo("tmp")
    scratch.type, scratch.mode = tarfile.DIRTYPE, 0o1777
    tar.addfile(scratch)
