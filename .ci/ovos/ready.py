"""ready.py URL: succeeds once the skills have loaded."""

import json
import sys

import websocket

bus = websocket.create_connection(sys.argv[1], timeout=2, http_no_proxy=["127.0.0.1"])
bus.send(json.dumps({"type": "mycroft.skills.is_ready", "data": {}, "context": {}}))
while (event := json.loads(bus.recv()))["type"] != "mycroft.skills.is_ready.response":
    pass
bus.close()
sys.exit(not event["data"]["status"])
