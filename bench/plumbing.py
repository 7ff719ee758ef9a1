"""The workload of `speed`, with the HTTP exchange handed to httpcore or httpx.Client: what each would cost."""

import resource
import subprocess
from functools import partial

from bench.measure import BIN, Cost, alternate, echo_server, echo_target, print_table, scratch
from bench.speed import BASELINE, NO_PLUGINS, workload
from tests.support.cli import environment, write_json

ROUNDS = {25: 15, 2500: 3}
# Each library gets its best case: its own socket, with no total deadline and no limit on size.
RUN = """
from harness.cli.startup import start_quickly
start_quickly()
from harness.links.http import Answer, HttpCarrier
{swap}
from harness.cli.main import run_probes
run_probes()
"""
SWAP = """
def exchange(self, request, deadline, is_read, reader):
    response = client.request("POST", self._link.url + request.path, content=request.json, headers=self._headers)
    return Answer(200, response.content.decode(), {})
HttpCarrier.exchange = exchange
"""
SWAPS = {
    "h11, as shipped": "",
    "h11, with httpx imported for URLs": "import httpx",
    "httpcore": "import httpcore; client = httpcore.ConnectionPool()" + SWAP,
    "`httpx.Client`": "import httpx; client = httpx.Client(trust_env=False, verify=False)" + SWAP,
}


def once(argv, folder):
    """Processor time, which a busy machine distorts less than wall time."""
    env = environment(NO_PLUGINS | {"PYTHONDONTWRITEBYTECODE": ""})
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(argv, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return Cost(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, 0)


def race(count, rounds, port):
    with scratch() as folder:
        write_json(folder / "probes_n.json", workload(count))
        (folder / "probes.toml").write_text(echo_target(port))
        (folder / "test_by_hand.py").write_text(BASELINE.format(port=port))

        def harness(swap):
            (folder / "j.jsonl").unlink(missing_ok=True)
            return once([BIN / "python", "-c", RUN.format(swap=swap), "probes_n.json", "--out", "j.jsonl"], folder)

        by_hand = [BIN / "pytest", "-q", "-p", "no:cacheprovider", "test_by_hand.py"]
        contenders = {name: partial(harness, swap) for name, swap in SWAPS.items()}
        costs = alternate(contenders | {"The baseline": partial(once, by_hand, folder)}, rounds)
    baseline = costs["The baseline"].seconds
    return {name: f"{cost.seconds:.3f} s, {baseline / cost.seconds:.1f}×" for name, cost in costs.items()}


def main():
    with echo_server() as port:
        results = [race(count, rounds, port) for count, rounds in ROUNDS.items()]
    rows = [[name, *(result[name] for result in results)] for name in results[0]]
    print_table(["", *(f"{count:,} probes" for count in ROUNDS)], rows)


if __name__ == "__main__":
    main()
