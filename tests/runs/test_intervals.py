"""Intervals, against hand-worked cases, SciPy, and samples of real runs."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from keysieve.runs.intervals import paired_interval
from runs import run

RESAMPLING = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/intervals.py"))


def interval(differences, groups, control=0.0, **more):
    control = np.full(len(groups), control)
    return paired_interval(control + differences, control, groups, **more)


def test_equal_groups_that_vary_give_students_interval_on_their_means():
    values = np.random.default_rng(0).normal(0, 1, (7, 1)) + np.linspace(-0.1, 0.1, 4)
    found = interval(values.ravel(), np.repeat(list("abcdefg"), 4))
    expected = stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("size", "failure"), [(1, 0.5), (2, 0.25), (6, 0.25)])
@pytest.mark.parametrize("count", [5, 20, 300])
def test_ties_give_wilsons_bound_for_a_failure_that_was_not_seen(count, size, failure):
    found = interval(0, np.repeat(np.arange(count), size), control=0.8)
    rate = stats.binomtest(0, count).proportion_ci(method="wilson").high
    assert (found.low, found.high) == pytest.approx(np.array([-1, 1]) * 0.8 * failure * rate, 1e-3)


@pytest.mark.parametrize(
    ("difference", "control"), [(0, 0), (0, 1), (0.5, 0.5), (-1, 1), (1e-4, 0)]
)
def test_only_the_same_points_give_no_width(difference, control):
    found = interval(difference, list("abcde"), control)
    assert found.high - found.low > 1e-5
    assert interval(0, list("abcde"), control, same_points=True) == (0, 0, 0)


def test_verdicts():
    groups, lead = list("abcde"), np.array([0.1, 0.11, 0.09, 0.1, 0.1])
    assert interval(lead, groups, 0.8).verdict() == "better"
    assert interval(-lead, groups, 0.8).verdict() == "worse"
    assert interval(0, groups, 0.8).verdict() == "not distinguishable"
    assert interval(lead, list("abcdd")).verdict() == "too few groups"


def test_exchanging_the_sides_mirrors_the_interval():
    rng = np.random.default_rng(0)
    for _ in range(200):
        own, groups = rng.random(30), rng.integers(0, 20, 30)
        control = np.where(rng.random(30) < rng.random(), own, rng.random(30))
        forth, back = paired_interval(own, control, groups), paired_interval(control, own, groups)
        assert (forth.low, forth.high) == pytest.approx((-back.high, -back.low))
        assert forth.low < forth.mean < forth.high


@pytest.mark.parametrize(
    "sizes", [[5] * 5, [5] * 11, [2, 3, 5, 8, 30], [1, 1, 2, 4, 9, 20, 40, 78]]
)
@pytest.mark.parametrize("correlation", [0, 0.5, 0.95])
def test_intervals_cover_normal_differences(sizes, correlation):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    covered = []
    for _ in range(1000):
        shared = rng.normal(0, correlation**0.5, len(sizes))[groups]
        found = interval(
            0.1 * (shared + rng.normal(0, (1 - correlation) ** 0.5, len(groups))), groups
        )
        covered.append(found.low <= 0 <= found.high)
    assert np.mean(covered) >= 0.935


def test_real_losses_are_seldom_cleared_and_real_ties_are(real_data, tmp_path):
    data = "dataset=folder", f"dataset.root={real_data / 'stockholm'}", "max_size=400"

    def population(*overrides):
        result = run(tmp_path, *data, "controls=[all]", *overrides)
        return RESAMPLING["population"](result)

    for overrides in (["selector=strongest", "budget=0.5"], ["selector=random", "budget=0.5"]):
        buildings = population(*overrides)
        queries = [group[row : row + 1] for group in buildings for row in range(len(group))]
        for groups in (buildings, queries):
            chances = RESAMPLING["with_loss"](groups, 0.03)
            for size in RESAMPLING["SIZES"]:
                assert RESAMPLING["cleared"](groups, size, chances, 500) <= 0.05, size
    assert RESAMPLING["cleared"](population("selector=strongest", "budget=0.98"), 50) > 0.7
