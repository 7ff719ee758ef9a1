"""The report in Markdown, for a terminal, a pull request or a CI job's summary."""

from collections.abc import Iterator
from itertools import chain, islice

from harness.base.files import MARK_COMMENT
from harness.base.text import as_text, clip
from harness.reports.markdown import code_block, escape, table, table_lines
from harness.reports.overview import Overview
from harness.reports.pages import EVIDENCE_MEANINGS, milliseconds
from harness.reports.transcript import story
from harness.results.history import Digest, Latest
from harness.results.meanings import meanings
from harness.results.notices import Notice

_STORIES_SHOWN = 100


def markdown_report(overview: Overview) -> Iterator[str]:
    """Piece by piece, since its table lists every probe."""
    yield "\n\n".join(_blocks(overview)) + "\n"
    if overview.results:
        columns = 3 + (len(overview.current) > 1)
        rows = chain([["Probe", "Status", "Slowest reply", "Run"]], map(_probe_row, overview.results))
        yield "\n## Probes\n\n"
        yield from (f"{line}\n" for line in table_lines((row[:columns] for row in rows), "<<><"[:columns]))
    if len(overview.runs) > 1:
        runs = table([["Run", "Result", "Totals", "Did not pass"], *map(_run_row, overview.runs)], "<<<<")
        yield f"\n## Runs\n\n{runs}\n"


def _blocks(overview: Overview) -> Iterator[str]:
    yield f"# {overview.headline.words}: {overview.headline.totals}\n{MARK_COMMENT}"
    level = overview.evidence
    yield f"> **{level.upper()} EVIDENCE** from {escape(overview.targets)}. {EVIDENCE_MEANINGS[level]}"
    if overview.flaky_passes:
        yield from _notice(overview.flaky_notice)
    for run in overview.current:
        yield from _run(run)
    several = len(overview.current) > 1
    not_passed = len(overview.results) - overview.counts["pass"]
    if not_passed:
        yield "## Did not pass"
    if explained := meanings(result.outcome for result in islice(overview.results, not_passed)):
        yield "\n".join(f"- **{word}**: {meaning}" for word, meaning in explained.items())
    for result in overview.results[: min(not_passed, _STORIES_SHOWN)]:
        source = f" ({_source(result.run)})" * several
        yield f"### {escape(f'{result.outcome.description.upper()} {result.outcome.id}{source}')}"
        if result.entry.title:
            yield escape(result.entry.title)
        yield code_block(story(result.outcome))
    if not_passed > _STORIES_SHOWN:
        yield f"The other {not_passed - _STORIES_SHOWN} are in the table below."


def _run(run: Digest) -> Iterator[str]:
    facts = [_source(run), run.journal.path.name, *run.conditions]
    facts += [f"p{percent} {milliseconds(ms)}" for percent, ms in zip((50, 95), run.latency_ms, strict=False)]
    facts += [f"{key} {clip(as_text(value), 200)}" for key, value in run.about.items()]
    yield escape(" · ".join(facts))
    for notice in run.notices:
        yield from _notice(notice)


def _notice(notice: Notice) -> Iterator[str]:
    yield f"**{notice.title}**"
    yield "\n".join(f"- {escape(item)}" for item in notice.items)
    if notice.advice:
        yield notice.advice


def _source(run: Digest) -> str:
    return f"{run.journal.target}, {run.journal.evidence}, {run.when}"


def _probe_row(result: Latest) -> list[str]:
    latencies = result.outcome.latencies_ms
    slowest = milliseconds(max(latencies)) if latencies else ""
    return [result.outcome.id, result.outcome.description, slowest, _source(result.run)]


def _run_row(run: Digest) -> list[str]:
    return [_source(run), run.headline.words, run.headline.totals, clip(", ".join(run.not_passed), 200)]
