"""Shows evals in a terminal, as Markdown, and as a page with confusion matrices."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.base.console import Console
from harness.base.errors import Exit
from harness.base.files import MARK_COMMENT
from harness.base.text import clip, one_line
from harness.reports import markdown
from harness.reports.pages import render_page
from harness.routing.bars import BarResult
from harness.routing.outcome import shown
from harness.routing.score import FieldScore, Score
from harness.routing.sections import Section, arms, sections, title, weakest_labels

# A matrix grows with the square of its labels, and past this nobody could read it.
MATRIX_LABELS = 40
# One long cell would push the next column away in every row of a terminal table.
_CELL_CHARACTERS = 160
_HEADLINES = {
    Exit.OK: ("ok", "Met its bar"),
    Exit.FAILED: ("bad", "Missed its bar"),
    Exit.UNMEASURED: ("warn", "Not fully measured"),
}


class Matrix(NamedTuple):
    field: str
    columns: list[str]
    # A wanted label and its counts. Row N's own label is column N.
    rows: list[tuple[str, list[int]]]


def print_sections(console: Console, parts: Iterable[Section]) -> None:
    for number, section in enumerate(parts):
        console.line("\n" * bool(number), (one_line(section.title), "cyan"))
        if section.rows:
            rows = [[*(clip(cell, _CELL_CHARACTERS) for cell in row[:-1]), row[-1]] for row in section.rows]
            console.table(rows, section.align)
        for note in section.notes:
            console.line(one_line(note))
        for alarm in section.alarms:
            console.line((f"! {one_line(alarm)}", "red"))


def print_scores(console: Console, scores: Sequence[Score]) -> None:
    parts = [section for score in scores for section in sections(score, brief=True)]
    print_sections(console, [*parts, arms(scores)] if len(scores) > 1 else parts)


def as_markdown(scores: Sequence[Score]) -> str:
    blocks = [f"# {markdown.escape(title(scores))}\n{MARK_COMMENT}"]
    if len(scores) > 1:
        blocks += _blocks(arms(scores), "##")
    for score in scores:
        for number, section in enumerate(sections(score)):
            blocks += _blocks(section, "###" if number else "##")
    return "\n\n".join(blocks) + "\n"


def as_html(scores: Sequence[Score], bars: Sequence[tuple[str, BarResult]]) -> str:
    """`bars` are those of every router, each with its name."""
    return render_page(
        "eval.html",
        Path(__file__).with_name("templates"),
        heading=title(scores),
        bars=bars,
        headline=_headline({result.code for _, result in bars}),
        headlines=_HEADLINES,
        arms=arms(scores) if len(scores) > 1 else None,
        reports=[
            (
                score,
                _for_page(score),
                list(weakest_labels(score)),
                [_matrix(field) for field in score.fields.values() if field.by_label],
            )
            for score in scores
        ],
    )


def _headline(codes: set[Exit]) -> tuple[str, str]:
    """An error in one router must not hide that another missed its bar."""
    if codes >= {Exit.FAILED, Exit.UNMEASURED}:
        return "bad", "Missed its bar, and not fully measured"
    return _HEADLINES[max(codes)]


def _for_page(score: Score) -> list[Section]:
    """What went wrong comes before the long tables."""
    about, accuracy, *rest = sections(score)
    return [about, accuracy, *sorted(rest, key=lambda section: not section.lists_cases)]


def _blocks(section: Section, level: str) -> Iterator[str]:
    yield f"{level} {markdown.escape(section.title)}"
    if section.rows:
        yield markdown.table(section.rows, section.align)
    yield from map(markdown.escape, section.notes)
    yield from (f"**{markdown.escape(alarm)}**" for alarm in section.alarms)


def _matrix(field: FieldScore) -> Matrix:
    if len(field.by_label) > MATRIX_LABELS:
        return Matrix(field.name, [], [])
    given: Counter[str | None] = sum(field.confusion.values(), Counter())
    others = [label for label, _ in given.most_common() if label is not None and label not in field.by_label]
    named, rest = [*field.by_label, *others[:MATRIX_LABELS]], others[MATRIX_LABELS:]
    columns: list[tuple[str, Sequence[str | None]]] = [(shown(label), [label]) for label in named]
    if rest:
        columns.append(("(others)", rest))
    if given[None]:
        columns.append(("(error)", [None]))
    rows = [
        (shown(wanted), [sum(field.confusion[wanted][label] for label in labels) for _, labels in columns])
        for wanted in field.by_label
    ]
    return Matrix(field.name, [name for name, _ in columns], rows)
