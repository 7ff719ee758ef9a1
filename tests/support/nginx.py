"""A real nginx on loopback in front of a test's stack, and certificates as an owner would make them."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.cli import until

_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log access.log;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  limit_req_zone $server_port zone=slow:1m rate={rate}r/s; limit_req_status 429;
  ssl_certificate cert.pem; ssl_certificate_key key.pem;
  server {{ listen 127.0.0.1:{port} {tls}; proxy_http_version 1.1; {server} location / {{ proxy_pass {upstream}; }} }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


def certify(folder):
    """Writes ca.pem, from a plain `openssl req -x509`, and cert.pem and key.pem for 127.0.0.1."""
    if not shutil.which("openssl"):
        pytest.skip("certificates are made with openssl")
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for rest in ("-subj /CN=home -keyout ca.key -out ca.pem", f"-subj /CN=stack -keyout key.pem -out cert.pem {leaf}"):
        subprocess.run(["openssl", *new.split(), *rest.split()], cwd=folder, check=True, capture_output=True)


@contextmanager
def nginx(stack, server="", *, tls=False, rate=1):
    """Gives its URL. `server` is more of its server block. Its access.log is in the stack's folder."""
    if not shutil.which("nginx"):
        pytest.skip("these tests need nginx on the PATH")
    folder, port = stack.folder, free_port()
    certify(folder)
    settings = {"port": port, "tls": "ssl" if tls else "", "server": server, "upstream": stack.url, "rate": rate}
    (folder / "nginx.conf").write_text(_CONFIG.format(**settings))
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as process:
        try:
            until(lambda: (folder / "nginx.pid").exists() or process.poll() is not None)
            assert process.poll() is None, (folder / "error.log").read_text()
            yield f"{'https' if tls else 'http'}://127.0.0.1:{port}"
        finally:
            process.terminate()
