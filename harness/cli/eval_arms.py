"""The routers of one `probes eval`. All are vetted before the first case is sent to any."""

import argparse
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from harness.base.console import Console
from harness.base.errors import HarnessError, UsageError
from harness.base.files import find_file, refuse_existing
from harness.cli.shared import open_journal
from harness.journal.records import CaseRecord, RunRecord
from harness.probe.definition import short_hash
from harness.probe.tables import read_fixture
from harness.routing.decisions import Decisions
from harness.runner.plan import header
from harness.runner.routing import route_cases
from harness.runner.runner import Runner, open_run
from harness.target.definition import TargetFile
from harness.target.loading import Target, choose_target
from harness.target.opening import open_target
from harness.target.secrets import Secrets
from harness.target.stack import Stack


class Arm(NamedTuple):
    stack: Stack
    header: RunRecord
    answer: Callable[[Runner], Generator[CaseRecord, None, None]]


class Arms:
    def __init__(self, args: argparse.Namespace, resources: ExitStack) -> None:
        targets = [choose_target(name) for name in args.target or ([] if args.decisions else [None])]
        self.on_sandbox = None in targets
        if args.defect and not self.on_sandbox:
            raise UsageError("--defect works only on the sandbox. Add --target sandbox.")
        self.fixture = read_fixture(find_file(args.fixture, shipped=set(targets) == {None}))
        cases = self.fixture.cases
        if not any(case.want for case in cases):
            raise HarnessError(f"{self.fixture.path}: has no case with a want_ label, so nothing was checked.")
        self._origin: dict[str, Any] = {
            "file": self.fixture.path.name,
            "hash": short_hash(sorted((case.id, case.utterance, case.want) for case in cases)),
            "labels": self.fixture.labels,
        } | ({"unread": self.fixture.unread_columns} if self.fixture.unread_columns else {})
        arms = [self._live(path, [] if path else args.defect, args.jobs, resources) for path in targets]
        arms += map(self._recorded, args.decisions)
        names = [arm.header.target for arm in arms]
        for number, arm in enumerate(arms, 1):
            arm.header.target += f"-{number}" * (names.count(arm.header.target) > 1)
        self._arms = arms
        self.outs: list[Path | None] = [args.out] * len(arms)
        if args.out and len(arms) > 1:
            self.outs = [args.out.parent / f"{args.out.stem}.{n}{args.out.suffix}" for n in range(1, len(arms) + 1)]
        refuse_existing(*filter(None, self.outs))
        self.journals: list[Path] = []

    def run(self, console: Console) -> None:
        for arm, out in zip(self._arms, self.outs, strict=True):
            with (
                open_journal(out, f"eval-{self.fixture.path.stem}", console) as journal,
                open_run(arm.stack, arm.header, [journal.write]) as runner,
                closing(arm.answer(runner)) as answers,
            ):
                self.journals.append(journal.path)
                for number, case in enumerate(answers, 1):
                    runner.dialogue.emit(case)
                    console.status(f"{arm.header.target}: {number} of {len(self.fixture.cases)} cases")
                    if runner.halt:
                        break
            if failure := runner.dialogue.recorder.failure:
                raise failure

    def _header(self, stack: Stack, defects: list[str], **origin: Any) -> RunRecord:
        selected = [case.id for case in self.fixture.cases]
        return header(stack, [], kind="eval", selected=selected, defects=defects, fixture=self._origin | origin)

    def _live(self, path: Path | None, defects: list[str], jobs: int, resources: ExitStack) -> Arm:
        target = resources.enter_context(open_target(path, defects))
        if target.file.route is None:
            raise UsageError(
                f"{target.path}: has no [route] table, and the chat call is no substitute, because it acts. "
                "Add one, or score recorded decisions with --decisions."
            )
        if problems := self.fixture.unknown_fields(target.file.route.fields):
            raise UsageError(f"{problems[0]} The fields are those under [route] in {target.path.name}.")
        stack = resources.enter_context(Stack(target))
        run = self._header(stack, defects, sandbox=path is None, jobs=jobs)
        return Arm(stack, run, lambda runner: route_cases(runner, self.fixture.cases, jobs))

    def _recorded(self, path: Path) -> Arm:
        decisions = Decisions(path)
        for field, place in self.fixture.field_places().items():
            if field not in decisions.fields:
                raise UsageError(
                    f'{path}: no decision has the field "{field}", which {self.fixture.path} scores ({place}). '
                    f"Add it to each line; they have: {', '.join(decisions.fields) or 'no field'}."
                )
        # Nothing shows where these were made, so they never count as live.
        stack = Stack(Target(path.name, path, TargetFile("scripted", {}), Secrets()))
        run = self._header(stack, [], decisions=path.name, id_only=sum(map(decisions.by_id_alone, self.fixture.cases)))
        return Arm(stack, run, lambda _: (decisions.answer(case) for case in self.fixture.cases))
