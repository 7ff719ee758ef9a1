"""Journals as JUnit XML: a suite for each run and a case for each probe. Only a pass has no mark."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.base.files import MARK_COMMENT
from harness.base.shelves import Pile
from harness.base.text import as_text, one_line, printable
from harness.reports.transcript import story
from harness.results.notices import conditions, filed_notices
from harness.results.outcome import FAILING, MODEL_JUDGED, NOT_MEASURED, Outcome
from harness.results.run import RunResult

_COUNTERS = {"failure": "failures", "error": "errors", "skipped": "skipped"}
_COUNTS = ("tests", *_COUNTERS.values())


class JUnitReport:
    """Give it the runs oldest first."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._pieces = Pile(str)

    def add(self, result: RunResult) -> None:
        journal, run = result.journal, result.header
        # Many viewers show nothing but names, so the evidence is part of them.
        name = one_line(f"{run.target} ({run.evidence} evidence)")
        counts, cases = Counter(dict.fromkeys(_COUNTS, 0)), Pile(str)
        for case in _cases(result, name):
            counts.update(["tests", *(_COUNTERS[mark.tag] for mark in case if mark.tag in _COUNTERS)])
            indent(case, level=1)
            cases.append(f"  {tostring(case, encoding='unicode')}\n")
        suite = Element("testsuite", name=name, timestamp=f"{journal.started:%Y-%m-%dT%H:%M:%S}")
        suite.attrib |= {counter: str(count) for counter, count in counts.items()}
        suite.set("time", f"{result.end.seconds if result.end else 0:.3f}")
        properties = SubElement(suite, "properties")
        facts = {"target": run.target, "evidence": run.evidence, "journal": journal.path.name}
        facts |= {"conditions": ", ".join(conditions(run))} | {f"about.{key}": one for key, one in run.about.items()}
        for key, value in facts.items():
            SubElement(properties, "property", name=one_line(key), value=one_line(as_text(value)))
        indent(suite)
        opening = tostring(suite, encoding="unicode").removesuffix("</testsuite>")
        self._pieces.extend(chain([opening], cases, ["</testsuite>\n"]))
        self._counts.update(counts)

    def pieces(self) -> Iterator[str]:
        totals = " ".join(f'{name}="{self._counts[name]}"' for name in _COUNTS)
        yield f'<?xml version="1.0" encoding="utf-8"?>\n{MARK_COMMENT}\n<testsuites name="probes" {totals}>\n'
        yield from self._pieces
        yield "</testsuites>\n"


def _cases(result: RunResult, suite: str) -> Iterator[Element]:
    for outcome in result.outcomes():
        case = _case(suite, outcome.id, sum(outcome.latencies_ms) / 1000)
        if outcome.model_judged:
            SubElement(SubElement(case, "properties"), "property", name=MODEL_JUDGED, value="true")
        if outcome.state != "pass":
            message = f"{outcome.description}: {outcome.reason}"
            _mark(case, _tag(outcome), outcome.state, message, story(outcome))
        elif outcome.is_excused:
            SubElement(case, "system-out").text = printable(f"{outcome.description}\n{story(outcome)}")
        yield case
    for notice in filed_notices(result).values():
        case, message = _case(suite, f"(run) {notice.title}", 0), f"{notice.title}: {'; '.join(notice.items)}"
        _mark(case, "error" if notice.incomplete else "skipped", "run", message, "\n".join(notice.items))
        yield case


def _case(suite: str, name: str, seconds: float) -> Element:
    return Element("testcase", classname=suite, name=one_line(name), time=f"{seconds:.3f}")


def _mark(case: Element, tag: str, kind: str, message: str, text: str) -> None:
    SubElement(case, tag, type=kind, message=one_line(message)).text = printable(text)


def _tag(outcome: Outcome) -> str:
    return "failure" if outcome.state in FAILING else "error" if outcome.state in NOT_MEASURED else "skipped"
