"""The stop model's error after 1, 3, 10 and 20 training files, each scored on the files after the twentieth.

usage: python benchmarks/stop_learning.py ROOM      (a folder as `rackcast-sim events` writes it)
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from rackcast.export.tables import table

COUNTS = (1, 3, 10, 20)
EXPORT = Path(sys.executable).with_name("rackcast-export")


def main(room: Path) -> None:
    config, files = ["--config", room / "site.toml"], sorted((room / "stops").glob("[0-9]*.csv"))
    lines = {}
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as models:
            train = [EXPORT, "train", *config, "--only", "stop", "--out", models, *files[:count]]
            if subprocess.run(train, stdout=subprocess.DEVNULL).returncode:
                print(f"after {count}: no model was shipped")
                continue
            evaluate = [EXPORT, "evaluate", *config, "--models", models, "--json", *files[max(COUNTS) :]]
            scores = json.loads(subprocess.run(evaluate, stdout=subprocess.PIPE, check=True).stdout)["stop"]
        for model, trained_on in (("physics", 0), ("stop", count)):
            first, later = (score for score in scores if score["model"] == model)
            figures = (first["rmse_c"], later["rmse_c"], first["worst_under_c"], first["band_coverage"])
            lines[trained_on] = (trained_on, *figures, first["answered"] or 0.0)
    header = ("files", "RMSE at the stop", "at 2 min", "worst under", "band coverage", "answered")
    print(table(header, lines.values()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
