"""100 probes under pytest, at 200 ms a turn: one process against four xdist workers."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from bench.measure import echo_server, echo_target, once, print_table, scratch
from bench.speed import workload
from tests.support.cli import BIN, statuses, write_json


def run(replicas, workers, *, per_probe=False):
    with ExitStack() as servers, scratch() as folder:
        probes = workload(100)
        probes[7]["turns"][2]["reply"] = "не то"
        write_json(folder / "probes_n.json", probes)
        for number in range(replicas):
            text = echo_target(servers.enter_context(echo_server(0.2)))
            if per_probe:
                text = 'conversation = "per-probe"\n' + text.replace("{ text", '{ id = "{{conversation}}", text')
            (folder / f"r{number}.toml").write_text(text)
        targets = [f"--probe-target=r{number}" for number in range(replicas)]
        cost = once([BIN / "pytest", "-q", f"-n{workers}", *targets, "--probe-out=j.jsonl"], folder, expect=1)
        assert [name for name, status in statuses(folder / "j.jsonl").items() if status != "pass"] == ["probe-7"]
    return cost.seconds


def main():
    # One process mostly waits, so those two run side by side.
    with ThreadPoolExecutor() as threads:
        alone = list(threads.map(lambda per_probe: run(1, 0, per_probe=per_probe), (True, False)))
    spread = {"One `per-probe` target with no stores": run(1, 4, per_probe=True), "Four replicas": run(4, 4)}
    rows = [
        [name, f"{one:.1f} s", f"{four:.1f} s", f"{one / four:.1f}×"]
        for one, (name, four) in zip(alone, spread.items(), strict=True)
    ]
    print_table(["", "One process", "Four workers", "Ratio"], rows)


if __name__ == "__main__":
    main()
