"""Journals of real runs for the reports' tests, and edits that age or damage them."""

import json

from tests.support.cli import records
from tests.support.stack import probe, turn

GOOD = turn("привет", reply="хорошо")
HOSTILE = (
    '</pre></script><script>window.hacked=1</script><img src="https://x.invalid/" onerror="window.hacked=1">'
    "]]> &amp; {{ 7*7 }} *a* ~~b~~ [c](https://x.invalid) | `d`\n```\n# e\n---\n\x00\x1b[31m\u202e\uffff"
)


def every_status(stack):
    stack.target('[checks.feed]\nlink = "web"\npath = "/stores"\nok = "length(body.notes) > `0`"\n')
    stack.reply = lambda text: stack.request.answer({}, 500) if text == "сломайся" else "хорошо"
    probes = [
        probe("passes", GOOD),
        probe("fails", turn("купи ёлку", reply="купила")),
        probe("is-known", turn("раз", reply="два", known={"reply": "never could"})),
        probe("has-no-checks", "раз"),
        probe("acts", GOOD, acts=True),
        probe("is-blocked", GOOD, requires=["feed"]),
        probe("breaks", turn("сломайся", reply="хорошо")),
    ]
    return stack.run(probes).journal


def hostile_run(stack):
    stack.reply = lambda _: stack.add("notes", HOSTILE) and {"reply": HOSTILE, "intent": HOSTILE}
    journal = stack.run([probe("a", turn("привет", reply="хорошо"))]).journal
    journal.write_text(journal.read_text().replace('"a"', json.dumps('"><img src=x> *a* |')))
    entries = [entry | {"title": HOSTILE, "tags": [HOSTILE]} for entry in records(journal, "run")[0]["probes"]]
    return edit(journal, "run", target=HOSTILE, about={HOSTILE: HOSTILE}, probes=entries)


def edit(journal, kind, *, id=None, to=None, **values):
    """Sets values in each record of a kind, or in those of one probe. `to` names a copy to write."""
    lines = records(journal)
    for line in lines:
        if line["type"] == kind and id in (None, line.get("id"), line.get("probe")):
            line.update(values)
    return _write(journal.with_name(to) if to else journal, lines)


def without_end(journal, from_probe=None):
    """As if the run was killed before that probe, or before its last reset."""
    lines = records(journal)
    return _write(journal, lines[: next(n for n, line in enumerate(lines) if line.get("probe", "") == from_probe)])


def routing_eval(journal):
    return _write(journal.with_name("eval.jsonl"), [records(journal)[0] | {"kind": "eval"}])


def _write(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path
