"""Writes to a terminal or a log, so that no text from a stack or a file can act as an escape sequence."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, TextIO

from harness.base.text import printable

Style = Literal["plain", "bold", "dim", "red", "green", "yellow", "magenta", "cyan"]
Piece = str | tuple[str, Style]

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "magenta": 35, "cyan": 36}
_ERASE_LINE = "\r\x1b[K"


class Console:
    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stdout
        self.is_terminal = self._stream.isatty() and os.environ.get("TERM") != "dumb"
        self._colour = self.is_terminal and not os.environ.get("NO_COLOR")
        self._status_shown = False

    def line(self, *pieces: Piece) -> None:
        self._write("".join(map(self._painted, pieces)) + "\n")

    def status(self, text: str) -> None:
        """A line that the next output replaces. Only a terminal gets it."""
        if self.is_terminal:
            # A terminal that was closed has no size, and must not stop a run either.
            with suppress(OSError):
                width = os.get_terminal_size(self._stream.fileno()).columns or 80
                self._write(self._painted((printable(text)[: width - 1], "dim")))
                self._status_shown = True

    def table(self, rows: Sequence[Sequence[str]], align: str) -> None:
        """The first row is the heading. `align` holds `<` or `>` for each column."""
        cells = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for number, row in enumerate(cells):
            text = "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True))
            self.line((text.rstrip(), "plain" if number else "bold"))

    def _painted(self, piece: Piece) -> str:
        text, style = (piece, "plain") if isinstance(piece, str) else piece
        text = printable(text)
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if self._colour and style != "plain" else text

    def _write(self, text: str) -> None:
        erase, self._status_shown = _ERASE_LINE * self._status_shown, False
        # A closed pipe must not stop a run halfway through a probe.
        with suppress(OSError):
            self._stream.write(erase + text)
            self._stream.flush()
