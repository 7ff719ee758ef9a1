"""The throwaway OpenVoiceOS, seen without the harness."""

import json
import os
import time

from websockets.sync.client import connect


class Bus:
    def __init__(self, url):
        self._url = url
        self._session = {"session_id": os.urandom(8).hex(), "lang": "ru-RU"}

    def say(self, text):
        """What it answered, and whether that is a question."""

        def is_last(event):
            return event["type"] == "ovos.utterance.handled" or event["data"].get("expect_response")

        events = self._send("recognizer_loop:utterance", {"utterances": [text], "lang": "ru-RU"}, is_last)
        self._session = events[-1]["context"]["session"]
        asks = events[-1]["type"] == "speak"
        # The skill takes an answer only once it has finished asking, and does not always say when that is.
        time.sleep(1 if asks else 0)
        return " ".join(event["data"]["utterance"] for event in events if event["type"] == "speak"), asks

    def alerts(self):
        found = []
        for disposition in ("pending", "active", "missed"):
            kind = "ovos.alerts.get_alerts"
            *_, answer = self._send(kind, {"disposition": disposition}, lambda e: e["type"].endswith("alerts.response"))
            found += map(json.loads, answer["data"].values())
        return found

    def clear(self):
        for alert in self.alerts():
            self._send(
                "ovos.alerts.cancel_alarm", {"alarmIndex": alert["context"]["ident"]}, lambda e: e["type"] == "speak"
            )

    def _send(self, kind, data, is_last):
        events = []
        with connect(self._url, proxy=None, max_queue=None) as socket:
            socket.send(json.dumps({"type": kind, "data": data, "context": {"session": self._session}}))
            while not (events and is_last(events[-1])):
                event = json.loads(socket.recv(timeout=60))
                if event["context"].get("session", {}).get("session_id") == self._session["session_id"]:
                    events.append(event)
        return events
