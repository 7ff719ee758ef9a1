"""Tries a link: whether it connects, and whether its framing is the one that the other end speaks."""

import shutil
import ssl
from contextlib import suppress
from pathlib import Path
from time import monotonic

from msgspec.structs import replace

from harness.base.errors import CallError, ContainerFault
from harness.base.text import as_json
from harness.links.definition import Link
from harness.setup.findings import Finding
from harness.setup.tracing import TracedStack, caller_with
from harness.target.calls import Caller
from harness.target.definition import Call
from harness.target.failures import Rejected

_CONNECT_SECONDS = 10
# The wrong framing shows as silence, so it is looked for with a short wait. A slow stack gets its full one later.
_FRAMING_SECONDS = 1.5
_UNIX_LISTENING = "00010000"
_TCP_LISTENING = "0A"
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
_CONTAINER_ADVICE = {
    "engine": "Make `docker ps` work for this user.",
    "missing": "Set `container` to one of those that the engine has.",
    "stopped": "Get the container running.",
    "bare": "Use a `command` link with a helper.",
}


def try_link(stack: TracedStack, name: str, read: Call | None) -> Finding:
    """`read` is a call over this link that changes nothing, if the target has one."""
    link, place = stack.file.links[name], f"links.{name}"
    try:
        _connect(stack.caller, name, link, stack.file.timeout)
    except (CallError, OSError) as error:
        return _unreachable(stack, name, error)
    if link.framing and read and (finding := _wrong_framing(stack, name, read)):
        return finding
    return Finding("ok", place, stack.caller.carrier(name).connection.name)


def _connect(caller: Caller, name: str, link: Link, timeout: float) -> None:
    """Sends nothing. A program is not started, since without its arguments it could do anything."""
    if not link.command:
        deadline = monotonic() + min(timeout, _CONNECT_SECONDS)
        caller.carrier(name).connection.exchange(lambda _: (None, False), deadline, is_read=True)
    elif inside := caller.dialer(name).inside:
        inside.container.image_id()
    elif not shutil.which(link.command[0]):
        raise OSError(f"no such program, or it is not executable: {link.command[0]}")


def _advice(cause: BaseException) -> str:
    match cause:
        case ContainerFault():
            return _CONTAINER_ADVICE[cause.kind]
        case ssl.SSLCertVerificationError():
            return "Use the name in the certificate, or give its issuer's certificate as `ca_file`."
        case ssl.SSLError(reason=reason) if reason in _NOT_TLS:
            return "This port does not speak TLS. Write http:// in `url`."
        case PermissionError():
            return "Run as a user who may open it. For a container, set `user` on the link."
    return ""


def _unreachable(stack: TracedStack, name: str, error: Exception) -> Finding:
    link, cause = stack.file.links[name], error.__cause__ or error
    finding = Finding("fail", f"links.{name}", str(error), sent="nothing")
    if advice := _advice(cause):
        finding.change = advice
    elif link.command:
        finding.change = "Correct `command`. A relative path starts at the working directory."
    elif link.socket:
        sockets = _sockets(stack, name)
        if isinstance(cause, FileNotFoundError):
            finding.summary = f"no such socket; {error}"
        where = "in the container" if link.container else "in that folder"
        finding.got = "" if sockets is None else f"sockets {where}: {', '.join(sockets) or 'none'}"
        finding.change = "Correct `socket`, or start the daemon that listens on it."
        finding.change += "" if link.container else " If it is inside a container, add `container` to the link."
        finding.suggestions = [f"socket = {as_json(path)}" for path in sockets or () if path != link.socket][:5]
    else:
        finding.change = "Start the stack, or correct the host and port in `url`."
        if not link.container:
            finding.change += " For a port that only a container can see, add `container` to the link."
        elif (table := _table_inside(stack, name, "tcp", "tcp6")) is not None:
            ports = sorted({int(row[1].rpartition(":")[2], 16) for row in table if row[3:4] == [_TCP_LISTENING]})
            finding.got = f"ports open in the container: {', '.join(map(str, ports)) or 'none'}"
    return finding


def _sockets(stack: TracedStack, name: str) -> list[str] | None:
    link = stack.file.links[name]
    if not link.container:
        with suppress(OSError):
            return sorted(str(path) for path in Path(link.socket or "").parent.iterdir() if path.is_socket())
        return None
    table = _table_inside(stack, name, "unix")
    if table is None:
        return None
    return sorted({" ".join(row[7:]) for row in table if row[3:4] == [_UNIX_LISTENING] and row[7:]})


def _table_inside(stack: TracedStack, name: str, *tables: str) -> list[list[str]] | None:
    """The rows of the kernel's tables in /proc/net, as the container sees them. None if it has no `cat`."""
    link = stack.file.links[name]
    rows: list[list[str]] = []
    with caller_with(stack.target, name, Link(command=["cat"], container=link.container, user=link.user)) as caller:
        for table in tables:
            call = Call(link=name, args=[f"/proc/net/{table}"], timeout=_CONNECT_SECONDS)
            with suppress(CallError):
                text = caller.send(call, caller.request(call, {}), is_read=True, patient=False).text
                rows += map(str.split, text.splitlines())
    return rows or None


def _wrong_framing(stack: TracedStack, name: str, read: Call) -> Finding | None:
    link = stack.file.links[name]
    read = replace(read, timeout=_FRAMING_SECONDS)
    if not (problem := _try_variant(stack, name, link, read)):
        return None
    other = "length" if link.framing == "lines" else "lines"
    finding = Finding("fail", f"links.{name}", "", got=f'with framing = "{link.framing}": {problem}')
    finding.sent = stack.caller.carrier(name).describe(stack.caller.request(read, stack.variables()))
    over_http = replace(link, framing=None, url="http://localhost")
    if not _try_variant(stack, name, replace(link, framing=other), read):
        finding.summary = f'wrong framing: the same read is answered with "{other}"'
        finding.change, finding.suggestions = "Set `framing`.", [f'framing = "{other}"']
    elif link.socket and not _try_variant(stack, name, over_http, Call(link=name, timeout=_FRAMING_SECONDS)):
        finding.summary = "wrong framing: this socket speaks HTTP"
        finding.change = "Keep `socket`, replace `framing` with `url`, and give each call a `path`."
        finding.suggestions = ['url = "http://localhost"']
    return finding if finding.summary else None


def _try_variant(stack: TracedStack, name: str, link: Link, read: Call) -> str:
    """What went wrong over another definition of the link, or an empty text if it was understood."""
    with caller_with(stack.target, name, link) as caller:
        try:
            # Starting a relay in a container must not count against the short wait.
            _connect(caller, name, link, stack.file.timeout)
            response = caller.send(read, caller.request(read, stack.variables()), is_read=True, patient=False)
        except Rejected:
            return ""
        except (CallError, OSError) as error:
            return str(error)
    return "" if link.url or not isinstance(response.view["body"], str) else "an answer that is not JSON"
