"""Markdown in which text from a stack or a file stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from harness.base.text import one_line, printable

# Inline markup, then what starts a link by itself, then what starts a list or underlines a heading.
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#$@]|:(?=//)|(?<=www)\.|^[-+=]", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def escape(text: str) -> str:
    """One line that renders as `text`, in a paragraph, a heading, a list item or a table cell."""
    escaped = _MARKUP.sub(lambda sign: f"\\{sign[0]}", one_line(text).strip())
    return _LIST_NUMBER.sub(lambda number: f"{number[1]}\\{number[2]}", escaped)


def table(rows: Sequence[Sequence[str]], align: str) -> str:
    """The first row is the heading. `align` holds `<` or `>` for each column. Cells are plain text, escaped here."""
    return "\n".join(table_lines(rows, align))


def table_lines(rows: Iterable[Sequence[str]], align: str) -> Iterator[str]:
    for number, row in enumerate(rows):
        yield f"| {' | '.join(map(escape, row))} |"
        if not number:
            yield f"| {' | '.join('---:' if side == '>' else '---' for side in align)} |"


def code_block(text: str) -> str:
    """The fence is longer than any run of backticks inside it."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}text\n{printable(text)}\n{fence}"
