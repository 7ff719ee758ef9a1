"""Renders a self-contained HTML page. Every value is escaped, and its control characters are spelt out."""

from pathlib import Path
from typing import Any

from harness.base.text import as_json, as_text, clip, plural, printable
from harness.journal.changes import same
from harness.journal.records import Row

EVIDENCE_MEANINGS = {
    "live": "Measured on a deployed assistant.",
    "simulated": "Part of the stack was simulated. This is not proof that the deployed assistant works.",
    "scripted": "The replies came from a script. This says nothing about a deployed assistant.",
    "mixed": "Only the results marked live were measured on a deployed assistant.",
}


def render_page(template: str, *folders: Path, **context: Any) -> str:
    """`folders` hold the caller's own templates, which can extend and import those of the reports."""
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
    filters = (as_json, as_text, clip, columns, milliseconds, plural)
    environment.filters.update({function.__name__: function for function in filters})
    environment.globals["evidence_meanings"] = EVIDENCE_MEANINGS
    return environment.get_template(template).render(context)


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
