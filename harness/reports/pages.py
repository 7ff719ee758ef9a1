"""Renders a self-contained HTML page. Every value is escaped, and its control characters are spelt out."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.base.text import as_json, as_text, clip, plural, printable
from harness.journal.changes import same
from harness.journal.records import Row
from harness.reports.anchors import anchor, anchor_part, run_anchor
from harness.results.outcome import Outcome, state_label

if TYPE_CHECKING:
    import jinja2

EVIDENCE_MEANINGS = {
    "live": "Measured on a deployed assistant.",
    "simulated": "Part of the stack was simulated. This is not proof that the deployed assistant works.",
    "scripted": "The replies came from a script. This says nothing about a deployed assistant.",
    "mixed": "Only the results marked live were measured on a deployed assistant.",
}


# For one list of conversations, so that the page of a huge run still opens at once: about 1,000 of the shipped ones.
_CONVERSATION_CHARACTERS = 3_000_000
_CYRILLIC = re.compile("[\u0400-\u04ff]")
_QUOTATION_OR_CODE = re.compile(r"""("(?:[^"\\]|\\.)*+"?|«[^»]*+»?)|(?<![\w`])`([^`\n]++)`(?![\w`])""")


def render_page(template: str, *folders: Path, **context: Any) -> str:
    """`folders` hold the caller's own templates, which can extend and import those of the reports."""
    return _environment(*folders).get_template(template).render(context)


def render_conversations(outcomes: Iterable[tuple[str, Outcome]]) -> dict[str, str]:
    """By anchor, for as many as a page has room for. Give the most wanted first."""
    from markupsafe import Markup

    template, room, found = _environment().get_template("conversation.html"), _CONVERSATION_CHARACTERS, {}
    for place, outcome in outcomes:
        found[place] = template.render(outcome=outcome)
        room -= len(found[place])
        if room <= 0:
            break
    return {place: Markup(html) for place, html in found.items()}


@cache
def _environment(*folders: Path) -> "jinja2.Environment":
    import jinja2
    from markupsafe import Markup

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, Path(__file__).with_name("templates")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )
    filters = (anchor_part, as_json, as_text, clip, columns, language, milliseconds, plural, prose, state_label)
    environment.filters.update({function.__name__: function for function in filters})
    environment.globals.update(evidence_meanings=EVIDENCE_MEANINGS, anchor=anchor, run_anchor=run_anchor)
    return environment


def language(text: str) -> str:
    """Of the two that a target can speak, so that a screen reader picks the right voice."""
    return "ru" if _CYRILLIC.search(text) else "en"


def prose(message: str) -> str:
    """One of our messages, whose backticks mark keys and commands. What it quotes is the user's, and stays as it is."""
    from markupsafe import Markup

    parts = enumerate(_QUOTATION_OR_CODE.split(printable(message)))
    return Markup().join(Markup("<code>%s</code>") % part if n % 3 == 2 else part for n, part in parts if part)


def milliseconds(ms: float) -> str:
    return f"{ms:.1f} ms" if ms < 10 else f"{ms:,.0f} ms"


def columns(row: Row) -> list[tuple[str, str | None, str]]:
    """Each column's name, its old value if it changed, and its value."""
    sides = [side if isinstance(side, dict) else {"": side} for side in (row.before, row.after) if side is not None]
    old, new = (sides[0], sides[-1]) if sides else ({}, {})

    def shown(side: dict[str, Any], name: str) -> str:
        return clip(as_json(side[name]), 500) if name in side else "absent"

    def moved(name: str) -> bool:
        return (name in old) != (name in new) or not same(old[name], new[name])

    return [(name, shown(old, name) if moved(name) else None, shown(new, name)) for name in old | new]
