"""An assistant that writes late, is lived with and has planted bugs. The verdicts are held against its own record."""

import itertools
import json
import random
import sys
import threading
from collections import Counter
from time import monotonic

from bench.measure import print_table, scratch
from tests.support.stack import REMOVE, Stack, probe, turn

SETTLE_SECONDS = 0.03
OWN = {"text": {"contains": "{{nonce}}"}}
ADDS, REMOVES = ({"notes": {kind: 1, "match": OWN}} for kind in ("added", "removed"))
# Each kind of probe: its turns, and the bugs that can be planted in it.
KINDS = {
    "save": ([("запиши", ADDS), ("вопрос", {})], ["no write", "twin", "write on a question"]),
    "ask": ([("вопрос", {})], ["write on a question"]),
    "consent": ([("предложи", {}), ("да", ADDS)], ["no write", "twin", "write before consent"]),
    "delete": ([("запиши", ADDS), ("удали", REMOVES)], ["no write", "twin", "wrong row"]),
}
STORES = {
    "notes": "",
    "facts": "background = \"after.source == 'poller'\"",
    "reminders": "background = \"before.status == 'pending' && after.status == 'fired'\"",
}


class Household:
    """Each write is made when the stores are first read after its time, so a busy machine cannot make it later."""

    def __init__(self, stack, seed, bugs):
        self.stack, self.random, self.bugs = stack, random.Random(seed), bugs
        self.lost = Counter()
        self.background = Counter()
        self._due, self._order, self._lock = [], itertools.count(), threading.Lock()
        stack.stores = {name: [] for name in STORES}
        stack.reply = self.reply
        stack.routes |= {"/stores": self.read, "/remove": self.remove}
        self.restock()

    def restock(self):
        """Between runs the owner tidies up, and writes new notes."""
        self._due.clear()
        self.stack.stores = {name: [] for name in STORES}
        for number in range(5):
            self.stack.add("notes", f"запись к врачу {number}", owner=True)
        for number in range(30):
            self.stack.add("reminders", f"оплатить счёт {number}", status="pending")

    def later(self, action, *args):
        with self._lock:
            self._due.append(
                (monotonic() + self.random.uniform(0, 0.8 * SETTLE_SECONDS), next(self._order), action, args)
            )

    def read(self, _):
        with self._lock:
            now = monotonic()
            for _, _, action, args in sorted(one for one in self._due if one[0] <= now):
                action(*args)
            self._due = [one for one in self._due if one[0] > now]
            pending = [row for row in self.stack.stores["reminders"] if row["status"] == "pending"]
            if self.random.random() < 0.02:
                self.stack.add("facts", "нагрузка сервера", source="poller")
                self.background["poller"] += 1
            if pending and self.random.random() < 0.01:
                pending[0]["status"] = "fired"
                self.background["fired"] += 1
            return self.stack.stores

    def reply(self, text):
        verb, name, nonce = text.split()
        bug = self.bugs.get(name)
        if verb in ("запиши", "да") and bug != "no write":
            for _ in range(1 + (bug == "twin")):
                self.later(self.stack.add, "notes", f"краска {nonce}ом")
        elif (verb, bug) in (("вопрос", "write on a question"), ("предложи", "write before consent")):
            store = "notes" if verb == "предложи" else self.random.choice(["notes", "facts"])
            self.later(self.stack.add, store, self.random.choice([nonce, "что-то своё"]))
        elif verb in ("удали", "убери"):
            is_planted = (verb, bug) == ("удали", "wrong row")
            self.later(self.delete, "нет такой" if is_planted else nonce, "planted" if is_planted else "harness")
        return "готово"

    def delete(self, nonce, blame):
        """Asked for a note that it does not have, it takes one of the owner's."""
        notes = self.stack.stores["notes"]
        row = next((row for row in notes if nonce in row["text"]), None) or next(r for r in notes if r.get("owner"))
        self.drop(row["id"], blame)

    def remove(self, request):
        self.later(self.drop, json.loads(request.body)["id"], "harness")
        return {}

    def drop(self, key, blame):
        for name, rows in self.stack.stores.items():
            self.lost[blame] += any(row["id"] == key and row.get("owner", False) for row in rows)
            self.stack.stores[name] = [row for row in rows if row["id"] != key]


def planned(count, seed):
    """The probes, and the bug that is planted in each of a quarter of them."""
    chance, probes, bugs = random.Random(seed), [], {}
    for name in (f"p{number}" for number in range(count)):
        turns, possible = KINDS[chance.choice(list(KINDS))]
        said = (turn(f"{verb} {name} {{{{nonce}}}}", reply="готово", stores=stores) for verb, stores in turns)
        probes.append(probe(name, *said, cleanup=[f"убери {name} {{{{nonce}}}}"]))
        if chance.random() < 0.25:
            bugs[name] = chance.choice(possible)
    return probes, bugs


def simulate(folder, count, seed):
    probes, bugs = planned(count, seed)
    stack = Stack(folder)
    household = Household(stack, seed, bugs)
    statuses = {}
    # Harm stops a run, so the rest goes into the next. Every other run has `remove`.
    for has_remove in itertools.cycle([False, True]):
        if not (left := [one for one in probes if one["id"] not in statuses]):
            break
        stores = {name: f"{lines}\n{REMOVE * has_remove}" for name, lines in STORES.items()}
        stack.target(stores=stores, settle=SETTLE_SECONDS, poll=2 * SETTLE_SECONDS)
        household.restock()
        result = stack.run(left[:200])
        assert result.probes, result.stderr
        statuses |= {name: verdict["status"] for name, verdict in result.probes.items()}
    stack.stop()
    return {
        "Probes": len(statuses),
        "Planted bugs": dict(Counter(bugs.values())),
        "Changes by the poller and by the owner's reminders": dict(household.background),
        "False passes": sum(statuses[name] == "pass" for name in bugs),
        "Healthy probes that did not pass": sum(
            status != "pass" for name, status in statuses.items() if name not in bugs
        ),
        "Owner's rows lost to a planted bug": household.lost["planted"],
        "Owner's rows lost to a cleanup": household.lost["harness"],
    }


FAULTS = ("False passes", "Healthy probes that did not pass", "Owner's rows lost to a cleanup")


def main():
    with scratch() as folder:
        found = simulate(folder, count=2000, seed=1)
    print_table(["Simulation", ""], found.items())
    if any(found[name] for name in FAULTS):
        sys.exit("The simulation found a fault.")


if __name__ == "__main__":
    main()
