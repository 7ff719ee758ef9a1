"""Sends one case of a fixture to the route call."""

from time import monotonic
from typing import Any

from msgspec.structs import replace

from harness.base.errors import CallError
from harness.journal.records import CaseRecord
from harness.probe.fixture import why_unscorable
from harness.runner.runner import Runner
from harness.target.response import BadValue, Response


def route_case(runner: Runner, case: CaseRecord) -> CaseRecord:
    stack, began = runner.stack, monotonic()
    assert stack.file.route
    if given_up := runner.outages.given_up:
        return replace(case, error=given_up[1])
    stack.start_probe()
    try:
        response = stack.route(case.utterance)
    except CallError as error:
        runner.outages.weigh([error], began, got_started=False, got_through=False)
        return replace(case, error=str(error))
    runner.outages.weigh([], began, got_started=True, got_through=True)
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
