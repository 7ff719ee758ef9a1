"""N probes of a reset and three checked turns, against the same turns written by hand."""

from functools import partial

from bench.measure import BIN, alternate, echo_server, echo_target, once, print_table, scratch
from tests.support.cli import write_json

ROUNDS = {25: 21, 2500: 5, 25_000: 5}
NO_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

BASELINE = """
import json, httpx, pytest

@pytest.fixture(scope="session")
def client():
    with httpx.Client(base_url="http://127.0.0.1:{port}", trust_env=False, verify=False) as client:
        yield client

@pytest.mark.parametrize("probe", json.load(open("probes_n.json")), ids=lambda probe: probe["id"])
def test_probe(client, probe):
    client.post("/chat", json={{"text": "отмена"}}).raise_for_status()
    for turn in probe["turns"]:
        assert turn["reply"] in client.post("/chat", json={{"text": turn["say"]}}).json()["reply"]
"""
FLOOR = """
import json, socket
connection = socket.create_connection(("127.0.0.1", {port}))
def say(text):
    body = json.dumps({{"text": text}}).encode()
    connection.sendall(b"POST /chat HTTP/1.1\\r\\nhost: x\\r\\ncontent-length: %d\\r\\n\\r\\n%b" % (len(body), body))
    return json.loads(connection.recv(65536).partition(b"\\r\\n\\r\\n")[2])["reply"]
for probe in json.load(open("probes_n.json")):
    say("отмена")
    for turn in probe["turns"]:
        assert turn["reply"] in say(turn["say"])
"""


def workload(count):
    def turns(number):
        says = (f"напомни полить цветы номер {number}", f"завтра в {number % 24}:00", f"спасибо за {number}")
        return [{"say": say, "reply": say.partition(" ")[2]} for say in says]

    return [{"id": f"probe-{number}", "turns": turns(number)} for number in range(count)]


def race(count, rounds, port):
    with scratch() as folder:
        write_json(folder / "probes_n.json", workload(count))
        (folder / "probes.toml").write_text(echo_target(port))
        (folder / "test_by_hand.py").write_text(BASELINE.format(port=port))
        (folder / "floor.py").write_text(FLOOR.format(port=port))
        pytest = [BIN / "pytest", "-q", "-p", "no:cacheprovider"]
        plugin = ["-p", "harness.pytest_plugin", "probes_n.json", "--probe-target=probes.toml"]

        def harness():
            (folder / "j.jsonl").unlink(missing_ok=True)
            return once([BIN / "run-probes", "probes_n.json", "--out", "j.jsonl"], folder)

        contenders = {
            "Bare socket loop (the floor)": partial(once, [BIN / "python", "floor.py"], folder),
            "`run-probes`": harness,
            "The pytest plugin": partial(once, [*pytest, *plugin], folder, env=NO_PLUGINS),
            "pytest + httpx (the baseline)": partial(once, [*pytest, "test_by_hand.py"], folder, env=NO_PLUGINS),
        }
        return alternate(contenders, rounds)


def main():
    with echo_server() as port:
        results = [race(count, rounds, port) for count, rounds in ROUNDS.items()]
    rows = [[name, *(result[name] for result in results)] for name in results[0]]
    gains = (result["pytest + httpx (the baseline)"].seconds / result["`run-probes`"].seconds for result in results)
    rows.append(["`run-probes` against the baseline", *(f"{gain:.1f}×" for gain in gains)])
    print_table(["", *(f"{count:,} probes" for count in ROUNDS)], rows)


if __name__ == "__main__":
    main()
