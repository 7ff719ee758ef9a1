"""The throwaway Home Assistant, seen without the harness, and a run of the shipped probes on it."""

import threading
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

import httpx

from tests.support.cli import ROOT, command

SHIPPED = ROOT / "probes" / "home-assistant"
TARGET = ROOT / "probes" / "targets" / "home-assistant.toml"


class Home(httpx.Client):
    def __init__(self, url, token):
        super().__init__(base_url=f"{url}/api", headers={"Authorization": f"Bearer {token}"}, trust_env=False)
        self.token = token

    def service(self, name, /, **data):
        return self.post(f"/services/{name}", json=data).raise_for_status().json()

    def state(self, entity):
        return self.get(f"/states/{entity}").raise_for_status().json()["state"]

    def contents(self):
        return {
            "shopping": self.get("/shopping_list").raise_for_status().json(),
            "todo": self.service("todo/get_items?return_response", entity_id="todo.spisok_del")["service_response"],
            "devices": [self.state("input_boolean.kettle"), self.state("light.lamp")],
        }

    @contextmanager
    def lived_in(self):
        """A sensor ticks, a person moves and a hall light blinks."""
        over = threading.Event()

        def live():
            for tick in count():
                states = {
                    "sensor.power": tick,
                    "person.owner": f"place-{tick}",
                    "light.hall": "on" if tick % 2 else "off",
                }
                for entity, state in states.items():
                    self.post(f"/states/{entity}", json={"state": str(state)}).raise_for_status()
                if over.wait(0.07):
                    return

        thread = threading.Thread(target=live)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()


def run(home, folder, *args, probes=SHIPPED / "probes_home.json", target="home-assistant", env=None):
    journal = folder / "run.jsonl"
    before = home.contents()
    done = command("run-probes", probes, "--target", target, "--out", journal, *args, cwd=folder, env=env, timeout=300)
    return SimpleNamespace(
        code=done.returncode, output=done.stdout + done.stderr, journal=journal, before=before, after=home.contents()
    )
