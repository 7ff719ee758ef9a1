"""Whatever a stack does, `rescore` with the unchanged probes gives the run's own verdicts."""

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.journal.reading import decode
from harness.journal.records import EndRecord, ProbeRecord
from harness.journal.writing import encode
from harness.judge.rescore import rescore
from harness.probe.definition import Probe
from harness.runner.plan import entry, header
from harness.runner.runner import open_run
from harness.target import stack as client
from harness.target.loading import load_target
from tests.support.stack import REMOVE, Stack

OWN = {"text": {"contains": "{{nonce}}"}}
STORES = [{}, {"notes": 1}, {"notes": -1}, {"notes": "any"}, {"notes": {"match": OWN}}, {"notes": {"changed": 1}}]
ACTS = [
    "",
    "",
    "",
    "write",
    "write",
    "twin",
    "late",
    "late",
    "late",
    "owner adds",
    "drop last",
    "drop first",
    "fire",
    "ask",
    "502",
    "echo",
]
stores = st.sampled_from(STORES)
turns = st.fixed_dictionaries(
    {"say": st.sampled_from(["скажи {{nonce}}", "скажи {{now:%S}}"])},
    optional={
        "stores": stores,
        "reply": st.sampled_from(["хорошо", {"not": "день"}, {"not": "hunter2xyz"}]),
        "capture": st.just({"n": {"regex": "хор(.)"}}),
    },
)
probes = st.fixed_dictionaries(
    {"turns": st.lists(turns, min_size=1, max_size=3)},
    optional={"stores": stores, "cleanup": st.sampled_from([["удали {{nonce}}"], [{"say": "убери", "stores": {}}]])},
)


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


@settings(max_examples=120)
@given(
    st.lists(probes, min_size=1, max_size=4), st.lists(st.sampled_from(ACTS), min_size=8, max_size=25), st.booleans()
)
def test_rescore_gives_the_run_s_own_verdicts(tmp_path_factory, drawn, acts, has_remove):
    stack, lines = Stack(tmp_path_factory.getbasetemp()), []
    stack.add("notes", "хозяйская")
    misbehave(stack, list(acts))
    store = f'background = "after.fired"\n{REMOVE * has_remove}'
    path = stack.target(stores={"notes": store}, poll=0.01, patience=0, link='headers = { X-Token = "hunter2xyz" }')
    files = {f"p{n}": msgspec.convert(one | {"id": f"p{n}"}, Probe) for n, one in enumerate(drawn)}
    try:
        with client.Stack(load_target(path)) as target:
            run = header(target, [entry(probe, "p.json") for probe in files.values()])
            # The judge takes this from the header. Late rows then revise verdicts, and no wait is longer.
            run.poll = 60
            with open_run(target, run, [lambda record: lines.append(encode(record))]) as runner:
                runner.run_all(files.values())
    finally:
        stack.stop()

    def verdicts(records):
        return [record for record in records if isinstance(record, ProbeRecord | EndRecord)]

    assert verdicts(rescore(decode(lines[0]), map(decode, lines[1:]), files)) == verdicts(map(decode, lines))
