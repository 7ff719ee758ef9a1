"""Markdown in which text from a stack or a file stays text."""

import re
from collections.abc import Sequence

from harness.base.text import one_line, printable

# Inline markup, then what starts a link by itself, then what starts a list or underlines a heading.
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~#$@]|:(?=//)|(?<=www)\.|^[-+=]", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def escape(text: str) -> str:
    """One line that renders as `text`, in a paragraph, a heading, a list item or a table cell."""
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", one_line(text).strip()))


def table(rows: Sequence[Sequence[str]], align: str) -> str:
    """The first row is the heading. `align` holds `<` or `>` for each column. Cells are plain text, escaped here."""
    heading, *body = ([escape(cell) for cell in row] for row in rows)
    rule = ["---:" if side == ">" else "---" for side in align]
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, rule, *body))


def code_block(text: str) -> str:
    """The fence is longer than any run of backticks inside it."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}text\n{printable(text)}\n{fence}"
