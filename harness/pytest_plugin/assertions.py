"""Sees whether a test, or a helper of its project, runs an `assert` after the assistant has answered."""

import ast
import linecache
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

_LIBRARIES = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), str(Path(__file__).parents[1]))


class AssertionWatch:
    """pytest's own hook for this needs an ini key, misses helper modules, and is silent on cached bytecode."""

    def __init__(self) -> None:
        self.has_seen = False
        # One ran after the test had read the stores.
        self.has_seen_on_stores = False
        self._is_armed = self._has_read = False
        # A debugger's or a coverage tool's tracer, which keeps getting its events.
        self._other: Any = None

    def start(self) -> None:
        self._other = sys.gettrace()
        sys.settrace(self._on_call)

    def stop(self) -> None:
        if sys.gettrace() == self._on_call:
            sys.settrace(self._other)

    @contextmanager
    def answering(self, *, with_stores: bool = False) -> Iterator[None]:
        """The harness's own work is not traced, and assertions count from its end."""
        was_tracing = sys.gettrace() == self._on_call and self._other is None
        if was_tracing:
            sys.settrace(None)
        try:
            yield
        finally:
            self._is_armed = True
            self._has_read |= with_stores
            if was_tracing and not self.has_seen_on_stores:
                sys.settrace(self._on_call)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        other = self._other and self._other(frame, event, argument)
        if self._other:
            # A tracer written in C installs itself again when it is called.
            sys.settrace(self._on_call)
        lines = _assertion_lines(frame.f_code.co_filename)
        is_on_assertion = False

        def on_line(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal other, is_on_assertion
            other = other and other(frame, event, argument)
            # It is counted when it is left, since it may hold the very call that speaks.
            self.has_seen |= is_on_assertion and self._is_armed
            self.has_seen_on_stores |= is_on_assertion and self._has_read
            is_on_assertion = event == "line" and frame.f_lineno in lines
            return on_line

        return on_line if lines else other


@cache
def _assertion_lines(file: str) -> frozenset[int]:
    if file.startswith(_LIBRARIES):
        return frozenset()
    try:
        nodes = list(ast.walk(ast.parse("".join(linecache.getlines(file)))))
    except SyntaxError:
        # A template engine names its own source as the file of the code that it makes.
        return frozenset()
    lines = {
        n for node in nodes if isinstance(node, ast.Assert) for n in range(node.lineno, (node.end_lineno or 0) + 1)
    }
    # In `if x: assert y` the line runs either way.
    return frozenset(lines - {node.lineno for node in nodes if isinstance(node, ast.If | ast.For | ast.While)})
