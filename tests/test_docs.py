"""The manual's commands run, its example files load, and its links lead somewhere."""

import json
import re
import subprocess

import pytest

from docs.key_tables import DEFINITIONS, updated_pages
from harness.target.loading import load_target
from tests.support.cli import BIN, ROOT, command, environment
from tests.support.docs import blocks, shell

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", ["docs/connect.md", "docs/running.md", "docs/pytest.md", "docs/vary.md"])
def test_the_page_s_commands_run_in_order(tmp_path, page):
    result = shell("\n".join(blocks(page, "sh")), tmp_path)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr
    assert list((tmp_path / "out").glob("*.jsonl"))


def test_the_contaminated_example_is_made_by_its_command(tmp_path):
    result = shell(*blocks("docs/guarantees.md", "sh"), tmp_path)
    assert result.returncode == 3
    assert "CONTAMINATED small-talk" in result.stderr


def test_make_run_prints_readable_results_into_a_pipe_and_runs_twice(tmp_path):
    make = ["make", "--silent", "--file", ROOT / "Makefile", "--old-file", ".venv/.run", "run", f"BIN={BIN}"]
    # `make test` hands its own variables down.
    env = environment({"MAKEFLAGS": "", "ARGS": ""})
    for _ in range(2):
        result = subprocess.run(make, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        assert "\n25 pass in " in result.stdout
        assert not re.search(r"(?m)^\{", result.stdout)
    assert len(list(tmp_path.glob("out/*.jsonl"))) == 2


def test_the_example_probes_pass_and_leave_nothing_behind(tmp_path):
    assert blocks("docs/probes.md", "json")
    for block in blocks("docs/probes.md", "json"):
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


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_each_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        assert_exists((ROOT / page).parent / file if file else ROOT / page, anchor)


def test_each_page_that_the_code_names_exists():
    folders = ("harness", "store_counts", "probes", "bench", "tests", ".ci")
    files = [path for name in folders for path in (ROOT / name).rglob("*") if path.is_file() and path.suffix != ".pyc"]
    named = {found for path in files for found in re.findall(r"\b(docs/[\w-]+\.md)#?([\w-]*)", path.read_text())}
    assert named
    for page, anchor in named:
        assert_exists(ROOT / page, anchor)


def assert_exists(path, anchor):
    assert path.exists()
    if anchor:
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_leads_to_every_page():
    assert [page for page in PAGES[1:] if f"]({page})" not in (ROOT / "README.md").read_text()] == []


@pytest.mark.parametrize(("pages", "most"), [(["docs/tutorial.md"], 1_499), (PAGES, 17_172)], ids=["tutorial", "all"])
def test_the_manual_stays_short(pages, most):
    assert sum(len((ROOT / page).read_text().split()) for page in pages) <= most


def test_the_tables_of_keys_are_up_to_date_and_describe_every_key():
    pages = updated_pages()
    assert [path.name for path, text in pages.items() if path.read_text() != text] == [], "run `make docs`"
    manual = "".join(pages.values())
    descriptions = {field["description"] for table in DEFINITIONS.values() for field in table["properties"].values()}
    assert [text for text in descriptions if text not in manual] == []
