"""Renders a self-contained HTML page. Every value is escaped, and its control characters are spelt out."""

from pathlib import Path
from typing import Any

from harness.text import printable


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
    return environment.get_template(template).render(context)
