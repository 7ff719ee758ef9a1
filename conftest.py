from pathlib import Path

import pytest

pytest_plugins = ["harness.pytest_plugin"]

# Those probes fit other targets than the sandbox. Name their file to run them.
collect_ignore = ["probes/chat", "probes/home-assistant", "probes/ovos"]
# The input of a test, which would be collected as probes and skipped.
collect_ignore += ["tests/format_1"]


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """A run against a deployment leaves out the harness's own tests, and so needs none of their packages."""
    is_own_test = collection_path.is_relative_to(Path(__file__).parent / "tests")
    return True if is_own_test and config.getoption("probe_target") else None
