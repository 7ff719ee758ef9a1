"""Sends the cases of a fixture to the route call."""

import threading
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from queue import SimpleQueue
from time import monotonic
from typing import Any

from msgspec.structs import replace

from harness.base.errors import CallError
from harness.journal.records import CaseRecord
from harness.probe.fixture import why_unscorable
from harness.runner.runner import Runner
from harness.target.response import BadValue, Response
from harness.target.stack import Stack


def route_cases(runner: Runner, cases: Sequence[CaseRecord], jobs: int) -> Generator[CaseRecord, None, None]:
    """Gives them in the fixture's order, however many are under way."""
    idle: SimpleQueue[Stack] = SimpleQueue()
    idle.put(runner.stack)
    weighing = threading.Lock()

    def route(case: CaseRecord) -> CaseRecord:
        if given_up := runner.outages.given_up:
            return replace(case, error=given_up[1])
        stack, began, errors = idle.get(), monotonic(), []
        try:
            case = _route(stack, case)
        except CallError as error:
            errors, case = [error], replace(case, error=str(error))
        finally:
            idle.put(stack)
        with weighing:
            runner.outages.weigh(errors, began, got_started=not errors, got_through=not errors)
        return case

    # The first goes alone: a stack may ban whoever gives a wrong token several times.
    alone = len(cases) if jobs == 1 else 1
    yield from map(route, cases[:alone])
    if rest := cases[alone:]:
        from concurrent.futures import ThreadPoolExecutor

        with ExitStack() as resources:
            runner.stack.caller.stop_keeping_connections()
            for _ in range(jobs - 1):
                other = resources.enter_context(runner.stack.another_conversation())
                other.caller.stop_keeping_connections()
                idle.put(other)
            threads = ThreadPoolExecutor(jobs)
            resources.callback(threads.shutdown, wait=False, cancel_futures=True)
            yield from threads.map(route, rest)


def _route(stack: Stack, case: CaseRecord) -> CaseRecord:
    assert stack.file.route
    stack.start_probe()
    response = stack.route(case.utterance)
    got, problem = _read(response, stack.file.route.fields, case)
    return replace(case, got=got, ms=response.ms, error=problem or why_unscorable(case.want, got))


def _read(response: Response, expressions: dict[str, str], case: CaseRecord) -> tuple[dict[str, Any], str]:
    """A field that the case does not label is kept for coverage, and cannot make it an error."""
    got, problem = {}, ""
    for field, expression in expressions.items():
        key = f"fields.{field}"
        try:
            if (value := response.value(key, expression)) is None:
                raise response.bad_value(key, expression, None, "")
            got[field] = value
        except BadValue as error:
            if field in case.want:
                problem = problem or str(error)
    return got, problem
