"""Paired confidence intervals for items that come in correlated groups."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

MIN_GROUPS = 5


class Interval(NamedTuple):
    """A mean difference and its 95% interval, whose ends are None with too few groups."""

    mean: float
    low: float | None
    high: float | None

    @property
    def verdict(self) -> str:
        """Whether the difference is shown to be above or below zero."""
        if self.low is None or self.high is None:
            return "too few groups"
        return "better" if self.low > 0 else "worse" if self.high < 0 else "not distinguishable"


def paired_interval(differences: ArrayLike, groups: Sequence[str]) -> Interval:
    """The mean of per-item differences, with a cluster-robust t interval over their groups.

    Uses the bias-reduced variance (CR2) and the degrees of freedom of Bell and McCaffrey. With
    groups of one size, that is Student's interval on the group means.
    """
    from scipy.special import stdtrit

    values = np.asarray(differences, np.float64)
    mean = float(values.mean())
    _, labels, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < MIN_GROUPS:
        return Interval(mean, None, None)
    shares = sizes / len(values)
    residuals = np.bincount(labels, values - mean) / len(values)
    variance = np.sum(residuals**2 / (1 - shares))
    half_width = float(stdtrit(_degrees_of_freedom(shares), 0.975) * np.sqrt(variance))
    return Interval(mean, mean - half_width, mean + half_width)


def _degrees_of_freedom(shares: ArrayLike) -> float:
    """Satterthwaite's, taking the items of a group as fully correlated: the cautious case."""
    share = np.asarray(shares)
    # The variance estimate is a quadratic form in the group means. Its matrix is diagonal plus
    # rank two, so both traces follow from sums and no groups-by-groups matrix is needed.
    weight, total = share**2 / (1 - share), np.sum(share**2)
    half = total / 2 - share
    trace = np.sum(weight * (1 + 2 * half))
    trace_of_square = (
        np.sum(weight**2 * (1 + 4 * half))
        + 2 * weight.sum() * np.sum(weight * half**2)
        + 2 * np.sum(weight * half) ** 2
    )
    return float(trace**2 / trace_of_square)
