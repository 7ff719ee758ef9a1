"""The sandbox, with its options, where what a turn writes shows in the stores up to half a second after the reply."""

import random
import threading

from harness.sandbox import __main__ as sandbox
from harness.sandbox import server
from harness.sandbox.stores import COLUMNS

LAG_SECONDS = 0.5


class LaggingService(server.Service):
    def __init__(self, *args):
        super().__init__(*args)
        self._rng = random.Random(1)
        self._taken = self._shown = 0
        self._show(*self._snapshot())

    def chat(self, request):
        reply = super().chat(request)
        threading.Timer(self._rng.uniform(0, LAG_SECONDS), self._show, self._snapshot()).start()
        return reply

    def call(self, request):
        if request["method"] in COLUMNS:
            return self._pages[request["method"]]
        answer = super().call(request)
        if request["method"] == "delete":
            self._show(*self._snapshot())
        return answer

    def _snapshot(self):
        self._taken += 1
        return self._taken, {store: super(LaggingService, self).call({"method": store}) for store in COLUMNS}

    def _show(self, number, pages):
        if number > self._shown:
            self._shown, self._pages = number, pages


if __name__ == "__main__":
    server.Service = LaggingService
    sandbox.main()
