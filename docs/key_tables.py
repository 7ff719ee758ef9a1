"""Rewrites the manual's tables of keys from the JSON Schemas. `make docs` runs it.

A table follows a line such as `<!-- keys: Call chat=Chat -->`, which names definitions, each with an optional prefix
for its keys. A key that an earlier table has described in the same words, as an inherited one, is left out.
"""

import json
import re
from pathlib import Path

from harness.cli.schema import KINDS, schema

DOCS = Path(__file__).parent
# In this order, so that the keys of every call are described with the target.
PAGES = ("probes.md", "matchers.md", "targets.md", "links.md", "routing.md")
DEFINITIONS = {name: table for kind in KINDS for name, table in schema(kind)["$defs"].items()}
_TABLE = re.compile(r"^(<!-- keys: (.*) -->\n)(?:\|.*\n)*", re.MULTILINE)


def updated_pages() -> dict[Path, str]:
    described = set()

    def table(marker: re.Match[str]) -> str:
        rows = ["| Key | Meaning |", "|---|---|"]
        for prefix, _, name in (word.rpartition("=") for word in marker[2].split()):
            for key, field in DEFINITIONS[name]["properties"].items():
                if (key, field["description"]) not in described:
                    described.add((key, field["description"]))
                    meaning = _meaning(field, is_required=key in DEFINITIONS[name]["required"])
                    rows.append(f"| `{prefix}{'.' * bool(prefix)}{key}` | {meaning} |")
        return marker[1] + "\n".join(rows) + "\n"

    return {DOCS / page: _TABLE.sub(table, (DOCS / page).read_text("utf-8")) for page in PAGES}


def _meaning(field: dict, *, is_required: bool) -> str:
    default = f" Default: `{json.dumps(field['default'], ensure_ascii=False)}`." if field.get("default") else ""
    return "Required. " * is_required + field["description"].replace("|", r"\|") + default


if __name__ == "__main__":
    for path, text in updated_pages().items():
        path.write_text(text, "utf-8")
