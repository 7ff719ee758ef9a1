"""What `probes schedule` does."""

import argparse
import os
import re
import sys
import zlib
from datetime import date
from pathlib import Path
from time import tzset

from harness.base.console import Console
from harness.base.documents import read_text
from harness.base.errors import Exit, UnsetVariable, UsageError
from harness.base.files import replace_file
from harness.cli import nightly
from harness.cli.arguments.nightly import add_arguments
from harness.nightly import units
from harness.target.loading import SANDBOX, Target, load_target
from harness.target.opening import peek_target

# For the last reset, the alerts and the report, after the run's own limit.
_MARGIN_SECONDS = 900
# These choose the Docker engine. Without them a timer would reach another one, and no error would say so.
_ENGINE_VARIABLES = (
    "DOCKER_API_VERSION",
    "DOCKER_CERT_PATH",
    "DOCKER_CONFIG",
    "DOCKER_CONTEXT",
    "DOCKER_HOST",
    "DOCKER_TLS",
    "DOCKER_TLS_VERIFY",
)


def main(args: argparse.Namespace) -> int:
    args.install = args.install or bool(args.unit_dir)
    if args.cron and args.install:
        raise UsageError("A cron line is only printed. Add it with `crontab -e`.")
    path = nightly.named_target(args)
    from_file = nightly.read_env_file(args.env_file)
    engine = {name: os.environ[name] for name in _ENGINE_VARIABLES if name in os.environ and name not in from_file}
    target = _as_the_timer_sees_it(path, engine | from_file)
    files = nightly.vet(args, target, path).files
    args.target, args.files, args.dir = path or SANDBOX, files, nightly.folder_of(args, target)
    argv = [str(Path(sys.argv[0]).absolute()), "nightly", *_nightly_arguments(args)]
    if not all(word.isprintable() for word in (*argv, *engine.values(), str(Path.cwd()), str(_config_folder()))):
        raise UsageError("A path or an option holds a line break or a control character, which a timer cannot take.")
    name = re.sub(r"[^A-Za-z0-9_.-]", lambda odd: f"_{ord(odd[0]):x}", args.name or f"probes-{target.name}")
    if args.cron:
        script = units.script(argv, engine, Path.cwd())
        # Named by its content, so that printing a new line never changes what an installed one runs.
        script_path = _config_folder() / "probe-harness" / f"{name}-{zlib.crc32(script.encode()):08x}.sh"
        replace_file(script_path, script)
        Console(sys.stderr).line(f"Wrote {script_path}\nAdd this line with `crontab -e`:")
        print(units.cron_line(script_path, args.at))
        return Exit.OK
    # A timer follows the machine's clock, whatever zone this shell has.
    os.environ.pop("TZ", None)
    tzset()
    texts = {
        f"{name}.service": units.service(argv, engine, Path.cwd(), args.time_limit + _MARGIN_SECONDS),
        f"{name}.timer": units.timer(args.at, date.today()),
    }
    if args.install:
        _install(texts, args.unit_dir, name)
    else:
        print("\n".join(f"# {file}\n{text}" for file, text in texts.items()), end="")
    return Exit.OK


def _as_the_timer_sees_it(path: Path | None, variables: dict[str, str]) -> Target:
    """A target that loads only thanks to this shell's variables would fail every night, with no alert."""
    if path is None:
        return peek_target(None)
    try:
        return load_target(path, variables)
    except UnsetVariable as error:
        advice = "A timer does not see this shell's variables: put it in a file, and give --env-file."
        raise UsageError(f"{error} {advice}") from None


def _nightly_arguments(args: argparse.Namespace) -> list[str]:
    """Each option that differs from its default, with every path made absolute."""
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    words = []
    for name, default in vars(parser.parse_args(["FILE"])).items():
        value = getattr(args, name)
        for one in () if value == default else value if isinstance(value, list) else [value]:
            text = str(one.absolute() if isinstance(one, Path) else one)
            option = f"--{name.replace('_', '-')}"
            words.append(text if name == "files" else option if one is True else f"{option}={text}")
    return words


def _install(texts: dict[str, str], folder: Path | None, name: str) -> None:
    for_user = folder is None or "user" in folder.parts
    folder = folder or _config_folder() / "systemd" / "user"
    for file in texts:
        if (folder / file).exists() and not read_text(folder / file).startswith(units.MARK):
            raise UsageError(f"{folder / file}: was not written by this command, so it stays. Choose another --name.")
    console = Console()
    for file, text in texts.items():
        replace_file(folder / file, text, mode=0o644)
        console.line(f"Wrote {folder / file}")
    systemctl = "systemctl --user" if for_user else "systemctl"
    console.line(f"Start it with:\n  {systemctl} daemon-reload\n  {systemctl} enable --now {name}.timer")
    if for_user:
        console.line("  loginctl enable-linger    # or it stops when you log out")


def _config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").absolute()
