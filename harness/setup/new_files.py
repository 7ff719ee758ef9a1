"""Writes files that must be new: all of them or none."""

import os
from collections.abc import Mapping
from pathlib import Path

from harness.base.errors import UsageError
from harness.base.files import refuse_existing


def create_files(files: Mapping[Path, str]) -> None:
    refuse_existing(*files)
    made: list[Path] = []
    for path, text in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                made.append(path)
                file.write(text.encode())
        except OSError as error:
            for written in made:
                written.unlink()
            raise UsageError(f"{error.filename or path}: cannot be written: {error.strerror}.") from None
