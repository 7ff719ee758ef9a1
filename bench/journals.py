"""The commands that read a journal, on 10 MB and on 100 MB. Arguments name the shapes to measure."""

import json
import re
import sys
from itertools import chain

from bench.measure import BIN, once, print_table, scratch
from harness.probe.definition import parse_probes
from tests.support.cli import ROOT, records

SIZES_MB = (10, 100)
COMMANDS = {
    "`report`, all formats": "report @.jsonl --html @.html --junit @.xml --markdown @.md",
    "`compare`": "compare @.jsonl @.jsonl",
    "`rescore`": "rescore @.jsonl @.json --out @.rescored",
    "`lint`": "lint @.json",
}
UNIX_TIME = re.compile(r'(?<=at":)\d{10}')
KEYED = {"notes": {"keyed": True}}
SHORT = {"id": "short", "turns": [{"say": "привет", "reply": "привет"}]}
FAILING = {"id": "failing", "turns": [{"say": "привет", "reply": "пока"}]}
LONG = {"id": "long", "turns": [{"say": "расскажи сказку", "reply": {"word": "слово"}}]}


def dumps(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def write_lines(path, lines):
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:
        file.writelines(dumps(line) + "\n" for line in lines)


def field_run(folder):
    """The sandbox's own run of the shipped probes."""
    if not (folder / "one.jsonl").exists():
        once([BIN / "run-probes", "probes_field.json", "--out", "one.jsonl"], folder)
    data = json.loads((ROOT / "probes/probes_field.json").read_text())
    return records(folder / "one.jsonl"), data


def one_turn(probe, reply, *, format=2, stores=None):
    """The least that a run writes: no reset, and one turn."""
    [parsed], name, [turn] = parse_probes([probe], ""), probe["id"], probe["turns"]
    ok, started = probe is not FAILING, "2027-01-02T10:00:00+00:00"
    entry = {"id": name, "criteria": [], "hash": parsed.definition_hash(), "script": parsed.script_hash()}
    header = {"type": "run", "format": format, "target": "echo", "evidence": "live", "started": started, "about": {}}
    stamp = {"nonce": "дэзозутэтиб", "started": started}
    problem = "" if ok else 'expected contains "пока"'
    said = {"n": 1, "say": turn["say"], "reply": reply, "fields": {}, "ms": 1.25}
    verdict = {"status": "pass" if ok else "fail", "reason": problem, "isolation": "none", "stores": {}}
    lines = [
        header | {"probes": [entry | {"file": "p.json"}], "shape": {"stores": stores or {}}},
        *[{"type": "begin", "probe": name} | stamp] * (format > 1),
        {"type": "turn", "probe": name, **said, "checks": [{"name": "reply", "ok": ok, "message": problem}]},
        {"type": "probe", "id": name} | verdict | stamp,
        {"type": "end", "totals": {}, "before": {}, "after": {}},
    ]
    return lines, {"probes": [probe]}


def multiply(path, megabytes, lines, data, *, as_repeats=False):
    """Writes a run and its probe file, with each probe copied, or else repeated, until the journal is that large."""
    header, end = lines[0], lines[-1]
    body = [line for line in lines[1:-1] if line.get("probe", "") is not None]
    size = len(dumps(body).encode()) + 10 * len(body)
    times = megabytes * 10**6 // (size if as_repeats else size + len(dumps(header["probes"]).encode()))
    nonces = re.compile("|".join({line["nonce"] for line in body if "nonce" in line}))

    def copy(text, number):
        """With nonces of its own, and later than the copy before."""
        letters = "".join("бвгдзклмпр"[int(digit)] for digit in f"{number:06}")
        text = nonces.sub(lambda nonce: nonce[0][:5] + letters, text)
        return json.loads(UNIX_TIME.sub(lambda time: str(int(time[0]) + 10 * number), text))

    def copies(items):
        text = dumps(items)
        for number in range(times):
            for item in copy(text, number):
                key = "id" if "id" in item else "probe"
                yield item | ({"attempt": number + 1} if as_repeats else {key: f"{item[key]}-{number}"})

    if as_repeats:
        header = header | {"repeat": times}
    else:
        header, data = (
            header | {"probes": list(copies(header["probes"]))},
            data | {"probes": list(copies(data["probes"]))},
        )
    header["selected"] = [entry["id"] for entry in header["probes"]]
    write_lines(path.with_suffix(".jsonl"), chain([header], copies(body), [end]))
    path.with_suffix(".json").write_text(dumps(data))


SHAPES = {
    "ordinary": lambda path, size: multiply(path, size, *field_run(path.parent)),
    "short records": lambda path, size: multiply(path, size, *one_turn(SHORT, "привет")),
    "a keyed store": lambda path, size: multiply(path, size, *one_turn(SHORT, "привет", stores=KEYED)),
    "failures": lambda path, size: multiply(path, size, *one_turn(FAILING, "привет")),
    "long replies": lambda path, size: multiply(path, size, *one_turn(LONG, "ещё одно слово, " * 2000)),
    "repeats": lambda path, size: multiply(path, size, *one_turn(SHORT, "привет"), as_repeats=True),
    "format 1": lambda path, size: multiply(path, size, *one_turn(SHORT, "привет", format=1)),
}


def rows(folder, shapes):
    for shape in shapes:
        for size in SIZES_MB:
            name = f"{shape.replace(' ', '-')}-{size}"
            SHAPES[shape](folder / name, size)
            # Copied probes are twins, which lint rightly reports.
            codes = {"lint": int(shape != "repeats"), "rescore": int(shape == "failures")}
            lines = (line.replace("@", name).split() for line in COMMANDS.values())
            yield [shape, f"{size} MB", *(once([BIN / "probes", *a], folder, expect=codes.get(a[0], 0)) for a in lines)]


def main():
    with scratch() as folder:
        print_table(["Journal", "Size", *COMMANDS], rows(folder, sys.argv[1:] or ["ordinary", "short records"]))


if __name__ == "__main__":
    main()
