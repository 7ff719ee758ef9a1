"""Every command, on a small input and on a large one."""

import json
from datetime import UTC, datetime, timedelta

from bench.journals import write_lines
from bench.measure import BIN, alternate, echo_server, echo_target, once, print_table, scratch
from tests.support.cli import ROOT, records, write_json

SHIPPED = ROOT / "probes"
STORE = '[stores.notes]\nlink = "web"\npath = "/notes"\nrows = "body"\nkey = "id"\n'
SAVES = {"say": "запиши {{nonce}}", "stores": {"notes": {"match": {"text": {"contains": "{{nonce}}"}}}}}
STILL = {"say": "вспомни {{nonce}}", "reply": {"equals": "вспомни {{nonce}}"}, "stores": {}}


def write_year(folder):
    header, *rest = records(folder / "one.jsonl")
    for day in range(365):
        started = datetime.now(UTC) - timedelta(days=365 - day)
        night = header | {"started": started.isoformat(), "id": str(day)}
        write_lines(folder / f"year/night-{started:%Y%m%d}.jsonl", [night, *rest])


def write_spec(folder, name, capabilities, criteria):
    def section(number):
        items = (f"- Criterion {n} holds: «скажи {n}». {{#c{n}}}" for n in range(number, criteria, capabilities))
        return f"### Ability {number}\nState: live\n\nDoD:\n" + "\n".join(items)

    (folder / f"{name}.md").write_text("\n\n".join(map(section, range(capabilities))))
    rows = "".join(f"  ability-{number}: [home]\n" for number in range(capabilities))
    (folder / f"{name}.yaml").write_text(f"domains: [home]\ncapabilities:\n{rows}")
    header, *_, end = records(folder / "one.jsonl")
    write_lines(folder / f"{name}.jsonl", [header | {"probes": [], "selected": []}, end])


def prepare(folder, small_port, large_port):
    once([BIN / "run-probes", "probes_field.json", "--out", "one.jsonl"], folder)
    write_year(folder)
    write_spec(folder, "spec", 51, 156)
    write_spec(folder, "spec10", 510, 1560)
    cases = json.loads((SHIPPED / "routing.json").read_text())["cases"]
    many = [cases[n % 96] | {"id": f"c{n}", "utterance": f"{cases[n % 96]['utterance']} {n}"} for n in range(10_000)]
    write_json(folder / "many.json", {"cases": many})
    once([BIN / "probes", "eval", "many.json", "--min=0", "--out=routed.jsonl"], folder)
    once([BIN / "probes", "eval", "routing.json", "--min=0", "--out=few.jsonl"], folder)
    for name, port in (("small", small_port), ("large", large_port)):
        (folder / f"{name}.toml").write_text(echo_target(port) + STORE)
    for name, turns in (("save", [SAVES]), ("long", [STILL] * 200), ("longer", [STILL] * 2000)):
        write_json(folder / f"probes_{name}.json", [{"id": name, "turns": turns}])
    checks = {"contains": "много", "word": "слово", "regex": "много$", "not": "ошибка"}
    write_json(folder / "wordy.json", [{"id": "wordy", "turns": [{"say": "много", "reply": checks}]}])
    for count in (25, 2500):
        write_json(folder / f"notes{count}.json", [{"id": f"p{n}", "turns": [SAVES, STILL]} for n in range(count)])
    write_json(folder / "still.json", [{"id": "still", "turns": [STILL]}])
    for name in STORES.values():
        once([BIN / "run-probes", "still.json", "-t", name, "--out", f"{name}.jsonl"], folder)
    write_json(folder / "before.json", {"notes": 0})


ONE = {"": ""}
STORES = {"10 rows": "small", "100,000 rows": "large"}
NIGHTS = {"1 run": "one.jsonl", "365 runs": "year"}
SPECS = {"156 criteria": "spec", "1,560 criteria": "spec10"}
# What is timed, its command, and each input's name with what stands for @.
JOBS = [
    ("`probes --help`", "probes --help", ONE),
    ("`run-probes --help`", "run-probes --help", ONE),
    ("`run-probes` on the sandbox", "run-probes @", {"25 probes": "probes_field.json"}),
    ("`run-probes`, one keyed write", "run-probes probes_save.json -t @", STORES),
    ("`run-probes`, four matchers", "run-probes @ -t small", {"1 MB reply": "wordy.json"}),
    ("`run-probes`, one probe", "run-probes probes_@.json -t small", {"200 turns": "long", "2,000 turns": "longer"}),
    ("`pytest`, one keyed write", "pytest -q probes_save.json --probe-target=@", STORES),
    ("`store-counts --diff`", "store-counts --diff before.json -t @", STORES),
    ("`doctor --watch 0`", "probes doctor --watch 0 -t @", STORES),
    ("`chat`, opened and closed", "probes chat -t @", STORES),
    ("`report --html`", "probes report @ --html r.html", NIGHTS),
    ("`score`", f"probes score @ --spec {SHIPPED}/spec.md --out v.json", NIGHTS),
    ("`nightly`", "probes nightly probes_field.json -t sandbox --dir @", {"first night": "new", "366th night": "year"}),
    ("`score`", "probes score @.jsonl --spec @.md --out @.v", SPECS),
    ("`ledger`", "probes ledger --spec @.md --domains @.yaml --verdicts @.v --out @.ledger", SPECS),
    ("`derive`", "probes derive --spec @.md --out @.derived", SPECS),
    ("`eval` on the sandbox", "probes eval @.json --min=0", {"96 cases": "routing", "10,000 cases": "many"}),
    ("`eval --journal`", "probes eval --journal @.jsonl --min=0", {"96 cases": "few", "10,000 cases": "routed"}),
    ("`vary`", "probes vary @.json -t small --out varied.json", {"25 probes": "notes25", "2,500 probes": "notes2500"}),
    ("`cleanup`, nothing left", "probes cleanup @.jsonl -t @", STORES),
    ("`schedule`", "probes schedule probes_save.json -t small", ONE),
    ("`schema`", "probes schema target", ONE),
]


def main():
    with scratch() as folder, echo_server(0, 10) as small, echo_server(0, 100_000) as large:
        prepare(folder, small, large)

        def cost(line):
            program, *args = line.split()

            def run():
                (folder / "varied.json").unlink(missing_ok=True)
                return once([BIN / program, *args], folder)

            return alternate({line: run}, rounds=3)[line]

        def row(job, line, inputs):
            cells = [cell for name, one in inputs.items() for cell in (name, cost(line.replace("@", one)))]
            return [job, *cells, "", ""][:5]

        print_table(["Command", "Input", "Cost", "Larger input", "Cost"], (row(*job) for job in JOBS))


if __name__ == "__main__":
    main()
