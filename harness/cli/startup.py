"""Everything that is done only to make a command start and end sooner. docs/performance.md gives each gain."""

import gc
import importlib
import os
import sys
from types import ModuleType
from typing import NoReturn


def import_quickly(module: str) -> ModuleType:
    # Imports and journals make many objects that stay; the default threshold would scan them again and again.
    gc.set_threshold(50_000)
    # Where click and rich are installed, httpx would import its own command line too.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    imported = importlib.import_module(module)
    gc.freeze()
    return imported


def exit_quickly(code: int) -> NoReturn:
    """Frees nothing and flushes nothing, so every file must be closed by now."""
    os._exit(code)
