"""A fault that lint reports, and the one rule that applies to every kind of file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from harness.base.errors import UsageError
from harness.base.text import clip, composed, mixed_words

Rule = Literal["invalid", "twin", "conflict", "held-out", "mixed-script", "no-check", "unmarked-write"]


class Fault(NamedTuple):
    file: str
    rule: Rule
    # The place in the file, the problem and the next step.
    message: str


def invalid(path: Path, fault: UsageError | str) -> Fault:
    return Fault(str(path), "invalid", str(fault).removeprefix(f"{path}: "))


def mixed_scripts(path: Path, place: str, text: str) -> Iterator[Fault]:
    for word in mixed_words(composed(text)):
        latin = ", ".join(dict.fromkeys(re.findall("[a-zA-Z]", word)))
        problem = f'"{clip(word, 60)}" mixes Cyrillic with the Latin {latin}. Retype it.'
        yield Fault(str(path), "mixed-script", f"{place}: {problem}")
