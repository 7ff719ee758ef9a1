"""Whether an eval met its bars. The exit code and the page both come from here."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from harness.base.errors import Exit
from harness.routing.score import Score


class BarResult(NamedTuple):
    code: Exit
    text: str


def check_bars(score: Score, given: Mapping[str, Fraction]) -> Iterator[BarResult]:
    if score.errors or not score.complete:
        yield BarResult(Exit.UNMEASURED, "not every case was measured. If a call went wrong, try `probes doctor`.")
        return
    # A fixture that labels only destinations has no full accuracy.
    for name, bar in {"full" if score.full.labelled else "source": Fraction(1), **given}.items():
        share = score.share(name)
        if not share.labelled:
            yield BarResult(Exit.UNMEASURED, f"no case counts towards {name}, so nothing was checked.")
            return
        if share.hits < bar * share.labelled:
            yield BarResult(Exit.FAILED, f"{name} is {share}, under the bar of {float(bar):.1%} (--min sets it).")
        else:
            yield BarResult(Exit.OK, f"{name} is {share}, which meets the bar of {float(bar):.1%}.")
