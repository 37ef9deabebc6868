"""Check messages against the published AsyncAPI document, and nothing else."""

import json
import re

from jsonschema import Draft7Validator

from .paths import ROOT

PUBLISHED = ROOT / "docs" / "asyncapi.json"


class Contract:
    def __init__(self):
        self.document = document = json.loads(PUBLISHED.read_text())
        for schema in document["components"]["schemas"].values():
            schema["additionalProperties"] = False  # subscribers must allow more; the agent must send no more
            for field in schema["properties"].values():
                if field.get("format") == "date-time":
                    field["pattern"] = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$"
        self._channels = {}
        for name, channel in document["channels"].items():
            (message,) = channel["messages"].values()
            validator = Draft7Validator(message["payload"] | {"components": document["components"]})
            self._channels[name] = re.compile(re.sub(r"{(\w+)}", self._level, channel["address"])), validator

    def _level(self, match):
        return "(" + "|".join(self.document["components"]["parameters"][match[1]].get("enum", ["[^/]+"])) + ")"

    def check(self, topic, raw):
        """Returns the one channel that the topic belongs to."""
        (name,) = [name for name, (address, _) in self._channels.items() if address.fullmatch(topic)]
        self._channels[name][1].validate(json.loads(raw))
        return name
