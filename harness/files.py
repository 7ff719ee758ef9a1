"""Where input files are found, and how output files are replaced."""

import os
from pathlib import Path

from harness.errors import UsageError
from harness.text import unknown

SHIPPED = Path(__file__).parent.parent / "probes"


def find_file(name: str | Path, *, shipped: bool) -> Path:
    """As given, then under ./probes/. A shipped example may stand in only where it cannot reach real stores."""
    folders = [Path(), Path("probes"), *([SHIPPED] if shipped else [])]
    for folder in folders:
        if (folder / name).exists():
            return folder / name
    if not Path(name).is_absolute() and (SHIPPED / name).exists():
        raise UsageError(
            f"{name}: no such file here. The shipped example of that name runs on the sandbox only; "
            "`probes init --from TARGET` copies examples for you to review."
        )
    near = [path.name for folder in folders for path in folder.glob(f"*{Path(name).suffix or '.json'}")]
    raise UsageError(unknown("file", str(name), dict.fromkeys(near)))


def replace_file(path: Path, content: str | bytes, *, mode: int = 0o600) -> None:
    """Writes the whole file or leaves the old one as it was. Private by default: replies hold the owner's life."""
    path = path.resolve()
    data = content.encode() if isinstance(content, str) else content
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            if not path.is_file():
                raise UsageError(f"{path}: is not a regular file. Give the name of a file to write.")
            mode = path.stat().st_mode & 0o777
        try:
            with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror}.") from None


def refuse_existing(*paths: Path) -> None:
    for path in paths:
        if path.exists() or path.is_symlink():
            raise UsageError(f"{path}: already exists, and is never overwritten. Choose another name.")
