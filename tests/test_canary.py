"""`--canary` names the probe that leaves the assistant broken."""

from xml.etree import ElementTree

import pytest

from tests.support.cli import command, records, write_json
from tests.support.stack import probe, turn

PROBES = [probe(name, turn(name, reply="хорошо", stores={})) for name in ("a", "b", "ping", "c")]


def breaks_after(stack, culprit, then=lambda: "занята"):
    stack.reply = lambda text: then() if text == "ping" and culprit in stack.heard else "хорошо"


def rescored(stack, result, probes=PROBES):
    write_json(stack.folder / "edited.json", probes)
    return command("probes", "rescore", result.journal, "edited.json", "--out", "new.jsonl", cwd=stack.folder)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ([], "ping a ping b ping c ping"),
        (["--id", "b"], "ping b ping"),
        (["--id", "ping"], "ping"),
        (["--repeat", "5", "--id", "a"], "ping a a a a a ping"),
    ],
)
def test_it_is_sent_first_and_after_every_other(stack, options, said):
    result = stack.run(PROBES, "--canary", "ping", *options)
    assert (result.returncode, stack.turns) == (0, said.split())
    assert f"\n{len(said.split())} pass in" in result.stderr
    assert "Passed" in command("probes", "report", result.journal, "--markdown", "-", cwd=stack.folder).stdout
    again = rescored(stack, result)
    assert (again.returncode, records(stack.folder / "new.jsonl")[1:]) == (0, records(result.journal)[1:])


@pytest.mark.parametrize(
    ("culprit", "said", "place", "totals"),
    [
        ("ping", "ping", "before any other probe", "1 fail, 3 not reached in"),
        ("b", "ping a ping b ping", "first after b", "4 pass, 1 fail, 1 not reached in"),
        ("c", "ping a ping b ping c ping", "first after c", "6 pass, 1 fail in"),
    ],
)
def test_the_run_ends_at_its_first_failure_and_names_the_probe_before(stack, culprit, said, place, totals):
    breaks_after(stack, culprit)
    result = stack.run(PROBES, "--canary", "ping")
    assert (result.returncode, stack.turns, stack.heard[-1]) == (1, said.split(), "отмена")
    assert totals in result.stderr
    assert ("The run is incomplete" in result.stderr) == (culprit != "c")
    again = rescored(stack, result)
    assert (again.returncode, records(stack.folder / "new.jsonl")[1:]) == (1, records(result.journal)[1:])
    page, junit = (
        command("probes", "report", result.journal, kind, "-", cwd=stack.folder).stdout
        for kind in ("--html", "--junit")
    )
    for output in (result.stderr, again.stderr, page):
        assert f"ping: fail, {place}" in output
    cases = ElementTree.fromstring(junit).iter("testcase")
    [failed] = [case for case in cases if case.find("failure") is not None]
    assert (failed.get("name"), "flaky" in junit) == ("ping", False)


def test_min_pass_does_not_excuse_it(stack):
    breaks_after(stack, "c")
    result = stack.run(PROBES, "--canary", "ping", "--repeat", "2", "--min-pass", "1")
    assert (result.returncode, "3/4 ping fail" in result.stderr) == (1, True), result.stderr


def test_a_rescore_without_the_culprit_still_names_it(stack):
    breaks_after(stack, "b")
    result = stack.run(PROBES, "--canary", "ping")
    assert "ping: fail, first after b" in rescored(stack, result, [PROBES[0], PROBES[2]]).stderr


def test_a_rescore_that_passes_the_canary_is_no_whole_run(stack):
    breaks_after(stack, "b")
    result = stack.run(PROBES, "--canary", "ping")
    again = rescored(stack, result, [*PROBES[:2], probe("ping", turn("ping", stores={})), PROBES[3]])
    assert (again.returncode, "first after" in again.stderr) == (3, False)


def test_an_assistant_that_stops_answering_ends_the_run_too(stack):
    breaks_after(stack, "a", lambda: stack.request.answer({}, 500))
    result = stack.run(PROBES, "--canary", "ping")
    assert (result.returncode, stack.turns) == (3, ["ping", "a", "ping"])
    assert "ping: error, first after a" in result.stderr


def test_a_pass_that_a_late_row_undoes_ends_the_run(stack):
    def reply(text):
        if text == "a":
            stack.add("notes", stack.turns[0])
        return "хорошо"

    stack.reply = reply
    stack.target(poll=30)
    result = stack.run([*PROBES[:2], probe("ping", turn("ping {{nonce}}", stores={}))], "--canary", "ping")
    assert (result.returncode, stack.turns[1:]) == (1, ["a"])
    assert "ping: fail, before any other probe" in result.stderr


@pytest.mark.parametrize(
    "canary", [probe("ping", "ping"), probe("ping", turn("ping", reply="нет", known={"reply": "it is"}))]
)
def test_a_canary_that_cannot_pass_gives_no_green_run(stack, canary):
    result = stack.run([canary, PROBES[0]], "--canary", "ping")
    assert (result.returncode, stack.turns) == (3, ["ping"])


def test_an_unknown_canary_is_refused(stack):
    result = stack.run(PROBES, "--canary", "pign")
    assert (result.returncode, stack.heard) == (2, [])
    assert 'Did you mean "ping"?' in result.stderr


def test_a_rerun_does_not_send_a_canary_that_may_have_written(stack):
    probes = [probe("ping", turn("ping", reply="хорошо")), PROBES[0]]
    breaks_after(stack, "a", lambda: stack.request.answer({}, 500))
    first = stack.run(probes, "--canary", "ping")
    result = stack.run(probes, "--canary", "ping", "--rerun", first.journal)
    assert (result.returncode, stack.turns) == (2, ["ping", "a", "ping"])
