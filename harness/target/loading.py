"""Finds a target file, reads it, and refuses one that cannot work."""

import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from msgspec import UNSET

from harness.base.documents import convert, read_toml
from harness.base.errors import UnsetVariable, UsageError
from harness.base.files import SANDBOX_FILE, SHIPPED
from harness.base.text import unknown
from harness.links.call import KeepingCall, Login
from harness.links.definition import Link
from harness.probe.placeholders import NAME, names_in
from harness.probe.validation import vet_matcher, vet_variables
from harness.target.definition import Call, Reset, Store, TargetFile
from harness.target.every_store import with_store_defaults
from harness.target.expressions import compiled, names_read, walk
from harness.target.filling import COUNTED
from harness.target.secrets import Secrets, expand
from harness.target.written_secrets import learn_written_secrets

SANDBOX = "sandbox"

_EVERYWHERE = ("now", *COUNTED)
_SPEECH = ("say", "history", "conversation")
_PAGING = ("cursor", "page", "offset")
# Every other call has `conversation`. With it come the names that are kept for a probe.
_VARIABLES = {
    "chat": _SPEECH,
    "route": _SPEECH,
    "stores": (*_PAGING, "conversation"),
    "remove": ("key", "conversation"),
    "judge": ("claim", "reply", "say"),
    "alerts": ("title", "message", "target", "changes", "totals"),
    "heartbeat": ("status", "message", "ms", "target"),
}
_RESERVED = {*_EVERYWHERE, "store", *(name for names in _VARIABLES.values() for name in names)}
_OF_A_MESSAGE = {"body", "event", "text", "request", "@"}


@dataclass(frozen=True)
class Target:
    name: str
    path: Path
    file: TargetFile
    secrets: Secrets


def choose_target(given: str | None) -> Path | None:
    """The target file that a command should use. None stands for the sandbox."""
    if given is not None and not given.strip():
        raise UsageError("--target is empty. Give a name or a path.")
    name = given or os.environ.get("PROBES_TARGET")
    if not name:
        return Path("probes.toml") if os.path.lexists("probes.toml") else None
    if name == SANDBOX:
        return None
    folders = [Path(), Path("probes/targets"), SHIPPED / "targets"]
    for path in (folder / file for folder in folders for file in (name, f"{name}.toml")):
        if path.is_file():
            return None if path.samefile(SANDBOX_FILE) else path
    names = (path.stem for folder in folders for path in sorted(folder.glob("*.toml")) if path.stem != "pyproject")
    raise UsageError(unknown("target", name, dict.fromkeys(names)))


def load_target(path: Path, environment: Mapping[str, str] = os.environ) -> Target:
    secrets = Secrets()
    try:
        data = expand(with_store_defaults(read_toml(path)), environment, secrets, [])
        learn_written_secrets(data, secrets)
        file = convert(data, TargetFile, str(path))
        _vet(file)
    except UnsetVariable as error:
        raise UnsetVariable(f"{path}: {error}") from None
    except ValueError as error:
        raise UsageError(secrets.hide(f"{path}: {error}")) from None
    except UsageError as error:
        raise UsageError(secrets.hide(str(error))) from None
    return Target(file.name or path.stem, path, file, secrets)


def _vet(file: TargetFile) -> None:
    place = "timezone"
    try:
        if file.timezone:
            try:
                ZoneInfo(file.timezone)
            except (KeyError, ValueError, OSError):
                raise ValueError(unknown("time zone", file.timezone, sorted(available_timezones()))) from None
        for name, link in file.links.items():
            place = f"links.{name}"
            _vet_link(link)
            if link.login:
                link.login.link = link.login.link or name
                _vet_login(name, link.login, file)
        for place, call in file.calls():
            _vet_call(place, call, file)
        place = "reset"
        if file.reset.call and (file.reset.reply is not UNSET or file.reset.say != Reset().say):
            raise ValueError("with a `call` nothing is said, so it takes no `say` or `reply`. Prove it with `parked`.")
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    if file.reset.reply is not UNSET:
        vet_matcher("reset.reply", file.reset.reply, (), "contains")


def _vet_link(link: Link) -> None:
    if link.command is not None:
        link.command = shlex.split(link.command) if isinstance(link.command, str) else link.command
        if link.url or link.socket or not link.command:
            raise ValueError("a `command` link names a program, and takes no `url` or `socket`.")
    elif link.url:
        _vet_url("url", link.url, ("http", "https", "ws", "wss"))
        if link.framing:
            raise ValueError("`framing` is for a socket or a command; a `url` speaks HTTP or WebSocket.")
    elif not link.socket:
        raise ValueError("give one of `url`, `socket` or `command`.")
    elif not link.framing:
        raise ValueError('a socket needs `framing` ("lines" or "length"), or a `url` if it speaks HTTP.')
    if not link.url and (link.headers or link.proxy or link.ca_file or link.login or link.websocket):
        raise ValueError("`websocket`, `login`, `headers`, `proxy` and `ca_file` need a `url`.")
    if link.hold and not (link.socket and link.framing):
        raise ValueError("`hold` is for a framed socket.")
    if link.proxy:
        _vet_url("proxy", link.proxy, ("http",))
    if (link.install or link.user) and not link.container:
        raise ValueError("`install` and `user` need a `container`.")
    for local in (*link.install, *filter(None, [link.ca_file])):
        if not Path(local).is_file():
            raise ValueError(f"no file {local} here. A relative path starts at the working directory.")
    if not all(inside.startswith("/") and not inside.endswith("/") for inside in link.install.values()):
        raise ValueError("`install` needs the file's whole path in the container, such as /usr/local/bin/helper.")


def _vet_login(name: str, login: Login, file: TargetFile) -> None:
    other = file.links.get(login.link) if login.link != name else None
    if login.link not in file.links:
        raise ValueError(f"login: {unknown('link', login.link, file.links)}")
    if other and (other.is_websocket or other.login or not other.url):
        raise ValueError(f'login: "{login.link}" must be an HTTP link with no `login` of its own.')
    if not other and file.links[name].is_websocket and (login.path or login.query):
        raise ValueError("login: it is sent on each new connection, and takes no `path` or `query`.")


def _vet_url(key: str, url: str, schemes: tuple[str, ...]) -> None:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in schemes and parts.hostname and parts.port != 0 and url.split() == [url]:
            return
    raise ValueError(
        f"`{key}` must look like {schemes[0]}://host:port, with no spaces, and any password percent-encoded."
    )


def _vet_call(place: str, call: Call, file: TargetFile) -> None:
    if not call.link:
        raise ValueError('the key "link" is missing.')
    if call.link not in file.links:
        raise ValueError(unknown("link", call.link, file.links))
    link = file.links[call.link]
    if call.json is not UNSET and call.form is not None:
        raise ValueError("give `json` or `form`, not both.")
    if not link.url and (call.path or call.method or call.headers or call.query or call.form):
        raise ValueError(f'`path`, `method`, `headers`, `query` and `form` need HTTP; "{call.link}" has no `url`.')
    if "://" in call.path.partition("?")[0]:
        raise ValueError("`path` starts after the host. The address belongs in the link's `url`.")
    if call.args and (link.framing or not link.command):
        raise ValueError("`args` need a `command` link with no `framing`.")
    _vet_messages(place, call, link)
    if isinstance(call, KeepingCall):
        _vet_keep(call, file)

    template = [call.template(), link.headers]
    is_removal = any(call is store.remove for store in file.stores.values())
    own = _VARIABLES.get("remove" if is_removal else place.partition(".")[0], ("conversation",))
    lasting = [*_EVERYWHERE, *_login_names(call.link, file)]
    vet_variables(template, [*own, *lasting, *(file.probe_names if "conversation" in own else ())])
    if isinstance(call, Login) or (isinstance(call, Store) and call.listen):
        # It outlasts the probe.
        vet_variables(call.template(), lasting)
    used = set(names_in(template))
    if is_removal and "key" not in names_in(call.template()):
        raise ValueError("the request never uses {{key}}, so it could delete other rows than the probe's.")
    spoken = set(names_in(call.json)) if link.is_websocket else used
    if place in ("chat", "route") and spoken.isdisjoint(("say", "history")):
        raise ValueError("the request never uses {{say}} or {{history}}, so no utterance would be sent.")
    is_own = link.is_websocket or not used.isdisjoint(("conversation", "history", *file.probe_names))
    if place == "chat" and file.conversation == "per-probe" and not is_own:
        raise ValueError(
            'conversation = "per-probe" needs {{conversation}}, {{history}} or a kept name in the request, '
            "or a WebSocket."
        )
    if place == "judge" and not used >= {"claim", "reply"}:
        raise ValueError("the request needs both {{claim}} and {{reply}}, or the model has nothing to judge.")
    if place == "route" and file.chat and (call.link, call.template()) == (file.chat.link, file.chat.template()):
        raise ValueError("this is the same request as [chat], which acts. A route call must only decide.")
    for key, expression in call.expressions().items():
        try:
            names = names_read(compiled(expression))
            if key in ("until", "listen", "row") and (others := sorted(names - _OF_A_MESSAGE)):
                raise ValueError(f"it sees one message, as `body`, `event` and `text`, and no `{others[0]}`.")
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
    if isinstance(call, Store):
        _vet_store(call, used)


def _vet_messages(place: str, call: Call, link: Link) -> None:
    listens = isinstance(call, Store) and call.listen
    if link.is_websocket and (call.method or call.headers or call.form is not None):
        raise ValueError("a call over a WebSocket takes no `method`, `form` or `headers`. Put headers on the link.")
    if link.is_websocket and not (call.until or call.quiet or listens):
        raise ValueError("a call over a WebSocket needs `until`, true of its last message, or `quiet`.")
    if (call.until or call.quiet or listens) and not (link.url or link.framing):
        raise ValueError('`until`, `quiet` and `listen` read messages. Give the link a `framing`, such as "lines".')
    # These may only read the greeting of a new connection.
    may_be_silent = listens or (link.is_websocket and (isinstance(call, Login) or place == "session"))
    if (link.framing or link.is_websocket) and call.json is UNSET and not may_be_silent:
        raise ValueError("a call over a framed link or a WebSocket needs `json`, the message to send.")
    if listens and call.json is not UNSET and (link.framing or link.is_websocket) and not (call.until and call.ok):
        raise ValueError("a call that subscribes with `json` needs `until` and `ok`, for the acknowledgement.")


def _login_names(link: str, file: TargetFile) -> list[str]:
    """What a WebSocket's own login keeps is there only once that link has connected."""
    logins = ((name, one.login) for name, one in file.links.items() if one.login)
    reachable = (login for name, login in logins if name == link or not file.links[login.link].is_websocket)
    return [name for login in reachable for name in login.keep]


def _vet_keep(call: KeepingCall, file: TargetFile) -> None:
    logins = [link.login for link in file.links.values() if link.login and link.login is not call]
    for name in call.keep:
        if not NAME.fullmatch(name):
            raise ValueError(f'keep: "{name}" cannot be a placeholder. Use letters, digits and _.')
        if name in _RESERVED or any(name in login.keep for login in logins):
            raise ValueError(f"keep: {{{{{name}}}}} already means something else. Choose another name.")


def _vet_store(store: Store, used: set[str]) -> None:
    if store.row and not store.listen:
        raise ValueError('"row" is for a store with `listen`. Did you mean "rows"?')
    if [store.count, store.rows, store.listen].count(None) != 2:
        raise ValueError("give either `count` or `rows`, or `listen`.")
    for name in ("key", "next", "truncated", "ignore", "remove", "quiet") if store.listen else ():
        if getattr(store, name):
            raise ValueError(f"a store with `listen` takes no `{name}`: each message is a new row, and stays.")
    if not used.isdisjoint(("page", "offset")) and (store.next or not store.rows):
        raise ValueError("{{page}} and {{offset}} need `rows`, and take no `next`.")
    if store.count and (store.key or store.next):
        raise ValueError("`key` and `next` need `rows`.")
    for name in ("ignore", "background", "remove"):
        if getattr(store, name) and not (store.key or store.listen):
            raise ValueError(f"`{name}` needs a `key`.")
    if store.remove is True:
        raise ValueError("`remove` is a call that deletes the row {{key}}, or false.")
    if store.background:
        try:
            names = {node["value"] for node in walk(compiled(store.background)) if node["type"] == "field"}
        except ValueError as error:
            raise ValueError(f"background: {error}") from None
        if names.isdisjoint({"before", "after"}):
            raise ValueError("`background` sees the row as `before` and `after`, as in after.status == 'fired'.")
    if store.next and "cursor" not in used:
        raise ValueError("`next` needs {{cursor}} in the request, or every page would be the first.")
