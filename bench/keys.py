"""A run of 50 probes and one of 1,000, with each key of a probe file or a target that does work of its own."""

import json

import yaml

from bench.measure import BIN, once, print_table, scratch
from bench.speed import NO_PLUGINS
from harness.runner.opinions import QUALIFYING
from tests.support.cli import write_json
from tests.support.stack import REMOVE, Stack
from tests.support.streams import Pushes, event, stream, websocket_server

SIZES = (50, 1000)
HAS_NONCE = {"match": {"text": {"contains": "{{nonce}}"}}}
SAVES = {"say": "запиши {{nonce}}", "stores": {"notes": HAS_NONCE}}
ASKS = {"say": "что там?", "reply": "списке"}
REPLY = "Напомню завтра: в списке покупок есть молоко, хлеб и сыр."
JUDGE = '[judge]\nlink = "web"\npath = "/judge"\njson = ["{{claim}}", "{{reply}}"]\nvalue = "body"\n'
PUSHES = '[stores.pushes]\nlink = "web"\npath = "/events"\nlisten = "`true`"\n'
STREAMED = "until = \"body == 'done'\"\nreply = \"join('', messages[].body.reply)\"\n"
NO_STORES = {"stores": {}}
REMOVING = {"stores": {"notes": REMOVE}}

# By name: a probe's keys, the settings of the target, and what to replace in its text.
CASES = {
    "A plain `reply`": ({"turns": [ASKS]}, NO_STORES),
    "`lemma`": ({"turns": [ASKS | {"reply": {"lemma": "список покупок"}}]}, NO_STORES),
    "`day`": ({"turns": [ASKS | {"reply": {"day": "{{now+1d}}"}}]}, NO_STORES),
    "`means`": ({"turns": [ASKS | {"reply": {"means": "есть покупки"}}]}, NO_STORES | {"extra": JUDGE}),
    "`answers`": ({"turns": [ASKS | {"say": "спроси", "answers": [{"if": "когда", "say": "завтра"}]}]}, NO_STORES),
    "`login`, `[session]`, `keep` and `{{history}}`": (
        {"turns": [ASKS, ASKS]},
        NO_STORES
        | {
            "top": 'conversation = "per-probe"',
            "link": 'login = { path = "/id", keep = { token = "body.id" } }\nheaders = { token = "{{token}}" }',
            "extra": '[session]\nlink = "web"\npath = "/id"\nkeep = { session = "body.id" }',
        },
        ("json = { text", 'json = { session = "{{session}}", history = "{{history}}", text'),
    ),
    "A reply of 20 events": ({"turns": [ASKS]}, NO_STORES, ('reply = "body.reply"\n', STREAMED), ("/chat", "/stream")),
    "A WebSocket": ({"turns": [ASKS]}, NO_STORES | {"url": "@"}, ('reply = "body.reply"\n', STREAMED)),
    "A write, and its `remove`": ({"turns": [SAVES]}, REMOVING),
    "A write, and a spoken cleanup": ({"turns": [SAVES], "cleanup": ["удали {{nonce}}"]}, {}),
    "A `capture` from a row, and `background`": (
        {"turns": [SAVES | {"capture": {"row": {"store": "notes", "column": "id"}}}]},
        {"stores": {"notes": f"{REMOVE}\nbackground = \"after.by == 'poller'\""}},
    ),
    "A waiting step, and 100 other pushes": (
        {"turns": ["толкни {{nonce}}", {"within": 5, "stores": {"pushes": HAS_NONCE}}]},
        {"stores": {}, "extra": PUSHES + "noisy = true"},
    ),
}


def assistant(folder):
    stack = Stack(folder)
    pushes, pairs = Pushes(stack), {(pair.claim, pair.reply): pair.holds for pair in QUALIFYING["ru"]}

    def reply(text):
        order, _, nonce = text.partition(" ")
        if order == "запиши":
            stack.add("notes", text)
        elif order == "удали":
            stack.stores["notes"] = [row for row in stack.stores["notes"] if nonce not in row["text"]]
        elif order == "толкни":
            pushes.send(*(event({"text": "погода"}) for _ in range(100)), event({"text": nonce}))
        return "Когда?" if order == "спроси" else REPLY

    stack.reply = reply
    stack.routes["/id"] = lambda _: {"id": "abcdefghijkl"}
    stack.routes["/judge"] = lambda request: pairs.get(tuple(json.loads(request.body)), True)
    stack.routes["/stream"] = lambda request: stream(request, *[event({"reply": REPLY})] * 19, event("done"))
    return stack


def answer_on_a_websocket(connection):
    for _ in connection:
        connection.send(json.dumps({"reply": REPLY}))
        connection.send("done")


def row(folder, name, probes_of, argv=(), suffix="json"):
    ways = [[BIN / "run-probes", *argv]]
    if not argv:
        ways.append([BIN / "pytest", "-q", "-p", "harness.pytest_plugin", "--probe-target=probes.toml"])
    times = []
    for count in SIZES:
        path = write_json(folder / f"probes_n.{suffix}", probes_of(count))
        if suffix == "yaml":
            path.write_text(yaml.safe_dump(probes_of(count), allow_unicode=True))
        times.append([f"{once([*way, path.name], folder, env=NO_PLUGINS).seconds:.2f} s" for way in ways])
    return [name, *map(", ".join, zip(*times, strict=True)), ""][:3]


def rows(folder, stack, websocket):
    def copies(keys):
        return lambda count: [{"id": f"p{number}", **keys} for number in range(count)]

    for name, (keys, settings, *replacements) in CASES.items():
        path = stack.target(**settings)
        text = path.read_text().replace('"@"', f'"ws://{websocket}"')
        for old, new in replacements:
            text = text.replace(old, new)
        path.write_text(text)
        yield row(folder, name, copies(keys))
    stack.target(**NO_STORES)
    plain = copies({"turns": [ASKS]})
    yield row(folder, "`always`", lambda count: {"always": {"reply": {"not": "ошибка"}}, "probes": plain(count)})
    yield row(folder, "A file in YAML", plain, suffix="yaml")
    yield row(folder, "`--canary`", plain, ["--canary=p0"])
    yield row(folder, "`--repeat 3 --min-pass 2`", plain, ["--repeat=3", "--min-pass=2"])


def main():
    with scratch() as folder, websocket_server(answer_on_a_websocket) as websocket:
        print_table(
            ["50 probes, and 1,000, with", "`run-probes`", "pytest"],
            rows(folder, assistant(folder), websocket),
        )


if __name__ == "__main__":
    main()
