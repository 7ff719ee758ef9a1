"""100 probes under pytest on one replica and on four, each taking 200 ms a turn."""

from contextlib import ExitStack

from bench.measure import echo_server, echo_target, once, print_table, scratch
from bench.speed import workload
from tests.support.cli import BIN, statuses, write_json


def main():
    with ExitStack() as servers, scratch() as folder:
        probes = workload(100)
        probes[7]["turns"][2]["reply"] = "не то"
        write_json(folder / "probes_n.json", probes)
        for number in range(4):
            (folder / f"r{number}.toml").write_text(echo_target(servers.enter_context(echo_server(0.2))))
        targets = [f"--probe-target=r{number}" for number in range(4)]
        one = once([BIN / "pytest", "-q", targets[0], "--probe-out=one.jsonl"], folder, expect=1)
        four = once([BIN / "pytest", "-q", "-n4", *targets, "--probe-out=four.jsonl"], folder, expect=1)
        assert statuses(folder / "one.jsonl") == statuses(folder / "four.jsonl")
    row = [f"{one.seconds:.1f} s", f"{four.seconds:.1f} s", f"{one.seconds / four.seconds:.1f}×"]
    print_table(["One replica", "Four replicas", "Ratio"], [row])


if __name__ == "__main__":
    main()
