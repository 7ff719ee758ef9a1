"""A target's build, as the eval and the ledger show it."""

from collections.abc import Mapping
from typing import Any

from harness.base.text import as_text, clip


def describe_build(about: Mapping[str, Any]) -> str:
    return "; ".join(f"{key}: {clip(as_text(value), 200)}" for key, value in about.items())
