"""The examples in the manual, so that tests run what readers see."""

import re

from tests.support.cli import ROOT


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
