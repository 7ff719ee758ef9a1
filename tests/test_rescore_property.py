"""Whatever a stack does, `rescore` with the unchanged probes gives the run's own verdicts."""

import random

import msgspec

from harness.journal.reading import decode
from harness.journal.records import EndRecord, ProbeRecord
from harness.journal.writing import encode
from harness.judge.rescore import rescore
from harness.probe.definition import Probe
from harness.runner.plan import entry, header
from harness.runner.runner import open_run
from harness.target import stack as client
from harness.target.loading import load_target
from tests.support.stack import REMOVE

OWN = {"text": {"contains": "{{nonce}}"}}
STORES = [{}, {"notes": 1}, {"notes": -1}, {"notes": "any"}, {"notes": {"match": OWN}}, {"notes": {"changed": 1}}]
ACTS = [
    *[""] * 8,
    *["write", "late"] * 3,
    "twin",
    "owner adds",
    "drop last",
    "drop first",
    "fire",
    "ask",
    "502",
    "echo",
]
TURN = {
    "stores": [*STORES, {}, {}, {}],
    "reply": ["хорошо", {"not": "день"}, {"not": "hunter2xyz"}],
    "capture": [{"n": {"regex": "хор(.)"}}],
}
PROBE = {"stores": STORES, "cleanup": [["удали {{nonce}}"], [{"say": "убери", "stores": {}}]]}


def drawn_probe(chance, name):
    def some(keys, share):
        return {key: chance.choice(values) for key, values in keys.items() if chance.random() < share}

    turns = [{"say": "скажи {{nonce}} {{now:%S}}"} | some(TURN, 0.6) for _ in range(chance.randint(1, 3))]
    return msgspec.convert({"id": name, "turns": turns} | some(PROBE, 0.25), Probe)


def misbehave(stack, acts):
    late = []

    def reply(text="отмена"):
        act, notes = acts.pop(0) if acts else "", stack.stores["notes"]
        while late:
            stack.add("notes", late.pop())
        for _ in range({"write": 1, "twin": 2, "owner adds": 1}.get(act, 0)):
            stack.add("notes", "к врачу" if act == "owner adds" else text)
        late.extend([text] * (act == "late"))
        if notes and act in ("drop last", "drop first"):
            notes.pop(-1 if act == "drop last" else 0)
        if notes and act == "fire":
            notes[0]["fired"] = True
        if act == "502":
            return stack.request.answer({}, 502)
        return {"ask": "Хорошо. В какой день?", "echo": "хорошо hunter2xyz"}.get(act, "хорошо")

    stack.reply = stack.cancel = reply


def journal_of(stack, chance, probes):
    lines = []
    stack.stores["notes"] = []
    stack.add("notes", "хозяйская")
    misbehave(stack, chance.choices(ACTS, k=30))
    store = f'background = "after.fired"\n{chance.choice(["", REMOVE])}'
    path = stack.target(stores={"notes": store}, poll=0.005, patience=0, link='headers = { X-Token = "hunter2xyz" }')
    with client.Stack(load_target(path)) as target:
        run = header(target, [entry(probe, "p.json") for probe in probes.values()])
        # The judge takes this from the header. Late rows then revise verdicts, and no wait is longer.
        run.poll = 60
        with open_run(target, run, [lambda record: lines.append(encode(record))]) as runner:
            runner.run_all(probes.values())
    return lines


def verdicts(records):
    return [record for record in records if isinstance(record, ProbeRecord | EndRecord)]


def test_rescore_gives_the_run_s_own_verdicts(stack):
    causes = set()
    for seed in range(200):
        chance = random.Random(seed)
        probes = {name: drawn_probe(chance, name) for name in "abcd"}
        lines = journal_of(stack, chance, probes)
        own = verdicts(map(decode, lines))
        run = decode(lines[0])
        recorded = {entry.id: entry for entry in run.probes}
        assert verdicts(rescore(run, map(decode, lines[1:]), probes, recorded)) == own, seed
        causes |= {verdict.cause for verdict in own[:-1]}
    assert causes == {"", "check", "call", "harm", "late row", "leak", "stopped"}
