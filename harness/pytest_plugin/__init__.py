"""The pytest plugin. It loads in every pytest run of the environment, so it imports the rest only when needed."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from harness.pytest_plugin.assistant import Assistant

NO_TARGET = "no target was named; give --probe-target NAME, or --probe-target sandbox to try it"
LIVE_RUN = "probe-harness-live-run"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("probe-harness", "probes against a deployed assistant")
    group.addoption(
        "--probe-target",
        action="append",
        metavar="NAME_OR_PATH",
        help="run the live tests against this target (default: skip them). Write a path as --probe-target=PATH, or "
        "pytest takes it for a test path. Repeat it to give each xdist worker a replica of the assistant",
    )
    group.addoption(
        "--probe-out",
        metavar="FILE",
        help="write the journal here; an existing file is refused (default: a new file in out/)",
    )
    group.addoption(
        "--allow-acts",
        action="store_true",
        help="also run the probes and tests marked `acts`, which can touch real devices or services (default: skip)",
    )
    group.addoption(
        "--probe-defect",
        action="append",
        default=[],
        metavar="NAME",
        help="give the sandbox this defect; can be repeated. `probes sandbox --help` lists them",
    )
    group.addoption(
        "--probe-wait-lock",
        type=float,
        default=0,
        metavar="SECONDS",
        help="if another run is using the assistant, wait this long for it (default: 0)",
    )
    parser.addini("probe_target", "the default for --probe-target", type="args")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "live: talks to the deployment that --probe-target names")
    config.addinivalue_line("markers", "acts: can touch real devices or services; needs --allow-acts")
    config.addinivalue_line("markers", "criteria(*ids): the criteria of the spec that this live test proves")
    config.addinivalue_line("markers", "requires(*checks): the target's checks that must hold before this live test")
    if names := config.getoption("probe_target") or config.getini("probe_target"):
        from harness.pytest_plugin.wiring import connect

        connect(config, names)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not (file_path.name.startswith("probes_") and file_path.suffix in (".json", ".yaml", ".yml")):
        return None
    from harness.pytest_plugin.items import ProbeCollector

    return ProbeCollector.from_parent(parent, path=file_path)


def pytest_itemcollected(item: pytest.Item) -> None:
    if "assistant" in getattr(item, "fixturenames", ()) and _is_our_fixture(item):
        item.add_marker("live")
        if run := item.config.pluginmanager.get_plugin(LIVE_RUN):
            run.enlist_test(item)


# Importing the module `assistant` would replace a function of that name, and a second session would lack it.
@pytest.fixture(name="assistant")
def assistant_fixture(request: pytest.FixtureRequest) -> "Iterator[Assistant]":
    """The deployed assistant, reset on entry. What is said goes into the run's journal."""
    run = request.config.pluginmanager.get_plugin(LIVE_RUN)
    if run is None:
        pytest.skip(NO_TARGET)
    from harness.pytest_plugin.assistant import converse

    yield from converse(run, request.node)


def _is_our_fixture(item: pytest.Item) -> bool:
    """A project may have an `assistant` fixture of its own."""
    definitions = getattr(item, "_fixtureinfo").name2fixturedefs.get("assistant", ())  # noqa: B009
    return bool(definitions) and definitions[-1].func.__module__ == __name__
