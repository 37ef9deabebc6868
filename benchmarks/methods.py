"""Train every method beside ours on the same data and split, and rebuild the tables of docs/methods.md.

    python benchmarks/methods.py --work DIR [--cfd-room DIR] [--measured DIR] [--only TASK] [--write]

The simulated comparisons need no data. Bundles are kept in --work, so delete one to train it again.
"""

import argparse
import os
import re
from pathlib import Path

os.environ.update(ORT_DISABLE_TELEMETRY="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

from methods_contests import Contest, contests
from methods_tables import table_of

DOCS = Path(__file__).resolve().parents[1] / "docs" / "methods.md"


def written(text: str, contest: Contest, table: str) -> str:
    marked = re.compile(f"(<!-- {contest.name} -->\n).*?(<!-- end -->)", re.DOTALL)
    return marked.sub(lambda found: f"{found[1]}{table}\n{found[2]}", text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True, help="for the data and the bundles")
    parser.add_argument("--cfd-room", type=Path, help="a folder with site.toml, stops/NN.csv and fields.npz")
    parser.add_argument("--measured", type=Path, help="a folder with site.toml and a measured history.csv")
    parser.add_argument("--only", action="append", help="a task, such as aisle, or one table, such as aisle-measured")
    parser.add_argument("--epochs", help="cut the published networks short")
    parser.add_argument("--write", action="store_true", help=f"put the tables into {DOCS.name}")
    args = parser.parse_args()
    for contest in contests(args.work, args.cfd_room, args.measured, args.only):
        for method in contest.methods:
            contest.train(method, ["--epochs", args.epochs] if args.epochs else [])
        table = table_of(contest)
        print(f"\n{contest.name}\n\n{table}", flush=True)
        if args.write:
            DOCS.write_text(written(DOCS.read_text(encoding="utf-8"), contest, table), encoding="utf-8")


if __name__ == "__main__":
    main()
