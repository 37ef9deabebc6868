"""The `rackcast-export` command."""

from collections.abc import Sequence

from ..agent.command_line import dispatch

COMMANDS = {
    "import": "Turn a building system's export into a history file.",
    "cases": "Turn CFD results into one file of steady cases.",
    "analyse": "Show how each aisle lags the supply, and what it moves with.",
    "convert": "Turn a trained model into a bundle.",
    "train": "Train every model that the history files support.",
    "evaluate": "Score bundles against their baselines.",
    "report": "Write an HTML report on an incident or a period.",
}
NEEDS = 'It needs `pip install ".[export]"`, and the system\'s OpenMP library (libgomp1).'


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch("rackcast-export", f"{__package__}.commands", COMMANDS, argv, NEEDS)
