"""The manual's commands run, its example files load, and its links lead somewhere."""

import json
import os
import re
import subprocess

import pytest

from harness.target.loading import load_target
from tests.support.cli import BIN, ROOT, command, environment
from tests.support.docs import blocks

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]


def shell(script, folder):
    env = environment({"PATH": f"{BIN}:{os.environ['PATH']}"})
    return subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("page", ["docs/running.md", "docs/pytest.md", "docs/vary.md"])
def test_the_page_s_commands_run_in_order(tmp_path, page):
    result = shell("\n".join(blocks(page, "sh")), tmp_path)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr
    assert list((tmp_path / "out").glob("*.jsonl"))


def test_the_contaminated_example_is_made_by_its_command(tmp_path):
    result = shell(*blocks("docs/guarantees.md", "sh"), tmp_path)
    assert result.returncode == 3
    assert "CONTAMINATED small-talk" in result.stderr


def test_the_readme_s_failure_is_what_its_command_prints(tmp_path):
    typed, *shown = blocks("README.md", "console")[0].splitlines()
    printed = shell(typed.removeprefix("$ "), tmp_path).stderr

    def timeless(text):
        return re.sub(r"\d+|\b[а-я]{11}\b|(?<=Напомню ).*?,", "_", text)

    assert timeless("\n".join(shown)) in timeless(printed)


@pytest.mark.parametrize("page", ["README.md", "docs/probes.md"])
def test_the_example_probe_passes_and_leaves_nothing_behind(tmp_path, page):
    assert blocks(page, "json")
    for block in blocks(page, "json"):
        (tmp_path / "p.json").write_text(block)
        result = command("run-probes", "p.json", cwd=tmp_path)
        assert (result.returncode, "Left behind" in result.stderr) == (0, False), result.stderr


def test_the_example_python_test_passes(tmp_path):
    (tmp_path / "test_example.py").write_text(*blocks("docs/pytest.md", "python"))
    result = command("pytest", "-m", "live", "--probe-target", "sandbox", "--strict-markers", cwd=tmp_path)
    assert (result.returncode, "Left behind" in result.stdout) == (0, False), result.stdout


@pytest.mark.parametrize("path", sorted((ROOT / "probes/targets").glob("*.toml")), ids=lambda path: path.stem)
def test_each_shipped_target_loads(path):
    variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", path.read_text()), "http://stack.invalid")
    assert load_target(path, variables).name == path.stem


@pytest.mark.parametrize("page", PAGES)
def test_each_option_that_a_page_shows_exists(page):
    lines = [line for language in ("sh", "console") for block in blocks(page, language) for line in block.splitlines()]
    for program, options in re.findall(
        r"^(?:\$ )?(run-probes|store-counts|probes \w+)([^#\n]*)", "\n".join(lines), re.M
    ):
        offered = command(*program.split(), "--help", cwd=ROOT).stdout
        assert [name for name in re.findall(r" (--[\w-]+)", options) if name not in offered] == []
    for block in blocks(page, "json"):
        assert [json.loads(part) for part in (block.splitlines() if "}\n{" in block else [block])]


@pytest.mark.parametrize("page", PAGES)
def test_each_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
