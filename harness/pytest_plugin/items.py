"""Probe files as pytest items."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.base.errors import UsageError
from harness.base.text import one_line
from harness.journal.conversations import Conversation
from harness.journal.records import UNMEASURED
from harness.probe.definition import Probe, read_probes
from harness.pytest_plugin import LIVE_RUN, NO_TARGET
from harness.reports.transcript import label, transcript_text

if TYPE_CHECKING:
    from harness.pytest_plugin.live_run import LiveRun

# As markers these would change what pytest does: a tag `xfail` would hide a failure.
_RESERVED = {"skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings", "timeout", "flaky"}
_RESERVED |= {"tryfirst", "trylast", "xdist_group", "asyncio", "anyio"}


class ProbeCollector(pytest.File):
    def collect(self) -> Iterator["ProbeItem"]:
        run: LiveRun | None = self.config.pluginmanager.get_plugin(LIVE_RUN)
        try:
            probes = run.enlist_file(self.path) if run else read_probes(self.path)
        except UsageError as error:
            raise self.CollectError(one_line(str(error))) from None
        registered: set[str] = set()
        for probe in probes:
            # pytest reads `::` and `[` in a name as parts of a selector.
            item = ProbeItem.from_parent(self, name=re.sub(r"::|[\[\]]", "_", probe.id), probe=probe, run=run)
            for marker in ["live", *["acts"] * probe.acts, *map(_marker_name, probe.tags)]:
                if marker not in registered:
                    registered.add(marker)
                    self.config.addinivalue_line("markers", f"{marker}: set by a probe file")
                item.add_marker(marker)
            yield item


class ProbeItem(pytest.Item):
    def __init__(self, *, probe: Probe, run: "LiveRun | None", **rest: Any) -> None:
        super().__init__(**rest)
        self.probe = probe
        self._run = run
        self._failed: Conversation | None = None
        if run is None:
            self.add_marker(pytest.mark.skip(reason=NO_TARGET))

    def setup(self) -> None:
        """The probe runs here because pytest calls it an error, not a failure, only when set-up goes wrong."""
        if self._run and not self.config.getoption("setuponly", False):
            with self._run.attempt(self.probe, self.session) as attempt:
                if attempt:
                    attempt.play()
            self._failed = self._run.last if self._run.last.verdict.status == "fail" else None
            stop_unless_measured(self._run.last)

    def runtest(self) -> None:
        if self._failed and self._failed.verdict.known:
            pytest.xfail(one_line(self._failed.verdict.reason))
        if self._failed:
            fail_with(self._failed)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def stop_unless_measured(conversation: Conversation) -> None:
    verdict = conversation.verdict
    if verdict.status in UNMEASURED:
        fail_with(conversation)
    if verdict.status in ("skipped", "unchecked"):
        pytest.skip(one_line(f"{verdict.status}: {verdict.reason}"))


def fail_with(conversation: Conversation) -> None:
    verdict = conversation.verdict
    pytest.fail(f"{label(verdict)} {one_line(verdict.reason)}\n\n{transcript_text(conversation)}", pytrace=False)


def _marker_name(tag: str) -> str:
    name = re.sub(r"[^\w.-]", "_", tag)
    return f"tag_{name}" if name in _RESERVED or name.startswith("_") else name
