"""React once to each CRAC stop. Usage: python on_crac_stop.py HOST PORT"""

import json
import sys
from datetime import UTC, datetime

from paho.mqtt import subscribe

handled = {}  # topic -> `since`, which a repeat shares with its change


def on_event(_client, _data, message):
    event = json.loads(message.payload or "{}")  # empty when a unit leaves the site file
    is_new = event.get("state") in ("stopped", "not_cooling") and handled.get(message.topic) != event["since"]
    if is_new and datetime.fromisoformat(event["valid_until"]) > datetime.now(UTC):
        handled[message.topic] = event["since"]
        print(f"{message.topic}: {event['state']} since {event['since']}; shedding load", flush=True)


subscribe.callback(on_event, "rackcast/+/event/crac/+", qos=1, hostname=sys.argv[1], port=int(sys.argv[2]))
