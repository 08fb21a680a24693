"""Paired confidence intervals for items that come in correlated groups."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from keysieve.contracts.datasets import MIN_GROUPS

_Z = 1.96
# What a failure costs a group, as a share of the best score. These are the least round values at
# which resampled real runs keep their error rate: see benchmarks/intervals.py.
_GROUP_FAILURE = 0.25
_ITEM_FAILURE = 0.5


class Interval(NamedTuple):
    """A mean difference and its 95% interval, whose ends are None with too few groups."""

    mean: float
    low: float | None
    high: float | None

    def worst(self, sign: int = 1) -> float | None:
        """The least gain that it allows, which is negative for a loss."""
        if self.low is None or self.high is None:
            return None
        return min(sign * self.low, sign * self.high)

    def verdict(self, sign: int = 1) -> str:
        """Whether a gain or a loss is shown. `sign` is -1 for a metric where lower is better."""
        if self.low is None or self.high is None:
            return "too few groups"
        worst, best = sorted([sign * self.low, sign * self.high])
        return "better" if worst > 0 else "worse" if best < 0 else "not distinguishable"


def paired_interval(
    own: ArrayLike, control: ArrayLike, groups: Sequence[str], *, same_points: bool = False
) -> Interval:
    """The mean of `own` less `control`, with an interval over the items' groups.

    Each end is the farther of two: a cluster-robust t interval's, and a bound on the rare failures
    that a sample of this size may have missed. Only where both sides kept the `same_points` is
    there nothing to miss.
    """
    from scipy.special import stdtrit

    differences = np.subtract(own, control, dtype=np.float64)
    mean = float(differences.mean())
    _, labels, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < MIN_GROUPS:
        return Interval(mean, None, None)
    # The bias-reduced variance (CR2) and the degrees of freedom of Bell and McCaffrey. With groups
    # of one size, this is Student's interval on the group means.
    shares = sizes / len(differences)
    residuals = np.bincount(labels, differences - mean) / len(differences)
    variance = np.sum(residuals**2 / (1 - shares))
    seen = float(stdtrit(_degrees_of_freedom(shares), 0.975) * np.sqrt(variance))
    best = 0 if same_points else float(np.maximum(np.abs(own), np.abs(control)).max()) or 1.0
    failure = best * max(_GROUP_FAILURE, _ITEM_FAILURE * float(np.sum(shares / sizes)))
    reach = failure * _Z**2 / (1 / float(np.sum(shares**2)) + _Z**2)
    below, above = (max(seen, _unseen(reach, lead)) for lead in (mean, -mean))
    return Interval(mean, mean - below, mean + above)


def _unseen(reach: float, lead: float) -> float:
    """How far failures that the sample lacks could take a mean of `lead` below itself.

    Real losses are rare and large, so a small sample often has none and its variance is near zero.
    As in Wilson's interval, each candidate mean is therefore judged by the variance that it would
    bring itself, if all of it below both zero and `lead` came from failures. Without a lead the
    answer is `reach`, Wilson's bound for no failure in the sample; a clear lead rules them out.
    """
    discriminant = reach**2 / 4 - reach * max(lead, 0)
    return reach / 2 + discriminant**0.5 if discriminant > 0 else 0.0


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
