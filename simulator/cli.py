"""The `rackcast-sim` command."""

from collections.abc import Sequence

from ..agent.command_line import dispatch

COMMANDS = {
    "demo": "Run a broker, a room and the daemon, stop a CRAC and watch the warning.",
    "serve": "Serve a simulated room over Modbus and SNMP on loopback.",
    "history": "Write simulated history.",
    "events": "Write a random room's cooling events, to score forecasts on.",
    "cases": "Write steady cases of a room, to learn supply advice from.",
}


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch("rackcast-sim", f"{__package__}.commands", COMMANDS, argv)
