"""Everything that is done only to make a command start and end sooner, each with its gain on the echo benchmark."""

import gc
import os
import sys
from typing import NoReturn


def start_quickly() -> None:
    # 7 ms: imports make many objects that stay, and the default threshold would scan them again and again.
    gc.set_threshold(50_000)
    # 50 ms, once a response has a cookie: where click and rich are installed, httpx imports its own command line.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


def exit_quickly(code: int) -> NoReturn:
    """5 ms. It frees nothing and flushes nothing, so every file must be closed by now."""
    os._exit(code)
