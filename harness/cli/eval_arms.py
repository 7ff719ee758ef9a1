"""The routers of one `probes eval`. All are vetted before the first case is sent to any."""

import argparse
import os
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from harness import __version__
from harness.base.console import Console
from harness.base.errors import HarnessError, UsageError
from harness.base.files import find_file, refuse_existing
from harness.cli.shared import open_journal
from harness.journal.records import FORMAT, CaseRecord, Record, RunRecord
from harness.probe.definition import short_hash
from harness.probe.fixture import read_fixture
from harness.routing.decisions import Decisions
from harness.runner.recorder import Recorder
from harness.runner.routing import Router, record_eval
from harness.target.loading import choose_target
from harness.target.opening import open_target
from harness.target.secrets import Secrets
from harness.target.stack import Stack


class Arm(NamedTuple):
    name: str
    start: Callable[[], RunRecord]
    answer: Callable[[CaseRecord], CaseRecord]
    secrets: Secrets


class Arms:
    def __init__(self, args: argparse.Namespace, resources: ExitStack) -> None:
        targets = [choose_target(name) for name in args.target or ([] if args.decisions else [None])]
        self.on_sandbox = None in targets
        if args.defect and not self.on_sandbox:
            raise UsageError("--defect is a switch of the sandbox, which is not among the targets.")
        self.fixture = read_fixture(find_file(args.fixture, shipped=set(targets) == {None}))
        cases = self.fixture.cases
        if not any(case.want for case in cases):
            raise HarnessError(f"{self.fixture.path}: has no case with a want_ label, so nothing was checked.")
        self._origin: dict[str, Any] = {
            "file": self.fixture.path.name,
            "hash": short_hash(sorted((case.id, case.utterance, case.want) for case in cases)),
            "labels": self.fixture.labels,
        }
        arms = [self._live(path, [] if path else args.defect, resources) for path in targets]
        arms += map(self._recorded, args.decisions)
        names = [arm.name for arm in arms]
        self._arms = [
            arm._replace(name=f"{arm.name}-{number}") if names.count(arm.name) > 1 else arm
            for number, arm in enumerate(arms, 1)
        ]
        self.outs: list[Path | None] = [args.out] * len(arms)
        if args.out and len(arms) > 1:
            self.outs = [args.out.parent / f"{args.out.stem}.{n}{args.out.suffix}" for n in range(1, len(arms) + 1)]
        refuse_existing(*filter(None, self.outs))
        self.journals: list[Path] = []

    def run(self, console: Console) -> None:
        cases = self.fixture.cases
        for arm, out in zip(self._arms, self.outs, strict=True):
            run = replace(arm.start(), target=arm.name, kind="eval", selected=[case.id for case in cases])
            with open_journal(out, f"eval-{self.fixture.path.stem}", console) as journal:
                self.journals.append(journal.path)
                recorder = Recorder(arm.secrets, [journal.write, _progress(console, arm.name, len(cases))])
                record_eval(recorder, run, cases, arm.answer)

    def _live(self, path: Path | None, defects: list[str], resources: ExitStack) -> Arm:
        target = resources.enter_context(open_target(path, defects))
        if target.file.route is None:
            raise UsageError(
                f"{target.path}: has no [route] table, and the chat call is no substitute, because it acts. "
                "Add one, or score recorded decisions with --decisions."
            )
        if problems := self.fixture.unknown_fields(target.file.route.fields):
            raise UsageError(f"{problems[0]} The fields are those under [route] in {target.path.name}.")
        router = Router(resources.enter_context(Stack(target)))
        start = partial(router.start, defects=defects, fixture=self._origin | {"sandbox": path is None})
        return Arm(target.name, start, router.answer, target.secrets)

    def _recorded(self, path: Path) -> Arm:
        decisions = Decisions(path)
        for field, place in self.fixture.field_places().items():
            if field not in decisions.fields:
                raise UsageError(
                    f'{path}: no decision has the field "{field}", which {self.fixture.path} scores ({place}). '
                    f"Add it to each line; they have: {', '.join(decisions.fields) or 'no field'}."
                )
        # Nothing shows where these were made, so they never count as live.
        run = RunRecord(
            FORMAT,
            path.name,
            "scripted",
            datetime.now(UTC).isoformat(timespec="milliseconds"),
            {},
            [],
            id=os.urandom(8).hex(),
            version=__version__,
            fixture=self._origin
            | {"decisions": path.name, "id_only": sum(map(decisions.by_id_alone, self.fixture.cases))},
        )
        return Arm(path.name, lambda: run, decisions.answer, Secrets())


def _progress(console: Console, name: str, total: int) -> Callable[[Record], None]:
    done = 0

    def show(record: Record) -> None:
        nonlocal done
        done += isinstance(record, CaseRecord)
        console.status(f"{name}: {done} of {total} cases")

    return show
