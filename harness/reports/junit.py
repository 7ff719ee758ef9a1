"""Journals as JUnit XML: a suite for each run and a case for each probe. Only a pass has no mark."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.base.files import MARK_COMMENT
from harness.base.text import as_text, one_line, printable
from harness.reports.transcript import story
from harness.results.notices import conditions, notices
from harness.results.outcome import FAILING, MODEL_JUDGED, NOT_MEASURED, Outcome
from harness.results.run import RunResult

_COUNTERS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


class Suite(NamedTuple):
    started: datetime
    counts: Counter[str]
    xml: str


def junit_suite(result: RunResult) -> Suite:
    journal, run = result.journal, result.header
    # Many viewers show nothing but names, so the evidence is part of them.
    name = f"{run.target} ({run.evidence} evidence)"
    suite = Element("testsuite", name=one_line(name), timestamp=f"{journal.started:%Y-%m-%dT%H:%M:%S}")
    properties = SubElement(suite, "properties")
    facts = {"target": run.target, "evidence": run.evidence, "journal": journal.path.name}
    facts |= {"conditions": ", ".join(conditions(run))} | {f"about.{key}": value for key, value in run.about.items()}
    for key, value in facts.items():
        SubElement(properties, "property", name=one_line(key), value=one_line(as_text(value)))
    for outcome in result.outcomes():
        case = _case(suite, outcome.id, sum(outcome.latencies_ms) / 1000)
        if outcome.model_judged:
            SubElement(SubElement(case, "properties"), "property", name=MODEL_JUDGED, value="true")
        if outcome.state != "pass":
            message = f"{outcome.description}: {outcome.reason}"
            _mark(case, _tag(outcome), outcome.state, message, story(outcome))
        elif outcome.is_excused:
            SubElement(case, "system-out").text = printable(f"{outcome.description}\n{story(outcome)}")
    for notice in notices(result):
        tag = "error" if notice.incomplete else "skipped"
        message = f"{notice.title}: {'; '.join(notice.items)}"
        _mark(_case(suite, f"(run) {notice.title}", 0), tag, "run", message, "\n".join(notice.items))
    counts = Counter({"tests": len(suite.findall("testcase"))})
    counts.update({counter: len(suite.findall(f"testcase/{tag}")) for tag, counter in _COUNTERS.items()})
    suite.attrib |= {counter: str(count) for counter, count in counts.items()}
    suite.set("time", f"{result.end.seconds if result.end else 0:.3f}")
    indent(suite)
    return Suite(journal.started, counts, tostring(suite, encoding="unicode"))


def junit_report(suites: Iterable[Suite]) -> str:
    ordered = sorted(suites, key=lambda suite: suite.started)
    totals = (f'{name}="{sum(suite.counts[name] for suite in ordered)}"' for name in ("tests", *_COUNTERS.values()))
    head = f'<?xml version="1.0" encoding="utf-8"?>\n{MARK_COMMENT}\n<testsuites name="probes" {" ".join(totals)}>'
    return "\n".join([head, *(suite.xml for suite in ordered), "</testsuites>\n"])


def _case(suite: Element, name: str, seconds: float) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=one_line(name), time=f"{seconds:.3f}")


def _mark(case: Element, tag: str, kind: str, message: str, text: str) -> None:
    SubElement(case, tag, type=kind, message=one_line(message)).text = printable(text)


def _tag(outcome: Outcome) -> str:
    return "failure" if outcome.state in FAILING else "error" if outcome.state in NOT_MEASURED else "skipped"
