"""Scores of the runs in a folder on the tuning half and the held-out half, as means over seeds.

    python benchmarks/halves.py OUTPUT [METRIC ...]

Default options were chosen on synthetic data and on the groups in `TUNING`. The exception is
`useful`, which was tuned on all landmarks.
"""

import sys
from pathlib import Path
from statistics import fmean

from keysieve import Result
from keysieve.report.benchmarks import split
from keysieve.runs.intervals import paired_interval
from keysieve.runs.results import find_runs

TUNING = {
    "all_souls", "ashmolean", "balliol", "bodleian", "christ_church", "cornmarket",
    "boat", "leuven",
}  # fmt: skip


def summary(rows: list[dict], metric: str, controls: list[str]) -> str:
    """The mean, then each control's mean and the paired difference from it."""
    parts = [f"{fmean(row[metric] for row in rows):.3f}"]
    for control in controls:
        theirs = f"{metric}_of_{control}"
        sides = ([row[column] for row in rows] for column in (metric, theirs, "group"))
        mean, low, high = paired_interval(*sides)
        ends = "" if low is None else f" [{low:+.3f}, {high:+.3f}]"
        parts.append(f"{control} {fmean(row[theirs] for row in rows):.3f} {mean:+.3f}{ends}")
    return "; ".join(parts)


def main(output: str, *metrics: str) -> None:
    for benchmark in split(Result.load(folder) for folder in find_runs([Path(output)])):
        print(benchmark.caption)
        for entry in benchmark.entries:
            print(f"  {benchmark.label(entry)} ({len(entry.runs)} seeds)")
            for metric in metrics or [benchmark.primary]:
                rows = [row for row in entry.items if metric in row]
                tuning = [row for row in rows if row["group"] in TUNING]
                held_out = [row for row in rows if row["group"] not in TUNING]
                for name, part in (("whole", rows), ("tuning", tuning), ("held out", held_out)):
                    if part:
                        print(f"    {metric}, {name}: {summary(part, metric, entry.controls)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
