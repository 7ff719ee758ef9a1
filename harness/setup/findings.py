"""What the doctor has to say about one part of a target."""

from dataclasses import dataclass, field
from typing import Literal

Level = Literal["ok", "warn", "fail", "skip"]


@dataclass(slots=True)
class Finding:
    level: Level
    # The table of the target file.
    place: str
    summary: str
    change: str = ""
    sent: str = ""
    got: str = ""
    shape: list[str] = field(default_factory=list)
    # Lines for the target file.
    suggestions: list[str] = field(default_factory=list)
    # A check's own words for what its failure means.
    hint: str = ""
