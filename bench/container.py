"""200 probes against a container, beside two `docker exec` calls for each probe. Needs root and dockerd."""

from bench.measure import BIN, alternate, once, print_table, scratch
from tests.support.cli import write_json
from tests.support.engine import SANDBOX_PORT, SANDBOX_SOCKET, private_engine, why_no_engine

PROBES = 200
COUNTED = "".join(
    f'[stores.{name}]\nlink = "ipc"\njson = {{ method = "counts" }}\ncount = "body.{name}"\n'
    for name in ("notes", "reminders", "tasks", "shopping", "acts")
)


def main():
    if reason := why_no_engine():
        print(f"Not measured: {reason}.\n")
        return
    with private_engine() as engine, engine.sandbox() as container, scratch() as folder:
        inside = f'container = "{container.name}"'
        (folder / "probes.toml").write_text(
            f'evidence = "scripted"\nsettle = 0\n[links.web]\nurl = "http://127.0.0.1:{SANDBOX_PORT}"\n{inside}\n'
            f'[links.ipc]\nsocket = "{SANDBOX_SOCKET}"\nframing = "lines"\n{inside}\n[chat]\nlink = "web"\n'
            f'path = "/api/chat"\njson = {{ text = "{{{{say}}}}" }}\nreply = "body.reply"\n{COUNTED}'
        )
        saves = {"say": "запиши заметку {{nonce}}", "reply": "{{nonce}}", "stores": {"notes": 1}}
        write_json(folder / "p.json", [{"id": f"p{n}", "turns": [saves]} for n in range(PROBES)])
        execs = f"for n in $(seq {2 * PROBES}); do docker exec {container.name} sleep 0 || exit; done"
        costs = alternate(
            {
                "`run-probes`, whole process": lambda: once([BIN / "run-probes", "p.json"], folder, env=engine.env),
                "Two `docker exec` calls a probe": lambda: once(["sh", "-c", execs], folder, env=engine.env),
            },
            rounds=3,
        )
    held, each = (cost.seconds for cost in costs.values())
    rows = [[name, f"{cost.seconds:.2f} s"] for name, cost in costs.items()]
    print_table([f"{PROBES} probes in a container", "Time"], [*rows, ["Ratio", f"{each / held:.0f}×"]])


if __name__ == "__main__":
    main()
