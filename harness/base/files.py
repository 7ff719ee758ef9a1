"""Where input files are found, and how output files are replaced."""

import os
from collections.abc import Iterable
from pathlib import Path

from harness.base.errors import UsageError
from harness.base.text import unknown

SHIPPED = Path(__file__).parents[2] / "probes"
SANDBOX_FILE = SHIPPED / "targets" / "sandbox.toml"
# A comment on the first or second line of each report and ledger. The pages have it from base.html.
MARK = "Written by probe-harness, which may replace this file."
MARK_COMMENT = f"<!-- {MARK} -->"


def find_file(name: str | Path, *, shipped: bool) -> Path:
    """As given, then under ./probes/. A shipped example may stand in only where it cannot reach real stores."""
    folders = [Path(), Path("probes"), *([SHIPPED] if shipped else [])]
    for folder in folders:
        if (folder / name).exists():
            return folder / name
    if not Path(name).is_absolute() and (SHIPPED / name).exists():
        raise UsageError(
            f"{name}: no such file here. A shipped example has that name, but runs on the sandbox only. "
            "Give your file's path, or copy examples with `probes init --from TARGET`."
        )
    near = [path.name for folder in folders for path in folder.glob(f"*{Path(name).suffix or '.json'}")]
    raise UsageError(unknown("file", str(name), dict.fromkeys(near)))


def replace_file(path: Path, content: str | bytes | Iterable[str], *, mode: int = 0o600) -> None:
    """Writes the whole file or leaves the old one as it was. Private by default: replies hold the owner's life."""
    path = path.resolve()
    pieces = [content] if isinstance(content, str | bytes) else content
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if _is_there(path):
            mode = path.stat().st_mode & 0o777
        try:
            with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.writelines(piece.encode() if isinstance(piece, str) else piece for piece in pieces)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror}.") from None


def refuse_existing(*paths: Path) -> None:
    for path in paths:
        if path.exists() or path.is_symlink():
            raise UsageError(f"{path}: already exists, and is never overwritten. Choose another name.")


def refuse_foreign(*outputs: Path | None) -> None:
    """Each output needs a place of its own, which holds nothing or a file with our mark."""
    taken = set()
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise UsageError(f"{path}: two outputs would go to the same place. Give each a file of its own.")
        taken.add(path.resolve())
        try:
            if not (_is_there(path) and path.stat().st_size):
                continue
            with path.open("rb") as file:
                top = [file.readline(4096).strip() for _ in range(2)]
        except OSError as error:
            raise UsageError(f"{path}: {error.strerror}.") from None
        if not any(comment.encode() in top for comment in (MARK_COMMENT, f"# {MARK}")):
            raise UsageError(
                f"{path}: is not a report or a ledger that probe-harness wrote, so it is not replaced. "
                "Choose another name, or move it away."
            )


def _is_there(output: Path) -> bool:
    if output.exists() and not output.is_file():
        raise UsageError(f"{output}: is not a regular file. Give the name of a file to write.")
    return output.exists()
