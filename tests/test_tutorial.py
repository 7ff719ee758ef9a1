"""docs/tutorial.md, followed from an empty folder. Only the port differs from the page."""

import re

import pytest

from tests.support.cli import ROOT, started
from tests.support.docs import play

PAGE = (ROOT / "docs/tutorial.md").read_text("utf-8")


@pytest.fixture
def page(tmp_path):
    with started("python", ROOT / "docs/notebot.py", 0, cwd=tmp_path) as notebot:
        yield PAGE.replace("8080", notebot.stdout.readline().split()[-1])


def follow(page, folder):
    codes = []
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        if language == "console":
            codes += play(block, folder)
        else:
            appended, name = re.match(r"# (at the end of )?(\S+)\n", block).groups()
            with (folder / name).open("a" if appended else "w", encoding="utf-8") as file:
                file.write(block)
    return codes


def test_each_command_prints_what_the_page_shows(page, tmp_path):
    assert follow(page, tmp_path) == [0, 3, 0, 1, 0, 0, 0, 0]
    assert "question-writes-nothing" in (tmp_path / "out/nightly/notebot/report.html").read_text("utf-8")
