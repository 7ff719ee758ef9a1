"""Where users wait: many slow stores, a slow router, and long streams. The container needs root and dockerd."""

from contextlib import ExitStack
from functools import partial

from bench.measure import BIN, alternate, echo_target, once, print_table, scratch, server
from tests.support.cli import records, write_json
from tests.support.engine import private_engine, why_no_engine

STILL = {"say": "привет", "reply": "привет", "stores": {}}
STORE = '[every_store]\nlink = "web"\npath = "/store/{{store}}"\nrows = "body"\nkey = "id"\n'
ROUTE = '[route]\nlink = "web"\npath = "/route/"\njson = { text = "{{say}}" }\nfields = { intent = "body.intent" }\n'
STREAMED = """until = "body == 'done'"
reply = "join('', messages[].body.piece)"
[reset]
call = { link = "web", path = "/chat/" }
"""
PUSHES = """[stores.pushes]
link = "web"
path = "/pushes/{heard}"
listen = "`true`"
until = "body.text == 'last'"
"""


def target(port, container="", path="/chat/"):
    return echo_target(port).replace('"/chat"', f'"{path}"').replace("[chat]", f"{container}\n[chat]")


def many_stores(folder, port):
    write_json(folder / "probes_n.json", [{"id": f"p{number}", "turns": [STILL] * 2} for number in range(10)])
    commands = {
        "`run-probes`, 10 probes": ["run-probes", "probes_n.json", "-t"],
        "The pytest plugin": ["pytest", "-q", "probes_n.json", "--probe-target"],
        "`store-counts`": ["store-counts", "-t"],
    }
    with ExitStack() as resources:
        places = {"": (target(port), {})}
        if not why_no_engine():
            engine = resources.enter_context(private_engine())
            inside = resources.enter_context(engine.python("/hidden/project/bench/distant.py"))
            text = target(int(inside.logs(stderr=False)), f'container = "{inside.name}"')
            places[", in a container"] = text, engine.env
        for place, (text, env) in places.items():
            for count in (1, 12):
                (folder / f"s{count}.toml").write_text(text + STORE + "".join(f"[stores.s{n}]\n" for n in range(count)))
            for name, (program, *args) in commands.items():
                runs = {n: partial(once, [BIN / program, *args, f"s{n}"], folder, env=env) for n in (1, 12)}
                yield compared(name + place, *alternate(runs, rounds=3).values())


def jobs(folder, port):
    cases = [{"id": f"c{n}", "utterance": f"фраза {n}{'?' * (n % 3)}", "want_intent": "query"} for n in range(96)]
    write_json(folder / "cases.json", cases)
    (folder / "router.toml").write_text(target(port) + ROUTE)
    argv = [BIN / "probes", "eval", "cases.json", "-t", "router", "--min=0"]
    costs = [once([*argv, f"--jobs={n}", f"--out=jobs{n}.jsonl"], folder) for n in (4, 1)]
    decisions = [[(case["id"], case["got"]) for case in records(folder / f"jobs{n}.jsonl", "case")] for n in (4, 1)]
    assert decisions[0] == decisions[1]
    return compared("`eval` of 96 cases", *costs)


def long_reply(folder, port):
    write_json(folder / "one.json", [{"id": f"p{n}", "turns": [{"say": "всё", "reply": "всё"}]} for n in range(5)])
    for events in (1000, 10_000):
        text = target(port, path=f"/stream/{events}").replace('reply = "body.reply"\n', STREAMED)
        (folder / f"e{events}.toml").write_text(text)
    runs = {n: partial(once, [BIN / "run-probes", "one.json", "-t", f"e{n}"], folder) for n in (1000, 10_000)}
    return compared("Five replies of 1,000 events, and of 10,000", *alternate(runs, rounds=3).values())


def long_listening(folder, port):
    """The time of 2,000 turns, from the journal, once every message has been heard."""
    write_json(folder / "quiet.json", [{"id": f"p{number}", "turns": [STILL] * 4} for number in range(500)])

    def run(heard):
        (folder / "listen.toml").write_text(target(port) + PUSHES.format(heard=heard))
        (journal := folder / "listen.jsonl").unlink(missing_ok=True)
        cost = once([BIN / "run-probes", "quiet.json", "-t", "listen", "--out", journal], folder)
        first, *_, last = records(journal, "turn")
        return cost._replace(seconds=last["replied_at"] - first["replied_at"])

    costs = alternate({heard: partial(run, heard) for heard in (100, 100_000)}, rounds=3)
    return compared("2,000 turns after 100 messages heard, and after 100,000", *costs.values())


def compared(name, first, second):
    return [name, first, second, f"{second.seconds / first.seconds:.2f}×"]


def main():
    with scratch() as folder, server("distant.py") as port:
        print_table(["Stores that take 50 ms", "One store", "12 stores", "Ratio"], many_stores(folder, port))
        print_table(["A router that takes 200 ms", "`--jobs 4`", "One at a time", "Ratio"], [jobs(folder, port)])
        print_table(["Streams", "Small", "Large", "Ratio"], [long_reply(folder, port), long_listening(folder, port)])


if __name__ == "__main__":
    main()
