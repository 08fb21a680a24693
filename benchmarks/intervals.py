"""How often "no loss" is claimed, wrongly and rightly, in samples of the groups of real runs.

    python benchmarks/intervals.py OUTPUT

Each run's groups serve as a population. To count wrong claims, they are reweighted until the
population's loss is exactly 0.03. Runs that lose under 0.005 count right claims, as they are.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from keysieve import Result
from keysieve.runs.intervals import paired_interval
from keysieve.runs.results import find_runs

SIZES = (5, 8, 11, 20, 30, 40, 50)


def population(result: Result) -> list[np.ndarray]:
    """For each group, (N, 2) scores of the run and of all points."""
    groups = defaultdict(list)
    for row in result.items():
        groups[row["group"]].append((row[result.primary], row[f"{result.primary}_of_all"]))
    return [np.array(scores) for scores in groups.values()]


def with_loss(groups: list[np.ndarray], loss: float) -> np.ndarray:
    """The chances of the groups that are nearest to equal and give this loss over their items."""
    totals, sizes = np.transpose([((g[:, 1] - g[:, 0]).sum(), len(g)) for g in groups])
    excess = (totals - loss * sizes) / sizes.mean()
    return softmax(brentq(lambda tilt: softmax(tilt * excess) @ excess, -500, 500) * excess)


def cleared(groups: list[np.ndarray], size: int, chances=None, samples: int = 1000) -> float:
    """The share of samples of `size` groups whose interval rules out a loss of 0.02."""
    count = 0
    for drawn in np.random.default_rng(size).choice(len(groups), (samples, size), p=chances):
        sample = [groups[number] for number in drawn]
        labels = np.repeat(np.arange(size), [*map(len, sample)])
        count += paired_interval(*np.concatenate(sample).T, labels).low > -0.02
    return count / samples


def main(output: str) -> None:
    wrong, right = [], []
    for result in map(Result.load, find_runs([Path(output)])):
        groups, loss = population(result), -result.metrics[f"{result.primary}_vs_all"]
        if 0.004 < loss < 0.12:
            wrong.append([cleared(groups, size, with_loss(groups, 0.03)) for size in SIZES])
        if loss < 0.005:
            right.append([cleared(groups, size, samples=200) for size in (*SIZES, 100)])
    print("groups", *SIZES, 100)
    print(f"loss 0.03, worst of {len(wrong)} runs", *np.max(wrong, axis=0).round(3))
    print(f"no loss, mean of {len(right)} runs", *np.mean(right, axis=0).round(2))


if __name__ == "__main__":
    main(*sys.argv[1:])
