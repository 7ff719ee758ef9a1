"""The names of places in a page. They are made of ids, so a link outlives the page that it was copied from."""

import re

from harness.journal.reading import Journal

_RESERVED = re.compile(r"[^\w~-]")


def anchor(kind: str, *ids: str) -> str:
    """`probe-чай.20ещё`. Different ids give different anchors, and none holds a sign that a URL gives a meaning."""
    return f"{kind}-" + "/".join(map(anchor_part, ids))


def anchor_part(id: str) -> str:
    return _RESERVED.sub(_spelt, id)


def run_anchor(journal: Journal, *probe: str) -> str:
    """Of a run, or of one probe's conversation in it. The oldest journals have no id."""
    return anchor("run", journal.id or f"{journal.written:%Y%m%dT%H%M%S%f}", *probe)


def _spelt(sign: re.Match[str]) -> str:
    return "".join(f".{byte:02X}" for byte in sign[0].encode(errors="surrogatepass"))
