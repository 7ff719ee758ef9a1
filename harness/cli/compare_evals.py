"""`probes compare` on two routing evals."""

from harness.base.console import Console
from harness.base.text import as_json
from harness.journal.reading import Journal
from harness.routing.moves import Comparison
from harness.routing.render import print_sections
from harness.routing.score import Score


def compare_evals(old: Journal, new: Journal, *, as_data: bool) -> int:
    comparison = Comparison(Score(old), Score(new))
    if as_data:
        print(as_json(comparison.as_data()))
    else:
        console = Console()
        print_sections(console, comparison.sections())
        console.line("\n", (comparison.summary(), "bold"))
    return comparison.exit_code()
