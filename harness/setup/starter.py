"""The first files of a new project: made from a few answers, or copied from a shipped target."""

import json
import re
import shlex
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from harness.base.errors import UsageError
from harness.base.files import SHIPPED
from harness.base.text import unknown
from harness.probe.definition import parse_probes
from harness.probe.validation import vet_probe
from harness.setup.saving import literal
from harness.target.loading import SANDBOX, load_target

TARGET_FILE = Path("probes.toml")
_PROBES_FOLDER = Path("probes")
_FIRST_PROBES = _PROBES_FOLDER / "probes_first.json"
_REQUIRED_VARIABLE = re.compile(r"(?<!\$)\$\{(\w+)\}")

_TARGET = """\
# How to reach the assistant. After each change, `probes doctor` tries every call and says what to correct.
# A value may take ${{NAME}} from the environment. `probes schema target` prints every key.
# name = "my-assistant"  # for journals and reports; by default, this file's name
evidence = "live"        # "simulated" or "scripted" for anything but the real deployment
conversation = "shared"  # or "per-probe", if the request can carry {{{{conversation}}}}
timeout = 60             # seconds for one whole call

[links.web]
url = {url}
{container}
{headers}

[chat]
link = "web"
path = {path}
{body} = {{ {text_key} = "{{{{say}}}}" }}
reply = {reply}  # JMESPath over status, headers, body and redirect
# until = "body == '[DONE]'"  # for a streamed reply: true of its last message
# fields = {{ intent = "body.intent" }}

# Said before each probe, to cancel any question that is still waiting for an answer.
[reset]
say = {reset}
# reply = {{ contains = "нечего отменять" }}  # proof: what it says only when nothing is waiting

# A store shows what the assistant really did. Add one for each place that it writes to.
# [stores.notes]
# link = "web"
# path = "/api/notes"
# rows = "body.notes"
# key = "id"

# A probe that lists this in "requires" is blocked while it does not hold.
# [checks.up]
# link = "web"
# path = "/health"
# ok = "body.status == 'ok'"
"""


@dataclass
class StarterOptions:
    url: str
    text_key: str
    reply: str
    token_env: str
    reset: str
    say: str
    expect: str
    container: str
    form: bool = False


class Starter(NamedTuple):
    files: dict[Path, str]
    commands: list[str]
    remark: str = ""


def from_answers(answers: StarterOptions) -> Starter:
    if answers.token_env and not re.fullmatch(r"[A-Za-z_]\w{0,39}", answers.token_env, re.ASCII):
        raise UsageError("--token-env takes the name of an environment variable, such as CHAT_TOKEN, not the token.")
    reply = {"contains": literal(answers.expect)} if answers.expect else {"regex": "\\S"}
    first = {
        "id": "answers",
        "title": "The assistant answers",
        "turns": [{"say": literal(answers.say), "reply": reply}],
    }
    files = {
        _FIRST_PROBES: json.dumps({"probes": [first]}, ensure_ascii=False, indent=2) + "\n",
        TARGET_FILE: _target_text(answers),
    }
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, TARGET_FILE)
        try:
            "".join(files.values()).encode()
            draft.write_text(files[TARGET_FILE], "utf-8")
            shape = load_target(draft, {answers.token_env: "the token, for now"}).file.shape()
            vet_probe(parse_probes([first], _FIRST_PROBES.name)[0], shape, _FIRST_PROBES.name)
        except UnicodeEncodeError:
            raise UsageError("Nothing was written: an answer is not UTF-8.") from None
        except UsageError as error:
            raise UsageError(f"Nothing was written: {str(error).removeprefix(f'{draft}: ')}") from None
    exports = [f"export {answers.token_env}=..."] if answers.token_env else []
    return Starter(files, [*exports, "probes doctor", f"run-probes {_FIRST_PROBES.name}"])


def from_shipped(name: str) -> Starter:
    targets = {path.stem: path for path in sorted((SHIPPED / "targets").glob("*.toml"))}
    if name not in targets:
        raise UsageError(unknown("shipped target", name, targets))
    own = sorted(path for path in (SHIPPED / name).glob("*.*") if path.is_file())
    text = targets[name].read_text("utf-8")
    tables = tomllib.loads(text)
    has_chat, has_stores = "chat" in tables, "stores" in tables
    usual = "probes_field.json" if has_stores else "chat/probes_chat.json" if has_chat else "routing.json"
    examples = own or [SHIPPED / usual]
    files = {_PROBES_FOLDER / path.name: path.read_text("utf-8") for path in examples}
    run = shlex.join(["run-probes", *(path.name for path in files if path.match("probes_*.json"))])
    if name == SANDBOX:
        remark = f"The sandbox needs no {TARGET_FILE}: while there is none, each command starts a sandbox of its own."
        return Starter(files, ["probes doctor", run], remark)
    files[TARGET_FILE] = text
    settings = "\n".join(line for line in text.splitlines() if not line.lstrip().startswith("#"))
    exports = [f"export {variable}=..." for variable in dict.fromkeys(_REQUIRED_VARIABLE.findall(settings))]
    if not has_chat:
        remark = "This target only routes, so it comes with a fixture. Put in your container, port and prompt."
        return Starter(files, [*exports, "probes doctor", f"probes eval {examples[0].name}"], remark)
    if not has_stores:
        remark = "This target has no stores yet, so its probes check only the replies."
        return Starter(files, [*exports, "probes doctor", run], remark)
    remark = "These probes write to real stores. Read them before you send them."
    remark += "" if own else " They expect the sandbox's wording and columns, so adapt them too."
    return Starter(files, [*exports, "probes doctor", f"{run} --dry-run", run], remark)


def _target_text(answers: StarterOptions) -> str:
    try:
        url = urlsplit(answers.url.strip())
    except ValueError:
        url = urlsplit("")
    if "unix" in url.scheme or (not url.netloc and url.path.endswith(".sock")):
        raise UsageError(
            "Nothing was written: --url takes an HTTP address. For a Unix socket, in a container or not, "
            'start from the recipe "A socket in a container" in docs/connect.md.'
        )
    if url.scheme in ("ws", "wss"):
        raise UsageError(
            'Nothing was written: --url takes an HTTP address. Start from the recipe "A WebSocket" in docs/connect.md.'
        )
    if not (url.scheme and url.netloc):
        raise UsageError("Nothing was written: the address must look like http://127.0.0.1:8080/api/chat.")
    headers = f'headers = {{ Authorization = "Bearer ${{{answers.token_env or "CHAT_TOKEN"}}}" }}'
    container = f"container = {_value(answers.container or 'my-assistant-1')}  # connect from inside this container"
    keys = [answers.text_key] if answers.form else answers.text_key.split(".")
    return _TARGET.format(
        url=_value(f"{url.scheme}://{url.netloc}"),
        container=container if answers.container else f"# {container}",
        headers=headers if answers.token_env else f"# {headers}",
        path=_value(literal((url.path or "/") + (url.query and f"?{url.query}"))),
        body="form" if answers.form else "json",
        text_key=".".join(key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _toml(key) for key in keys),
        reply=_value(answers.reply),
        reset=_value(answers.reset),
    )


def _value(text: str) -> str:
    """As a target file must spell it to read it back unchanged."""
    return _toml(text.replace("${", "$${"))


def _toml(text: str) -> str:
    # A JSON string is a TOML string, but for DEL.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
