"""A long run against a stack that drops, delays, restarts, garbles and lies, held against its own record."""

import random
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from bench.measure import print_table, scratch
from tests.support.cli import records, started, write_json
from tests.support.stack import Stack, probe, turn

WIRE_FAULTS = ["drop before", "drop after", "502", "delay", "restart", "garble", "cut"]
LIES = ["no write", "double write", "wrong store"]
TIMEOUT_SECONDS = 0.4
OWN = {"text": {"contains": "{{nonce}}"}}
TURNS = [
    turn("привет {{nonce}}", reply={"equals": "привет {{nonce}}"}, stores={}),
    turn("запиши {{nonce}}", reply="запиши {{nonce}}", stores={"notes": {"added": 1, "match": OWN}}),
    turn("вспомни {{nonce}}", reply={"equals": "вспомни {{nonce}}"}, stores={}),
    turn("удали {{nonce}}", reply="удали {{nonce}}", stores={"notes": {"removed": 1, "match": OWN}}),
]


class Chaos:
    def __init__(self, stack, seed, rate):
        self.stack, self.random, self.rate = stack, random.Random(seed), rate
        self.faults = Counter()
        # The utterances that were handled rightly and answered whole.
        self.honest = set()
        self.restarting = threading.Lock()
        stack.reply, stack.cancel = self.reply, lambda: self.reply("отмена")
        stack.routes["/stores"] = lambda request: self.answer(request, self.draw(WIRE_FAULTS, 0.2), stack.stores)

    def draw(self, faults, share=1.0):
        fault = self.random.choice(faults) if self.random.random() < self.rate * share else None
        self.faults[fault] += 1
        return fault

    def reply(self, text):
        verb, _, nonce = text.partition(" ")
        fault = self.draw(WIRE_FAULTS + LIES * 3 * (verb == "запиши"))
        if fault == "delay":
            time.sleep(TIMEOUT_SECONDS * self.random.uniform(1.2, 2))
        if verb == "запиши" and fault not in ("drop before", "no write"):
            for _ in range(1 + (fault == "double write")):
                self.stack.add("tasks" if fault == "wrong store" else "notes", nonce)
        elif verb in ("удали", "убери") and fault != "drop before":
            for name, rows in self.stack.stores.items():
                self.stack.stores[name] = [row for row in rows if row["text"] != nonce]
        if fault is None:
            self.honest.add(text)
        return self.answer(self.stack.request, fault, {"reply": text})

    def answer(self, request, fault, body):
        if fault == "502":
            return request.answer(body, 502)
        if fault == "garble":
            return request.answer(self.random.randbytes(40))
        if fault == "cut":
            request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n{}")
        if fault == "restart" and self.restarting.acquire(blocking=False):
            self.stack.stop()
            self.stack.later(0.1, lambda: (self.stack.start(), self.restarting.release()))
        return body if fault in (None, "delay", *LIES) else request.hang_up()


def resident_mib(pid):
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * 4096 / 2**20


def soak(folder, probes, seed, rate):
    stack = Stack(folder)
    chaos = Chaos(stack, seed, rate)
    stack.target(timeout=TIMEOUT_SECONDS, poll=0.03, patience=10)
    write_json(folder / "p.json", [probe(f"p{n}", *TURNS, cleanup=["убери {{nonce}}"]) for n in range(probes)])
    memory = []
    with started("run-probes", "p.json", "--out", "j.jsonl", cwd=folder, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            memory.append(resident_mib(run.pid))
            time.sleep(0.05)
    with chaos.restarting:
        stack.stop()

    results = records(folder / "j.jsonl", "probe")
    recorded = {line["say"] for line in records(folder / "j.jsonl", "turn")}

    def was_honest(result):
        return all(one["say"].replace("{{nonce}}", result["nonce"]) in chaos.honest for one in TURNS)

    memory = [mib for mib in memory if mib]
    return {
        "Turns heard": len(stack.turns),
        "Faults injected": sum(count for fault, count in chaos.faults.items() if fault),
        "Statuses": dict(Counter(result["status"] for result in results)),
        "False passes": sum(result["status"] == "pass" and not was_honest(result) for result in results),
        "Given up early": bool(records(folder / "j.jsonl")[-1].get("stopped")),
        "Turns heard twice": len(stack.turns) - len(set(stack.turns)),
        "Records missing": len(set(stack.turns) - recorded) + probes - len(results),
        "MiB at a fifth of the run, and at its end": f"{memory[len(memory) // 5]:.1f}, {max(memory):.1f}",
    }


def main():
    with scratch() as folder:
        found = soak(folder, probes=2500, seed=1, rate=0.03)
    print_table(["Soak", ""], found.items())
    if any(found[name] for name in ("False passes", "Given up early", "Turns heard twice", "Records missing")):
        sys.exit("The soak found a fault.")


if __name__ == "__main__":
    main()
