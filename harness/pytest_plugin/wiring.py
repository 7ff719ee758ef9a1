"""Puts the plugin's parts together for this process: plain pytest, an xdist controller, or a worker."""

from pathlib import Path

import pytest

from harness.base.errors import UsageError
from harness.base.text import one_line, unknown
from harness.pytest_plugin import LIVE_RUN
from harness.pytest_plugin.keeper import JournalKeeper
from harness.pytest_plugin.live_run import LiveRun
from harness.pytest_plugin.workers import KEY, Controller, courier
from harness.sandbox.defects import DEFECTS
from harness.target.loading import choose_target
from harness.target.opening import peek_target
from harness.target.stack import require_chat


def connect(config: pytest.Config, names: list[str]) -> None:
    try:
        if orders := getattr(config, "workerinput", {}).get(KEY):
            spool = Path(orders["spool"]) if orders["spool"] else None
            run = LiveRun(config, _path(orders["target"]), courier(orders["channel"]), spool)
            config.pluginmanager.register(run, LIVE_RUN)
        else:
            _connect_main(config, names)
    except UsageError as error:
        raise pytest.UsageError(one_line(str(error))) from None


def _connect_main(config: pytest.Config, names: list[str]) -> None:
    paths = [_path(name) for name in names]
    targets = [peek_target(path) for path in paths]
    for target in targets:
        require_chat(target)
        if (target.file.evidence, target.file.shape()) != (targets[0].file.evidence, targets[0].file.shape()):
            raise UsageError(f"{target.path}: is no replica of {targets[0].path}: its evidence or stores differ.")
    for defect in config.getoption("probe_defect"):
        if defect not in DEFECTS:
            raise UsageError(unknown("defect", defect, DEFECTS))
    book = JournalKeeper(config, on_sandbox=None in paths)
    config.pluginmanager.register(book)
    if config.getoption("dist", "no") != "no" and config.getoption("tx", None) and not config.getoption("collectonly"):
        if config.getoption("dist") == "each":
            raise UsageError("--dist each would put each probe in the journal several times. Use --dist load.")
        config.pluginmanager.register(Controller(config, names, paths, book.write))
    elif len(paths) > 1 and not config.getoption("collectonly"):
        raise UsageError(f"several targets are replicas for xdist workers. Add -n {len(paths)}, or give one target.")
    else:
        config.pluginmanager.register(LiveRun(config, paths[0], book.write), LIVE_RUN)


def _path(name: str) -> Path | None:
    """Absolute, since a test may change the working directory."""
    path = choose_target(name)
    return path and path.absolute()
